"""The agent that the settings ask for: here, on a host, or over a cluster."""

from collections.abc import Callable
from typing import Any

from lampwright.agent.agent import Agent
from lampwright.agent.settings import Settings
from lampwright.tasks.errors import InputError


def open_agent(
    settings: Settings, notify: Callable[[str], None], *, backbones: dict[Any, Any] | None = None
) -> Agent:
    if settings.host and settings.ray:
        raise InputError("--host and --ray cannot be used together.")
    if settings.host:
        from lampwright.agent.remote import RemoteAgent

        return RemoteAgent(settings, notify)
    if settings.ray:
        from lampwright.agent.cluster import ClusterAgent

        return ClusterAgent(settings, notify)
    return Agent(settings, notify, backbones=backbones)

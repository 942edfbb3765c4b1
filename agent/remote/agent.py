"""The agent behind `--host`. The graph runs here, and whatever needs the model is a call to the host."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

from lampwright.agent.agent import Agent
from lampwright.agent.backbones.base import Backbone, Request
from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.remote.backbone import RemoteBackbone
from lampwright.agent.remote.link import Link
from lampwright.agent.remote.search import RemoteSearch
from lampwright.agent.remote.wire import Greeting
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Search
from lampwright.agent.wave import Attempt, Tools
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item, Problem


class RemoteAgent(Agent):
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        assert settings.host is not None
        if settings.base_url:
            raise InputError("--host and --base-url cannot be used together.")
        self._link = Link(settings.host, notify)
        if refusal := _refusal(settings, self._link.greeting):
            raise InputError(f"{settings.host} {refusal}")
        super().__init__(settings, notify)

    @cached_property
    def tools(self) -> Tools:
        tools = super().tools
        if self.settings.solver in ("lamp", "nabla"):
            return replace(tools, start_search=self._start_search)
        return tools

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """With the host's choices, so that a run is not continued on weights that were loaded otherwise."""
        provenance, host = super().provenance, self._link.greeting
        loaded = {"precision": host.precision, "context": host.context}
        return provenance | {"settings": provenance["settings"] | loaded}

    def solve(self, items: Sequence[Item], start: int = 0, **options: Any) -> list[Attempt]:
        self._link.close()  # A call between waves may have left a socket open, which the host lets expire.
        with closing(self._link):
            return super().solve(items, start, **options)

    def close(self) -> None:
        self._link.close()
        super().close()

    def _find_model(self, settings: Settings) -> ModelCard:
        host = self._link.greeting
        if settings.model is None:
            self.notify(f"Using {host.model} on {settings.host}.")
        return ModelCard(host.model, host.kind, revision=host.revision, config=host.config)

    def _load_backbone(self) -> Backbone:
        return RemoteBackbone(self._link, self.settings.diffusion)

    def _start_search(self, problem: Problem, greedy: Request, settings: Settings) -> Search:
        return RemoteSearch(self._link, problem, greedy, settings)


def _refusal(settings: Settings, host: Greeting) -> str | None:
    for name in ("model", "precision", "context"):
        wanted, loaded = getattr(settings, name), getattr(host, name)
        if wanted not in (None, "auto", loaded):
            return f"has the {name} {loaded}, not {wanted}. Only `lampwright serve` can set that."
    # The device still matters to a curator or a reward model of the client's own.
    has_own_model = settings.curator_model or settings.reward_model
    if settings.compile or (settings.device != "auto" and not has_own_model):
        return "decides the device and whether to compile. Give those to `lampwright serve`."
    if settings.solver == "nabla" and host.kind == "causal" and not host.has_gradients:
        return "loaded its model without gradients. For ∇-Reasoner, start it with --solver nabla."
    if settings.solver == "nabla" and settings.reward_model:
        return "cannot take gradients through a reward model on this machine. Use --reward self."
    return None

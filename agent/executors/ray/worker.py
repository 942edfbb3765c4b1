"""One model replica. It keeps nothing between tasks, so any task can be run again anywhere."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from lampwright.agent.agent import Agent
from lampwright.agent.backbones.base import Backbone, Conversation, Request
from lampwright.agent.graph import run_graph, worker_graph
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, updated
from lampwright.rewards.generation import Generation
from lampwright.tasks.problem import Item

if TYPE_CHECKING:
    from lampwright.agent.backbones.chat import Chat

Role = Literal["backbone", "curator"]


@dataclass(frozen=True)
class Loaded:
    """What only the loaded models can tell the driver."""

    precision: str
    contexts: dict[Role, int]
    chats: dict[Role, "Chat | None"]
    """The driver gets the tokenizers, since fitting a prompt counts it many times. A server has none."""
    notices: list[str]


class Worker:
    def load(self, settings: Settings, folder: str, threads: int) -> Loaded:
        with suppress(OSError):  # Relative paths mean what they do to the driver, wherever its folder exists.
            os.chdir(folder)
        if settings.base_url is None:
            import torch

            torch.set_num_threads(threads)
        notices: list[str] = []
        self._agent = Agent(settings, notices.append)
        models = self._agent.models
        self._models: dict[Role, Backbone] = {"backbone": models.backbone, "curator": models.curator}
        contexts = {role: model.context for role, model in self._models.items()}
        chats = {role: _chat_of(model) for role, model in self._models.items()}
        return Loaded(models.precision, contexts, chats, notices)

    def search(self, work: Sequence[tuple[Attempt, Item]]) -> list[Attempt]:
        """An item has its answer key only if that is the search's reward."""
        agent, state = self._agent, updated(attempt for attempt, _ in work)
        context = agent.context({attempt.position: item for attempt, item in work})
        context.models.backbone.forget()
        state = run_graph(worker_graph(), state, context, lambda *_: None, tracing=agent.settings.tracing)
        return [_without_latents(attempt) for attempt in state["attempts"].values()]

    def count_tokens(self, prompts: Sequence[Conversation], role: Role) -> list[int]:
        return [self._models[role].count_tokens(prompt) for prompt in prompts]

    def generate(self, requests: Sequence[Request], role: Role) -> list[Generation]:
        self._models[role].forget()
        return self._models[role].generate(requests)


def _chat_of(backbone: Backbone) -> "Chat | None":
    return getattr(getattr(backbone, "model", None), "chat", None)


def _without_latents(attempt: Attempt) -> Attempt:
    def strip(candidate: Candidate) -> Candidate:
        generation = candidate.generation and replace(candidate.generation, latents=None)
        return replace(candidate, generation=generation)

    candidates, chosen = tuple(map(strip, attempt.candidates)), attempt.chosen
    return replace(attempt, earlier=candidates, pending=(), chosen=chosen and candidates[chosen.number])

"""One model replica. It keeps nothing between tasks, so any task can be run again anywhere."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

from lampwright.agent.agent import Agent
from lampwright.agent.backbones.base import Backbone, Conversation, Cost, Generation, Judgement, Request
from lampwright.agent.events import Decoding, Event
from lampwright.agent.graph import run_graph
from lampwright.agent.result import Result, Status
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.wave import Attempt, Wave
from lampwright.tasks.problem import Item

if TYPE_CHECKING:
    from lampwright.agent.backbones.chat import Chat

Role = Literal["backbone", "curator"]


@dataclass(frozen=True)
class Loaded:
    """What only the loaded models can tell the driver."""

    max_tokens: int | None
    curator_tokens: int
    contexts: dict[Role, int]
    chats: dict[Role, "Chat | None"]
    """The tokenizers, since fitting a prompt counts it many times. A server has none."""
    notices: list[str]


@dataclass(frozen=True)
class Assignment:
    item: Item
    """With its answer key only under `--reward oracle`."""
    position: int
    fresh: bool
    prompt: Conversation
    stored: list[Candidate]
    """From the driver's examples and skills, to be scored before anything is generated."""


@dataclass(frozen=True)
class Solution:
    status: Status | None
    error: str | None
    candidates: list[Candidate]
    chosen: Candidate | None
    spent: int
    cost: Cost
    trace: list[dict[str, object]]
    events: list[Event]


class Worker:
    def load(self, settings: Settings, folder: str, threads: int) -> Loaded:
        with suppress(OSError):  # Relative paths mean what they do to the driver, wherever its folder exists.
            os.chdir(folder)
        if settings.base_url is None:
            import torch

            torch.set_num_threads(threads)
        notices: list[str] = []
        self._agent = Agent(settings, notices.append)
        tools = self._agent.tools
        self._models: dict[Role, Backbone] = {"backbone": tools.backbone}
        if tools.curator is not None:
            self._models["curator"] = tools.curator
        contexts = {role: model.context for role, model in self._models.items()}
        chats = {role: _chat_of(model) for role, model in self._models.items()}
        return Loaded(tools.settings.max_tokens, tools.curator_tokens, contexts, chats, notices)

    def solve(self, assignments: Sequence[Assignment], is_followed: bool) -> list[Solution]:
        attempts = [self._attempt(assignment) for assignment in assignments]
        events: dict[str, list[Event]] = {attempt.problem.id: [] for attempt in attempts}

        def keep(problem: str, event: Event) -> None:
            if not isinstance(event, Decoding):
                events[problem].append(event)

        tools = self._agent.tools
        tools.backbone.forget()
        run_graph(Wave(tools, attempts, _leave_ungraded, listener=keep if is_followed else None))
        return [_solution(attempt, events[attempt.problem.id]) for attempt in attempts]

    def count_tokens(self, prompts: Sequence[Conversation], role: Role) -> list[int]:
        return [self._models[role].count_tokens(prompt) for prompt in prompts]

    def generate(self, requests: Sequence[Request], role: Role) -> list[Generation]:
        self._models[role].forget()
        return self._models[role].generate(requests)

    def judge(self, texts: Sequence[str], role: Role, question: str) -> list[Judgement]:
        self._models[role].forget()
        return self._models[role].judge(texts, question)

    def _attempt(self, assignment: Assignment) -> Attempt:
        attempt = Attempt(assignment.item.problem, assignment.position, fresh=assignment.fresh)
        attempt.prompt = assignment.prompt
        attempt.candidates, attempt.pending = list(assignment.stored), list(assignment.stored)
        attempt.checker, _ = self._agent.examiner.checkers(assignment.item)
        return attempt


def _chat_of(backbone: Backbone) -> "Chat | None":
    return getattr(getattr(backbone, "model", None), "chat", None)


def _leave_ungraded(wave: Wave, attempt: Attempt) -> Result:
    """The driver has the answer key, and makes the result."""
    return cast(Result, None)


def _solution(attempt: Attempt, events: list[Event]) -> Solution:
    for candidate in attempt.candidates:
        if candidate.generation:
            candidate.generation = replace(candidate.generation, latents=None)
    return Solution(
        attempt.status,
        attempt.error,
        attempt.candidates,
        attempt.chosen,
        attempt.spent,
        attempt.cost,
        attempt.trace,
        events,
    )

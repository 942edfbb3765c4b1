"""The graph's state: a wave of problems that see the same memory and share model passes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lampwright.agent.backbones.base import Backbone, Conversation, Cost, Generation, Piece, Request
from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.events import Decoding, Event, Listener
from lampwright.agent.result import Result, Status
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate, Search
from lampwright.memory.recall import Mode, Recall
from lampwright.memory.records import Entry, Evidence
from lampwright.rewards.calibration import Weights
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.problem import Checker, Problem
from lampwright.tasks.sandbox import Sandbox

if TYPE_CHECKING:
    from lampwright.memory.learning import Lesson
    from lampwright.memory.outcome import Outcome
    from lampwright.memory.store import Memory
    from lampwright.rewards.models import RewardModel


@dataclass(frozen=True)
class Tools:
    """What stays the same from wave to wave."""

    settings: Settings
    card: ModelCard
    backbone: Backbone
    curator: Backbone | None
    """None if there is no model that can read its prompts."""
    curator_tokens: int
    memory: "Memory | None"
    sandbox: Sandbox
    weights: Weights | None
    """For the self-reward. None if it is not calibrated for this model."""
    reward_model: "RewardModel | None"
    start_search: Callable[[Problem, Request, Settings], Search]
    dispatch: Callable[["Wave"], None] | None = None
    """Runs the search loop of every active problem somewhere else, such as on a cluster."""

    @property
    def runs_code(self) -> bool:
        wanted = self.settings.code_turns > 0 and self.settings.memory_mode is not Mode.OFF
        return wanted and self.card.only_task is None and self.sandbox.available

    def output_of(self, program: str) -> str | None:
        execution = self.sandbox.run(program)
        return execution.output if execution.status == "ok" else None


@dataclass(eq=False)
class Attempt:
    problem: Problem
    position: int
    checker: Checker | None = None
    """The exact reward, if there is one. It holds the answer key only under `--reward oracle`."""
    teacher: Checker | None = None
    """The answer key for the curator, only under `--learn-from-key`."""
    fresh: bool = False
    """A second try: sample instead of repeating what is stored or what greedy decoding gave."""

    recall: Recall = field(default_factory=Recall)
    prompt: Conversation = ()
    met_before: bool = False
    search: Search | None = None
    requests: list[Request] = field(default_factory=list)
    """To be generated next."""
    pending: list[Candidate] = field(default_factory=list)
    """This round's."""
    candidates: list[Candidate] = field(default_factory=list)
    """Every round's whole replies, this round's included."""
    conversations: dict[Candidate, Conversation] = field(default_factory=dict)
    """Of the candidates that are waiting to see their program's output."""
    failed_skills: list[Entry] = field(default_factory=list)
    spent: int = 0
    status: Status | None = None
    error: str | None = None
    chosen: Candidate | None = None
    outcome: "Outcome | None" = None
    lesson: "Lesson | None" = None
    learned: list[Entry] = field(default_factory=list)
    note: str = ""
    change: int | None = None
    cost: Cost = field(default_factory=Cost)
    trace: list[dict[str, Any]] = field(default_factory=list)
    result: Result | None = None

    def add(self, reply: str, **details: Any) -> Candidate:
        candidate = Candidate(len(self.candidates), reply, **details)
        if not candidate.is_partial:
            self.candidates.append(candidate)
        self.pending.append(candidate)
        return candidate

    def fail(self, error: str) -> None:
        self.status, self.error, self.chosen = "error", error, None
        self.requests, self.pending, self.conversations = [], [], {}

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """What goes wrong with this problem alone ends it, and not the wave."""
        try:
            yield
        except ProblemError as error:
            self.fail(str(error))


@dataclass
class Wave:
    tools: Tools
    attempts: list[Attempt]
    report: Callable[["Wave", Attempt], Result]
    """Grades a finished attempt. The only way to the answer key, and only the record node takes it."""
    run: str | None = None
    listener: Listener | None = None
    started: float = field(default_factory=time.perf_counter)

    @property
    def active(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.status is None]

    @property
    def unprompted(self) -> list[Attempt]:
        return [attempt for attempt in self.active if not attempt.prompt]

    @property
    def exact_evidence(self) -> Evidence:
        """What a passed check amounts to."""
        return Evidence.KEY if self.tools.settings.reward == "oracle" else Evidence.CHECKER

    def emit(self, attempt: Attempt, event: Event) -> None:
        if (traced := event.trace()) is not None:
            attempt.trace.append(traced)
        if self.listener:
            self.listener(attempt.problem.id, event)

    def generate(self, backbone: Backbone, work: Sequence[tuple[Attempt, Request]]) -> list[Generation]:
        """Run all requests as one batch, and charge each to its problem."""

        def watch(index: int, pieces: Sequence[Piece]) -> None:
            self.emit(work[index][0], Decoding(pieces))

        if not work:
            return []
        generations = backbone.generate([request for _, request in work], watch if self.listener else None)
        for (attempt, _), generation in zip(work, generations, strict=True):
            attempt.cost += generation.cost
        return generations

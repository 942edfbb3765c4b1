"""The graph's runtime context: the models, the memory and the settings, which are no part of its state."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from langgraph.config import get_stream_writer

from lampwright.agent.backbones.base import Backbone, Piece, Request
from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.caller import current_caller
from lampwright.agent.events import Decoding
from lampwright.agent.examiner import Examiner
from lampwright.agent.settings import ResolvedSettings
from lampwright.agent.solvers.search import Search
from lampwright.agent.solvers.settings import SearchSettings
from lampwright.agent.state import Attempt, State
from lampwright.memory.store import Memory
from lampwright.rewards.generation import Generation
from lampwright.tasks.problem import Checker, Problem
from lampwright.tasks.sandbox import Sandbox

if TYPE_CHECKING:
    from lampwright.rewards.models import RewardModel


@dataclass(frozen=True)
class Models:
    """The loaded models, whether they are in this process, on a host or on a cluster."""

    backbone: Backbone
    curator: Backbone
    precision: str
    reward_model: "RewardModel | None" = None
    start_search: Callable[[Problem, Request, SearchSettings], Search] | None = None
    """Starts a solver that needs more than text, if the model is on a host."""
    run_search: Callable[[State, "Context"], State] | None = None
    """Runs the whole search subgraph, if that happens on a cluster."""


@dataclass(frozen=True)
class Context:
    settings: ResolvedSettings
    card: ModelCard
    curator_card: ModelCard
    models: Models
    memory: Memory | None
    sandbox: Sandbox
    provenance: dict[str, Any]
    """What each result records of how it was made."""
    examiners: Mapping[int, Examiner]
    """By position in the stream, as are the searches."""
    notify: Callable[[str], None]
    """Tells the user something, unless they have been told it already."""
    is_watched: bool = False
    """Whether anyone wants to see replies while they are being decoded."""
    searches: dict[int, Search] = field(default_factory=dict)
    started: float = field(default_factory=time.perf_counter)

    @property
    def runs_code(self) -> bool:
        search = self.settings.search
        return search.run_code and search.code_turns > 0 and self.sandbox.available

    @property
    def curates(self) -> bool:
        return self.settings.memory.curate and self.curator_card.follows_instructions

    def checker_of(self, attempt: Attempt) -> Checker | None:
        return self.examiners[attempt.position].checker

    def output_of(self, program: str) -> str | None:
        return self.sandbox.output_of(program)

    def generate(
        self, backbone: Backbone, work: Sequence[tuple[Attempt, Sequence[Request]]]
    ) -> list[tuple[Attempt, list[Generation]]]:
        """Run all requests as one batch. Returns each attempt, charged for its replies, and those replies."""
        owners = [attempt.problem.id for attempt, requests in work for _ in requests]
        batch = [request for _, requests in work for request in requests]
        write, caller = get_stream_writer(), current_caller.get()

        def watch(index: int, pieces: Sequence[Piece]) -> None:
            caller.guard(partial(write, (owners[index], Decoding(pieces))))

        written = iter(backbone.generate(batch, watch if self.is_watched else None) if batch else ())
        replies = [(attempt, [next(written) for _ in requests]) for attempt, requests in work]
        return [(attempt.charging(*(each.cost for each in own)), own) for attempt, own in replies]

"""What a solver is to the graph."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from lampwright.agent.backbones.base import Backbone, Conversation, Request
from lampwright.agent.events import Event
from lampwright.agent.solvers.settings import SearchSettings
from lampwright.memory.records import Entry, Evidence
from lampwright.memory.reuse.vote import Vote
from lampwright.rewards.generation import Cost, Generation
from lampwright.rewards.rules import Rules
from lampwright.tasks.grading import same_answer
from lampwright.tasks.problem import Problem, Verdict

if TYPE_CHECKING:
    from lampwright.rewards.models import RewardModel


@dataclass(frozen=True)
class CodeUse:
    """What has come of running a candidate's programs."""

    turns: int = 0
    transcript: str = ""
    """Each program so far, and what it really printed."""
    program: str | None = None
    """The last one that ran without an error."""
    is_answer: bool = False
    """Whether that program is the whole reply, and its output the answer."""
    conversation: Conversation = ()
    """The exchange with the model, for as long as it goes on."""


@dataclass(frozen=True, eq=False)
class Candidate:
    number: int
    reply: str
    finished: bool = True
    generation: Generation | None = None
    """The model's first turn, if a model wrote the reply."""
    entry: Entry | None = None
    """The example or skill that the reply came from otherwise."""
    vote: Vote | None = None
    """The memory's vote, if that is where its label comes from."""
    independent: bool = True
    """False if most of it is kept from another candidate, so that their agreement says little."""
    took_other_route: bool = False
    """Whether it replies to the problem in its other form, such as a program where the rest are steps."""
    code: CodeUse = CodeUse()
    answer: str | None = None
    verdict: Verdict | None = None
    """What a checker or the oracle said of it."""
    followed: tuple[Entry, ...] = ()
    """The recalled examples whose method or label it has."""
    rules: Rules | None = None
    """What the rules find, unless a checker has judged it."""
    is_judged: bool = False
    """Whether the verifiers or a reward model have been asked about it."""
    gaps: dict[str, float] = field(default_factory=dict)
    """Each verifier's log P(True) - log P(False)."""
    rating: float | None = None
    """What a reward model gave it."""
    reward: float = 0.0
    reason: str = ""
    evidence: Evidence = Evidence.NONE
    """Why it is believed to be right."""

    @property
    def message(self) -> str:
        """What a checker said was wrong with it, if it said anything."""
        return self.verdict.message if self.verdict and not self.verdict.correct else ""

    @property
    def precedent(self) -> Entry | None:
        """An example that is known to be right, and whose program differs from this one only in numbers."""
        return next((e for e in self.followed if e.evidence.is_exact and self.code.is_answer), None)

    @property
    def is_partial(self) -> bool:
        """A prefix that is scored to steer the search, and is never an answer."""
        return self.generation is not None and self.generation.ending == "step"


@dataclass(frozen=True)
class Plan:
    requests: Sequence[Request] = ()
    """If there are none, the search ends."""
    events: Sequence[Event] = ()
    cost: Cost = field(default_factory=Cost)
    """What the solver spent on passes that it made itself."""


class Search:
    """One problem's search. By itself it is the `direct` solver: one greedy reply."""

    def __init__(self, problem: Problem, greedy: Request, settings: SearchSettings) -> None:
        self.problem, self.greedy, self.settings = problem, greedy, settings
        self.rng = random.Random(greedy.seed)

    @classmethod
    def start(
        cls,
        problem: Problem,
        greedy: Request,
        settings: SearchSettings,
        backbone: Backbone,
        reward_model: "RewardModel | None",
    ) -> "Search":
        """Override this in a solver that needs the models themselves."""
        return cls(problem, greedy, settings)

    def first(self) -> list[Request]:
        return [self.greedy]

    def observe(self, scored: Sequence[Candidate], candidates: Sequence[Candidate]) -> None:
        """Take note of a round: a scored candidate for each request, in order.

        `candidates` has every whole reply so far, by number. A round can change the rewards of earlier ones.
        """
        self.scored, self.candidates = scored, candidates

    def adapt(self, budget: int) -> Plan:
        """Ask for at most `budget` new replies. Continuing an unfinished one is free."""
        return Plan()

    def is_settled(self, candidates: Sequence[Candidate]) -> bool:
        return bool(candidates) and self.choose(candidates).evidence is not Evidence.NONE

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        return best(candidates)

    def sample(self) -> Request:
        return replace(self.greedy, temperature=self.settings.temperature, seed=self.rng.getrandbits(48))


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The earliest wins a tie, so a later round has to earn its place."""
    return max(candidates, key=lambda candidate: (candidate.reward, candidate.answer is not None))


def by_answer(problem: Problem, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """The candidates that have an answer, grouped by equivalent answers."""
    groups: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if (answer := candidate.answer) is not None:
            known = next((other for other in groups if same_answer(problem, answer, other)), answer)
            groups.setdefault(known, []).append(candidate)
    return list(groups.values())


def elect(
    problem: Problem, candidates: Sequence[Candidate], support: Callable[[list[Candidate]], float]
) -> Candidate:
    """The best candidate of the answer with most support. An exact check overrules any vote."""
    if best(candidates).evidence.is_exact:
        return best(candidates)
    return best(max(by_answer(problem, candidates), key=support, default=list(candidates)))

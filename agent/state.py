"""The graph's state: a wave of problems that see the same memory. A node returns only what it changed."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypedDict

from langgraph.channels import Topic

from lampwright.agent.backbones.base import Conversation, Judgement, Request
from lampwright.agent.events import Event
from lampwright.agent.result import Status
from lampwright.agent.solvers.search import Candidate
from lampwright.memory.edits import Edit
from lampwright.memory.learning import Lesson
from lampwright.memory.recall import Recall
from lampwright.memory.records import Entry
from lampwright.rewards.calibration import Weights
from lampwright.rewards.generation import Cost
from lampwright.tasks.problem import Problem


@dataclass(frozen=True)
class Prompt:
    """What the model is shown, and what went into it."""

    messages: Conversation = ()
    recall: Recall = Recall()  # noqa: RUF009
    asks_program: bool = False
    """Whether the model is to reply with a program whose output is the answer."""
    follows_checked_program: bool = False
    """Whether it asks for one because the nearest example that is known to be right is one."""
    other_route: "Prompt | None" = None
    """The problem asked in another form, for a second opinion that does not share the first one's slips."""
    edits: Sequence[Edit] = ()
    """What the curator changed before solving. It is shown at once, and stored with the result."""
    met_before: bool = False

    def request(self, messages: Conversation, max_tokens: int) -> Request:
        """For a greedy reply in this prompt's form. The messages may go on from its own."""
        return Request(messages, max_tokens, ends_at_program=self.asks_program)


@dataclass(frozen=True)
class Attempt:
    """One problem on its way through the graph."""

    problem: Problem
    position: int
    context: int
    """The most tokens that its prompt and a reply may have. A server that cuts prompts short lowers it."""
    is_retry: bool = False
    """A second try samples, instead of repeating what is stored or what greedy decoding gave."""
    uid: str | None = None
    """The name of its result, if that had to be known beforehand."""
    needs_recall: bool = True
    prompt: Prompt = Prompt()
    refitted: Weights | None = None
    """The self-reward's weights, if the memory has had enough exact verdicts to refit them."""
    feedback: Conversation = ()
    """Failed replies, each followed by what the checker said of it."""
    failed_skills: tuple[Entry, ...] = ()
    requests: tuple[Request, ...] = ()
    """What the solver wants generated in the next round."""
    earlier: tuple[Candidate, ...] = ()
    """The whole replies of earlier rounds."""
    pending: tuple[Candidate, ...] = ()
    """The candidates of the current round, unfinished prefixes included."""
    spent: int = 0
    """The generations that have counted against the budget."""
    status: Status | None = None
    error: str | None = None
    chosen: Candidate | None = None
    needs_repair: bool = False
    repaired: Candidate | None = None
    """Working that reaches the key, found after the chosen reply missed it. Only the memory gets this."""
    cost: Cost = Cost()  # noqa: RUF009
    events: tuple[Event, ...] = ()

    @property
    def messages(self) -> Conversation:
        return self.prompt.messages + self.feedback

    @property
    def candidates(self) -> list[Candidate]:
        """Every whole reply so far, by number."""
        return [*self.earlier, *(candidate for candidate in self.pending if not candidate.is_partial)]

    def adding(self, reply: str, **details: Any) -> Self:
        return replace(self, pending=(*self.pending, Candidate(len(self.candidates), reply, **details)))

    def amending(self, index: int, **changes: Any) -> Self:
        """`index` counts through the earlier candidates, and then the pending ones."""
        every = [*self.earlier, *self.pending]
        every[index] = replace(every[index], **changes)
        return replace(
            self, earlier=tuple(every[: len(self.earlier)]), pending=tuple(every[len(self.earlier) :])
        )

    def prompt_of(self, candidate: Candidate) -> Prompt:
        """With any feedback that was part of it."""
        other = self.prompt.other_route if candidate.took_other_route else None
        return other or replace(self.prompt, messages=self.messages)

    def logging(self, *events: Event) -> Self:
        return replace(self, events=self.events + events)

    def charging(self, *costs: Cost) -> Self:
        return replace(self, cost=sum(costs, self.cost))

    def failing(self, error: str) -> Self:
        return replace(self, status="error", error=error, chosen=None)


@dataclass(frozen=True)
class Review:
    """One verifier's judgement of one candidate, which has the index that `Attempt.amending` takes."""

    position: int
    index: int
    verifier: str
    judgement: Judgement


class State(TypedDict, total=False):
    attempts: Annotated[dict[int, Attempt], operator.or_]
    """By position in the stream, as are the lessons."""
    reviews: Annotated[Sequence[Review], Topic(Review)]
    """Gathered from the verifier nodes, and cleared once `decide` has read them."""
    lessons: dict[int, Lesson]


def active(state: State) -> list[Attempt]:
    """The attempts that have a prompt, and are still being searched."""
    return [a for a in state["attempts"].values() if a.status is None and not a.needs_recall]


def awaiting_recall(state: State) -> list[Attempt]:
    return [a for a in state["attempts"].values() if a.status is None and a.needs_recall]


def updated(attempts: Iterable[Attempt]) -> State:
    return {"attempts": {attempt.position: attempt for attempt in attempts}}

"""How an attempt ended: all that the memory learns from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lampwright.memory.records import Entry, Episode, Evidence
from lampwright.memory.track_record import Claim
from lampwright.tasks.grading import same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem


@dataclass(frozen=True)
class Judged:
    """One of the model's answers, with the signals that its confidence came from."""

    answer: str
    features: Mapping[str, float]


@dataclass(frozen=True)
class Outcome:
    problem: Problem
    reply: str
    answer: str | None
    success: bool | None
    """It is None if nothing says whether the answer is right."""
    evidence: Evidence
    """It says why the success or the failure is believed."""
    has_verdict: bool = True
    """False if nothing has judged the answer just now, as when its evidence is a stored entry's."""
    model: str = ""
    stronger_model: str | None = None
    """The one that gave the answer, if the problem was escalated."""
    used: tuple[Entry, ...] = ()
    """These share the credit or the blame, because the reply followed them."""
    first_failed: bool | None = None
    """Whether the model's first reply was wrong. None without an exact verdict on it."""
    judged: tuple[Judged, ...] = ()
    source: Entry | None = None
    """This example or skill gave the answer, if the model did not."""
    program: str | None = None
    is_program: bool = False
    """Whether the reply is that program alone, whose output is the answer."""
    skill_answers: tuple[tuple[Entry, str | None], ...] = ()
    """Each stored skill that was run on this problem is paired with what it answered."""
    messages: tuple[str, ...] = ()
    """What a checker said of the attempts that it rejected, earliest first."""
    claim: Claim | None = None
    """What the vote or a skill was sure of."""
    audit: str | None = None
    """The model's first answer, if it was asked too."""
    steps: tuple[tuple[str, bool], ...] = ()
    """The search's optional steps, each with whether it changed the answer or made it stand."""

    @property
    def episode(self) -> Episode | None:
        """The attempt as the paper's modes recall it. None if there was no reply."""
        if not self.reply.strip():
            return None
        problem, evidence = self.problem, self.evidence if self.success else Evidence.NONE
        return Episode(
            question=problem.own_text,
            task=problem.task,
            reply=self.reply,
            answer=self.answer,
            evidence=evidence,
        )

    def has_answer(self, answer: str | None) -> bool:
        """Whether that answer is equivalent to this outcome's."""
        return (
            answer is not None and self.answer is not None and same_answer(self.problem, answer, self.answer)
        )


@dataclass(frozen=True)
class Supervision:
    """What a key, a checker or the user can tell beyond whether the outcome's answer was right."""

    is_right: Callable[[str], bool | None] = lambda _: None
    """Grades any other reply to the problem. It returns None where that cannot be told."""
    checker: Checker | None = None
    """Tests a skill that is made from the outcome's program."""
    answer: str | None = None
    """The true answer, if the user gave one."""
    correction: Outcome | None = None
    """A right reply, found after the outcome's was wrong."""

    def judge(self, answer: str | None, outcome: Outcome) -> bool | None:
        """Whether another answer to the problem is right, given the outcome's exact verdict."""
        if outcome.has_answer(answer):
            return outcome.success
        if answer is None:
            return False if outcome.success else None
        reply = kind_of(outcome.problem).present(answer)
        if (is_right := self.is_right(reply)) is not None:
            return is_right
        if self.checker:
            return self.checker(outcome.problem, reply).correct
        return False if outcome.success else None

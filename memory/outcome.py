"""How an attempt ended: all that the memory learns from."""

from collections.abc import Mapping
from dataclasses import dataclass

from lampwright.memory.records import Entry, Evidence
from lampwright.tasks.problem import Problem


@dataclass(frozen=True)
class Judged:
    """One candidate as the self-reward saw it."""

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
    recalled: tuple[Entry, ...] = ()
    """These entries were in the prompt."""
    used: tuple[Entry, ...] = ()
    """These share the credit or the blame, because the reply followed them."""
    on_trial: Entry | None = None
    """A lesson on probation, which would have been recalled otherwise."""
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

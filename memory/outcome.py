"""How an attempt ended: all that the memory learns from."""

from dataclasses import dataclass

from lampwright.memory.records import Entry, Evidence
from lampwright.tasks.problem import Problem


@dataclass(frozen=True)
class Outcome:
    problem: Problem
    reply: str
    answer: str | None
    success: bool | None
    """None if nothing says whether the answer is right."""
    evidence: Evidence
    """For the success or the failure."""
    recalled: tuple[Entry, ...] = ()
    """The entries that were in the prompt."""
    source: Entry | None = None
    """The example or skill that gave the answer, if the model did not."""
    program: str | None = None
    skill_answers: tuple[tuple[Entry, str | None], ...] = ()
    """Each stored skill that was run on this problem, and what it answered."""

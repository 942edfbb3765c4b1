"""What every source of stored answers is asked, and what it gives back.

A source only proposes. `rewards.trust` decides whether a proposal may answer without the model.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.records import Entry
from lampwright.tasks.problem import Checker, Problem

RunProgram = Callable[[str], str | None]
"""Runs a program in the sandbox. Returns its output, or None if it failed."""


class Origin(StrEnum):
    """Where a candidate answer comes from."""

    MODEL = "model"
    EXAMPLE = "example"
    SKILL = "skill"
    ANALOGY = "analogy"
    VOTE = "vote"


@dataclass(frozen=True)
class TrackRecord:
    """What exact verdicts have said about proposals like this one."""

    right: int = 0
    wrong: int = 0
    applies: bool = True
    """False if the problem is unlike those that the verdicts were on."""

    @property
    def trials(self) -> int:
        return self.right + self.wrong

    @property
    def accuracy(self) -> float:
        """Laplace's estimate, so that a short record is never taken for a perfect one."""
        return (self.right + 1) / (self.trials + 2)


@dataclass(frozen=True)
class Proposal:
    origin: Origin
    reply: str | None
    """None if the entry applies to the problem but gave no answer, which counts against it."""
    entry: Entry | None
    """The entry that the reply comes from."""
    record: TrackRecord = TrackRecord()
    program: str | None = None
    """A new program whose output is the answer."""


@dataclass(frozen=True)
class Query:
    problem: Problem
    sheet: Cheatsheet
    floor: float
    """The least similarity at which an example counts as like the problem."""
    run: RunProgram | None = None
    """None if no program may be run."""
    checker: Checker | None = None
    may_guess: bool = True
    """Whether a source may try unproven programs on the checker."""


class Source(Protocol):
    is_fallback: bool
    """Whether it is asked only when the sources before it have proposed nothing."""

    def propose(self, query: Query) -> Iterable[Proposal]:
        """Yields the best proposal first. The caller stops reading once it has one that is conclusive."""

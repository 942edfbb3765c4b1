"""What every source of stored answers is asked, and what it gives back.

A source only proposes, and says how sure it is. `rewards.decide` says whether that is enough.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.records import Entry, Evidence
from lampwright.memory.track_record import Claim, TrackRecord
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
    CURATOR = "curator"
    """The stronger model, to which a doubtful problem was escalated."""


@dataclass(frozen=True)
class Proposal:
    origin: Origin
    reply: str | None
    """None if the entry applies to the problem but gave no answer, which counts against it."""
    entry: Entry | None
    """The entry that the reply comes from."""
    confidence: float | None = None
    """The chance that it is right. None outside what the source has been tested on."""
    evidence: Evidence = Evidence.NONE
    """What that confidence rests on."""
    reason: str = ""
    """The same in words, or why there is none."""
    program: str | None = None
    """A new program whose output is the answer."""
    untested: frozenset[str] = frozenset()
    """The answers that the source knows nothing of, and so cannot speak against."""

    def claim(self, answer: str) -> Claim | None:
        """What it stakes its standing on. A stored answer has none to lose."""
        if self.origin is Origin.SKILL and self.entry:
            return Claim(answer, self.entry.id)
        return Claim(answer) if self.origin is Origin.VOTE else None


@dataclass(frozen=True)
class Query:
    problem: Problem
    sheet: Cheatsheet
    floor: float
    """The least similarity at which an example counts as like the problem."""
    run: RunProgram | None = None
    """None if no program may be run."""
    checker: Checker | None = None
    is_trusted: bool = True
    """False if only the user's word and confirmed skills may answer alone."""
    record: TrackRecord = field(default_factory=TrackRecord)


class Source(Protocol):
    is_fallback: bool
    """Whether it is asked only when the sources before it have proposed nothing."""

    def propose(self, query: Query) -> Iterable[Proposal]:
        """Yields the best proposal first. The caller stops reading once it has one that is conclusive."""

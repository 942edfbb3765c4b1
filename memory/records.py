"""What the cheatsheet holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, TypeVar

MAX_ENTRY_CHARACTERS = 20_000
MAX_CUE_CHARACTERS = 100_000
MAX_DATA_CHARACTERS = 1_000_000

CONFIRMED_ON = "confirmed_on"
"""The key in a skill's data for the problems that confirmed it. It is no part of what the skill is."""

Item_co = TypeVar("Item_co", covariant=True)


class Kind(StrEnum):
    STRATEGY = "strategy"
    PITFALL = "pitfall"
    EXAMPLE = "example"
    SKILL = "skill"
    NOTE = "note"

    @property
    def is_lesson(self) -> bool:
        """Lessons are prose, which can be reworded. In examples and skills every character counts."""
        return self not in (Kind.EXAMPLE, Kind.SKILL)


class Evidence(StrEnum):
    """Why an entry or an answer is believed, weakest first."""

    NONE = "none"
    SELF = "self-reward"
    AGREEMENT = "agreement"
    SKILL = "confirmed-skill"
    CHECKER = "checker"
    KEY = "answer-key"
    USER = "user"

    @property
    def is_exact(self) -> bool:
        return self in (Evidence.CHECKER, Evidence.KEY, Evidence.USER)

    @property
    def strength(self) -> int:
        return list(Evidence).index(self)


@dataclass(frozen=True, kw_only=True)
class Draft:
    """An entry before it is stored."""

    kind: Kind
    text: str
    cue: str = ""
    """What calls the entry up: an example's question, a skill's problem shape. If empty, its text does."""
    evidence: Evidence = Evidence.NONE
    data: Mapping[str, Any] = field(default_factory=dict)
    """JSON that belongs to the kind, such as an example's task or a skill's parameters."""

    @property
    def reply(self) -> str:
        """Of an example. It is kept nowhere but in the text, so that an edit of the text takes effect."""
        return self.text.removeprefix(f"{self.cue}\n\n").strip()


@dataclass(frozen=True, kw_only=True)
class Entry(Draft):
    id: int
    origin: str
    helped: int = 0
    harmed: int = 0


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A problem that was attempted, and the reply that was given."""

    question: str
    task: str
    reply: str
    answer: str | None
    evidence: Evidence = Evidence.NONE
    id: int | None = None
    """Set once it is stored."""


@dataclass(frozen=True)
class Match(Generic[Item_co]):
    item: Item_co
    score: float
    """Cosine similarity to the text that was searched for."""

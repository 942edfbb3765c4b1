"""What is put in front of the model, and how to fit it into the room that there is."""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.edits import Edit
from lampwright.memory.json_shape import Shape
from lampwright.memory.records import Draft, Entry, Episode, Kind

T = TypeVar("T")

LESSONS = (Kind.NOTE, Kind.STRATEGY, Kind.PITFALL)
READABLE = (*LESSONS, Kind.EXAMPLE)
NEAREST_EPISODES = 3
# A sheet that outgrows the context is cut down to the most relevant of this many entries.
_LARGEST_SHEET = 2000


@dataclass(frozen=True)
class Recall:
    sheet: Sequence[Draft] = ()
    """Stored entries, and in `synthesis` the curator's revisions."""
    episodes: Sequence[Episode] = ()
    rules: Sequence[Draft] = ()
    """They open the prompt. A comment that is near this problem is in the sheet as well."""
    shape: Shape | None = None
    """What the task's JSON examples have in common."""
    fields: str = ""
    """The shape in words, if the prompt has room for it."""
    notices: Sequence[str] = ()
    """Why something that would have helped was left out, for the user."""
    edits: Sequence[Edit] = ()
    """What the curator changed before solving. It is shown at once, and stored with the result."""
    unconfirmed: frozenset[int] = frozenset()
    """The ids of the entries that were learned under another definition of the task."""
    similarity: float = 0.0
    """That of the nearest exact example, where the examples are bare answers."""

    @property
    def confirmed(self) -> tuple[Entry, ...]:
        """The entries that may vouch for a reply that follows them."""
        return tuple(entry for entry in self.entries if entry.id not in self.unconfirmed)

    @property
    def verified(self) -> list[Entry]:
        """The verified examples among those, nearest first."""
        return [e for e in self.confirmed if e.kind is Kind.EXAMPLE and e.evidence.is_verdict]

    @property
    def entries(self) -> tuple[Entry, ...]:
        """The stored entries of the sheet."""
        return tuple(entry for entry in self.sheet if isinstance(entry, Entry))

    @property
    def shown(self) -> tuple[Entry, ...]:
        """Those, after the stored rules."""
        rules = (rule for rule in self.rules if isinstance(rule, Entry) and rule not in self.sheet)
        return (*rules, *self.entries)


@dataclass(frozen=True)
class RecallLimits:
    fits: Callable[[Recall], bool]
    """Whether the prompt still leaves the model room to reply."""
    is_brief: Callable[[Recall], bool]
    """Whether it also adds no more than `recall_tokens`."""
    lesson_floor: float
    example_floor: float
    """The least similarity to the problem. An example is long, and of no use unless its problem is alike."""

    def of_episodes(self, ranked: Iterable[Episode]) -> Recall:
        """As many as fit. The first goes last, next to the problem."""
        return Recall(episodes=most_that_fit(ranked, lambda some: self.fits(Recall(episodes=some)))[::-1])


def with_pinned(recalled: Recall, pinned: Sequence[Entry]) -> Recall:
    return replace(recalled, sheet=[*pinned, *(entry for entry in recalled.sheet if entry not in pinned)])


def nearest_episodes(cheatsheet: Cheatsheet, question: str) -> list[Episode]:
    return [match.item for match in cheatsheet.search_episodes(question, NEAREST_EPISODES)]


def whole_sheet(
    cheatsheet: Cheatsheet, question: str, fits: Callable[[Sequence[Entry]], bool]
) -> list[Entry]:
    sheet = list(itertools.islice(cheatsheet.entries(READABLE), _LARGEST_SHEET + 1))
    if len(sheet) <= _LARGEST_SHEET and fits(sheet):
        return sheet
    return most_that_fit(
        (match.item for match in cheatsheet.search(question, _LARGEST_SHEET, READABLE)), fits
    )


def most_that_fit(ranked: Iterable[T], fits: Callable[[Sequence[T]], bool]) -> list[T]:
    """The longest run from the top that fits, less any item that would not fit even alone."""
    if not fits([]):
        return []
    usable = (item for item in ranked if fits([item]))
    taken: list[T] = []
    while more := list(itertools.islice(usable, max(1, len(taken)))):
        taken += more
        if not fits(taken):
            return taken[: bisect_left(range(1, len(taken)), True, key=lambda count: not fits(taken[:count]))]
    return taken

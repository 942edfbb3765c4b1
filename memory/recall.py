"""What each memory mode puts in front of the model, within the room that there is."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import TYPE_CHECKING, TypeVar

from lampwright.memory.records import Draft, Entry, Episode, Kind
from lampwright.tasks.problem import Problem

if TYPE_CHECKING:
    from lampwright.memory.store import Memory

T = TypeVar("T")

LESSONS = (Kind.NOTE, Kind.STRATEGY, Kind.PITFALL)
READABLE = (*LESSONS, Kind.EXAMPLE)
NEAREST_EPISODES = 3
_MOST_LESSONS = 5
_MOST_EXAMPLES = 2
_EXAMPLES_COMPARED = 32
_WORDS_COMPARED = 200
# A sheet that outgrows the context is cut down to the most relevant of this many entries.
_LARGEST_SHEET = 2000


class Mode(StrEnum):
    ADAPTIVE = "adaptive"
    OFF = "off"
    EMPTY = "empty"
    HISTORY = "history"
    RETRIEVAL = "retrieval"
    CUMULATIVE = "cumulative"
    SYNTHESIS = "synthesis"

    @property
    def uses_memory(self) -> bool:
        return self not in (Mode.OFF, Mode.EMPTY)


@dataclass(frozen=True)
class Recall:
    sheet: Sequence[Draft] = ()
    """Stored entries, and in `synthesis` the curator's revisions, which are stored with the result."""
    episodes: Sequence[Episode] = ()

    @property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.sheet if isinstance(entry, Entry))


@dataclass(frozen=True)
class Floors:
    """The least similarity to the problem. An example is long, and of no use unless its problem is alike."""

    lessons: float
    examples: float


Fits = Callable[[Recall], bool]


def recall(memory: "Memory", mode: Mode, problem: Problem, fits: Fits, floors: Floors) -> Recall:
    """The most that `fits` of what the mode would show. Nothing stored is changed by being left out."""
    question = problem.question
    match mode:
        case Mode.ADAPTIVE:
            return Recall(most_that_fit(relevant(memory, problem, floors), lambda some: fits(Recall(some))))
        case Mode.CUMULATIVE | Mode.SYNTHESIS:
            return Recall(whole_sheet(memory, question, lambda some: fits(Recall(some))))
        case Mode.HISTORY | Mode.RETRIEVAL:
            episodes = (
                memory.episodes(newest_first=True)
                if mode is Mode.HISTORY
                else nearest_episodes(memory, question)
            )
            # The newest or nearest goes last, next to the problem.
            return Recall(episodes=most_that_fit(episodes, lambda some: fits(Recall(episodes=some)))[::-1])
        case _:
            return Recall()


def relevant(memory: "Memory", problem: Problem, floors: Floors) -> list[Entry]:
    """Lessons and examples are ranked apart, so that a crowd of examples cannot push out a note."""
    near = memory.search(problem.question, 4 * _MOST_LESSONS, LESSONS)
    lessons = [
        match.item for match in near if match.score >= floors.lessons and _is_of_use(match.item, problem)
    ]
    return lessons[:_MOST_LESSONS] + _examples_alike(memory, problem, floors.examples)[:_MOST_EXAMPLES]


def _examples_alike(memory: "Memory", problem: Problem, floor: float) -> list[Entry]:
    """Nearest in wording first: embeddings follow the nouns, and a model copies the method it is shown."""
    words, alike = _words(problem.question), []
    for match in memory.search(problem.question, _EXAMPLES_COMPARED, (Kind.EXAMPLE,)):
        wording = SequenceMatcher(None, words, _words(match.item.cue), autojunk=False).ratio()
        if max(match.score, wording) >= floor and _is_of_use(match.item, problem):
            alike.append((wording, match.item))
    return [entry for _, entry in sorted(alike, key=lambda pair: -pair[0])]


def _words(question: str) -> list[str]:
    from lampwright.memory.skills import shape  # Skills load pydantic, and every command imports `Mode`.

    return re.findall(r"\w+|\S", shape(question).lower())[:_WORDS_COMPARED]


def _is_of_use(entry: Entry, problem: Problem) -> bool:
    # A bare answer that the user gave would teach the model to skip its working.
    is_model = entry.data.get("worked", True) and entry.data.get("task", problem.task) == problem.task
    return is_model and not is_harmful(entry)


def is_harmful(entry: Entry) -> bool:
    """The user's own notes are theirs to remove."""
    return entry.kind is not Kind.NOTE and entry.harmed >= 3 + 2 * entry.helped


def nearest_episodes(memory: "Memory", question: str) -> list[Episode]:
    return [match.item for match in memory.search_episodes(question, NEAREST_EPISODES)]


def whole_sheet(memory: "Memory", question: str, fits: Callable[[Sequence[Entry]], bool]) -> list[Entry]:
    sheet = list(itertools.islice(memory.entries(READABLE), _LARGEST_SHEET + 1))
    if len(sheet) <= _LARGEST_SHEET and fits(sheet):
        return sheet
    return most_that_fit((match.item for match in memory.search(question, _LARGEST_SHEET, READABLE)), fits)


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

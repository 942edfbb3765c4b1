"""Finding the entries that are similar to a problem."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TypeVar

from lampwright.memory.probation import is_harmful
from lampwright.memory.records import Entry, Kind, Match
from lampwright.memory.scope import SCOPE, has_scope_of
from lampwright.memory.store import Memory
from lampwright.memory.templates import mentions, shape
from lampwright.tasks.problem import Problem

T = TypeVar("T")

_ENTRIES_COMPARED = 32
_WORDS_COMPARED = 200
_TERM = re.compile(r"[^\W\d]+|[-+*/^=<>×÷]")
_WEIGHT_OF_NUMBERS = 0.5


def nearest(memory: Memory, problem: Problem, kinds: Sequence[Kind], floor: float) -> list[Entry]:
    """The entries that reach the floor in meaning, nearest first."""
    near = memory.search(problem.topic, _ENTRIES_COMPARED, kinds)
    return [match.item for match in near if match.score >= floor and _is_useful(match.item, problem)]


def similar_examples(memory: Memory, problem: Problem, floor: float) -> list[Entry]:
    """The examples that are the same kind of problem, however they are worded."""
    near = memory.search(problem.own_text, _ENTRIES_COMPARED, (Kind.EXAMPLE,))
    return _ranked(problem.own_text, (match for match in near if _is_useful(match.item, problem)), floor)


def is_in_scope(entry: Entry, problem: Problem) -> bool:
    """A follow-up may be shown what its conversation's instructions alone would be."""
    return SCOPE not in entry.data or any(
        has_scope_of(entry, each) for each in (problem, replace(problem, history=()))
    )


def _is_useful(entry: Entry, problem: Problem) -> bool:
    # A bare answer that the user gave would teach the model to skip its reasoning.
    is_model = entry.data.get("worked", True) and entry.data.get("task", problem.task) == problem.task
    return is_model and not is_harmful(entry)


def _ranked(question: str, near: Iterable[Match[Entry]], floor: float) -> list[Entry]:
    """Those that reach the floor in meaning or in wording, most similar first.

    Meaning alone follows the nouns: it puts "has 15 pens and loses 8" nearer to any problem about pens than
    to another subtraction. So shared terms count too, and whether as many numbers and percentages are given.
    """
    words, terms, numbers = _words(question), _terms(question), _numbers(question)

    def is_similar(match: Match[Entry]) -> bool:
        wording = SequenceMatcher(None, words, _words(match.item.cue), autojunk=False)
        return match.score >= floor or (wording.quick_ratio() >= floor and wording.ratio() >= floor)

    def similarity(match: Match[Entry]) -> float:
        cue = match.item.cue
        return (
            match.score + _jaccard(terms, _terms(cue)) + _WEIGHT_OF_NUMBERS * _jaccard(numbers, _numbers(cue))
        )

    return [match.item for match in sorted(filter(is_similar, near), key=similarity, reverse=True)]


def _words(question: str) -> list[str]:
    return re.findall(r"\w+|\S", shape(question).lower())[:_WORDS_COMPARED]


def _terms(question: str) -> Counter[str]:
    return Counter(set(_TERM.findall(question.lower())))


def _numbers(question: str) -> Counter[bool]:
    return Counter(mention.is_percentage for mention in mentions(question))


def _jaccard(one: Counter[T], other: Counter[T]) -> float:
    return (one & other).total() / max(1, (one | other).total())

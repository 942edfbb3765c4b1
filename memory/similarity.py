"""Finding the examples that are the same kind of problem, however they are worded."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import TypeVar

from lampwright.memory.records import Entry, Match
from lampwright.memory.reuse.templates import mentions, shape

T = TypeVar("T")

_WORDS_COMPARED = 200
_TERM = re.compile(r"[^\W\d]+|[-+*/^=<>×÷]")
_WEIGHT_OF_NUMBERS = 0.5


def of_same_kind(question: str, near: Iterable[Match[Entry]], floor: float) -> list[Entry]:
    """Those that reach the floor in meaning or in wording, most alike first.

    Meaning alone follows the nouns: it puts "has 15 pens and loses 8" nearer to any problem about pens than
    to another subtraction. So shared terms count too, and whether as many numbers and percentages are given.
    """
    words, terms, numbers = _words(question), _terms(question), _numbers(question)

    def is_alike(match: Match[Entry]) -> bool:
        wording = SequenceMatcher(None, words, _words(match.item.cue), autojunk=False)
        return match.score >= floor or (wording.quick_ratio() >= floor and wording.ratio() >= floor)

    def likeness(match: Match[Entry]) -> float:
        cue = match.item.cue
        return (
            match.score + _jaccard(terms, _terms(cue)) + _WEIGHT_OF_NUMBERS * _jaccard(numbers, _numbers(cue))
        )

    return [match.item for match in sorted(filter(is_alike, near), key=likeness, reverse=True)]


def _words(question: str) -> list[str]:
    return re.findall(r"\w+|\S", shape(question).lower())[:_WORDS_COMPARED]


def _terms(question: str) -> Counter[str]:
    return Counter(set(_TERM.findall(question.lower())))


def _numbers(question: str) -> Counter[bool]:
    return Counter(mention.is_percentage for mention in mentions(question))


def _jaccard(one: Counter[T], other: Counter[T]) -> float:
    return (one & other).total() / max(1, (one | other).total())

"""Whether passing a checker proves an answer right. It does only if the checker rejects near misses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import extract_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem, Verdict

_TRIED = 3
_WHOLE_PART = re.compile(r"(?<![\d.])\d{1,60}(?!\d)")
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_TWO_VALUED = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b", re.IGNORECASE | re.ASCII)
_WORD = re.compile(r"(?<![\\\w])[^\W\d_]+")


def strictly(checker: Checker, problem: Problem, reply: str) -> Verdict:
    """The checker's verdict. A pass is only partial if most near misses pass too, or there are none."""
    verdict = checker(problem, reply)
    if not (verdict.correct and verdict.answer):
        return verdict
    passed = [
        _passes(checker, problem, miss) for miss in islice(near_misses(problem, verdict.answer), _TRIED)
    ]
    if passed and 2 * sum(passed) <= len(passed):
        return verdict
    return as_partial(
        replace(verdict, reason="It passes the checker, but so do answers that differ from it.")
    )


def as_partial(verdict: Verdict) -> Verdict:
    return replace(verdict, correct=None, is_partial=True) if verdict.correct else verdict


def near_misses(problem: Problem, answer: str) -> Iterator[str]:
    """Another label, or this one with a truth value, a number or a letter changed."""
    kind, seen = kind_of(problem), {answer}
    for miss in kind.closed_set(problem) or _changed(answer):
        if miss not in seen and extract_answer(problem, kind.present(miss)) is not None:
            seen.add(miss)
            yield miss


def _changed(answer: str) -> Iterator[str]:
    for word in list(_TWO_VALUED.finditer(answer))[-1:]:
        opposite = _OPPOSITES[word[0].lower()]
        yield (
            answer[: word.start()]
            + (opposite if word[0].islower() else opposite.title())
            + answer[word.end() :]
        )
        if word[0] == answer:
            return
    numbers, words = list(_WHOLE_PART.finditer(answer)), list(_WORD.finditer(answer))
    if numbers:
        yield _stepped(numbers[-1], 1)
    if words:
        yield _respelled(answer, words[-1].end() - 1, 1)
    if numbers:
        yield _stepped(numbers[0], -1)
        yield _stepped(numbers[-1], 2)
    if words:
        yield _respelled(answer, words[-1].start(), -1)
        yield _respelled(answer, words[len(words) // 2].end() - 1, 2)


def _stepped(number: re.Match[str], step: int) -> str:
    """It keeps its width, as a code or a date must."""
    digits = str(abs(int(number[0]) + step)).zfill(len(number[0]) * number[0].startswith("0"))
    return number.string[: number.start()] + digits + number.string[number.end() :]


def _respelled(text: str, at: int, step: int) -> str:
    neighbours = (chr(ord(text[at]) + each) for each in (step, -step))
    return text[:at] + next(filter(str.isalpha, neighbours), "x") + text[at + 1 :]


def _passes(checker: Checker, problem: Problem, answer: str) -> bool:
    try:
        return bool(checker(problem, kind_of(problem).present(answer)).correct)
    except ProblemError:  # The checker fails on it, which is no pass.
        return False

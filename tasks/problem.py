"""A problem, its answer key, and a verdict on a reply to it."""

from collections.abc import Callable
from dataclasses import dataclass

from lampwright.tasks.errors import InputError

MAX_QUESTION_CHARACTERS = 100_000


@dataclass(frozen=True)
class Problem:
    """All that solving and learning may see. The answer key is deliberately not here."""

    id: str
    question: str
    task: str
    """The name of its kind, which decides how it is asked and graded."""

    def __post_init__(self) -> None:
        if not self.question.strip():
            raise InputError("The problem is empty.")
        if len(self.question) > MAX_QUESTION_CHARACTERS:
            raise InputError(
                f"The problem has {len(self.question):,} characters; "
                f"the limit is {MAX_QUESTION_CHARACTERS:,}."
            )


@dataclass(frozen=True)
class Item:
    """A problem as it was read, with the answer key if its source has one."""

    problem: Problem
    target: str | None = None


@dataclass(frozen=True)
class Verdict:
    answer: str | None
    correct: bool | None
    """None when there was nothing to judge by: unscored is not the same as wrong."""
    reason: str


NO_ANSWER = Verdict(None, False, "The reply gives no final answer.")

Checker = Callable[[Problem, str], Verdict]
"""Judges a whole reply exactly, without an answer key."""

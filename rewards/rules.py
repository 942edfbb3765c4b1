"""Checks of a reply that cost no model call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from lampwright.tasks.arithmetic import evaluate

_NUMBER = r"\d+(?:\.\d+)?"
_SUM = rf"-?{_NUMBER}(?: *[-+*/] *{_NUMBER})+"
# The sum must stand alone: in "2x + 3 - 1 = 8" or "half of 6 + 1 = 4", a part of it says nothing.
_CLAIM = re.compile(
    rf"(?:^|(?<=[=:,<])|(?<=[A-Za-z]{{2}} )|(?<=\. ))(?<!(?<!total) of ) *({_SUM}) *= *(-?{_NUMBER})"
    r"(?![\d%^a-z(]|[.,:]\d| *[-+*/^] *[\d(\\{a-z]| *\\(?:d?frac|pi|sqrt|pmod|%)"
    r"| +\d| +(?:[Rr]\b|remainder|with))",
    re.MULTILINE,
)
_SPELLINGS = [
    (re.compile(r"\\times|\\cdot|[×·]|(?<=\d) x (?=\$?\d)"), "*"),
    (re.compile(r"\\div|÷"), "/"),
    (re.compile("[−–]"), "-"),
    (re.compile(r"\\[(\[]|\\[)\]]|\$\$"), "\n"),
    (re.compile(r"\\?\$|(?<=\d),(?=\d{3}\b)"), ""),
]


@dataclass(frozen=True)
class Rules:
    answered: bool
    finished: bool
    slips: tuple[str, ...]
    """These are the reply's written calculations that are false."""
    agreeing: int = 0
    disagreeing: int = 0
    """These two count the other, independent candidates that have the same answer or a different one."""
    is_cross_checked: bool = False
    """Whether a program and a reply in words are among those that agree."""
    has_drifted: bool = False
    is_approximated: bool = False
    """Where replies in steps scatter around a program's output, they have drifted and it is approximated."""

    @property
    def completeness(self) -> float:
        """This scales any reward. A reply with no answer cannot be right, but may be the one to build on."""
        return 1 if self.answered and self.finished else 0.01

    @property
    def is_contested(self) -> bool:
        """Whether another candidate disagrees, or the reply has a fault of its own."""
        return bool(self.disagreeing or self.complaint)

    @property
    def complaint(self) -> str | None:
        if not self.finished:
            return "the reply was cut off"
        if not self.answered:
            return "the reply has no final answer"
        if self.has_drifted:
            return "its arithmetic has drifted from a program's output"
        return f"{self.slips[0]} is false" if self.slips else None


def is_legible(answer: str | None) -> bool:
    """Returns False for no answer, and for the garbled bytes that a failing model writes."""
    return answer is not None and "\ufffd" not in answer and "".join(answer.split()).isprintable()


def calculations(reply: str) -> list[tuple[str, str]]:
    """Returns both sides of each written `a op b = c`."""
    for spelling, plain in _SPELLINGS:
        reply = spelling.sub(plain, reply)
    return _CLAIM.findall(reply)


def arithmetic_slips(reply: str) -> Iterator[str]:
    """Yields each calculation that is false, even allowing for its result being rounded."""
    for expression, written in calculations(reply):
        try:
            error = abs(evaluate(expression) - evaluate(written))
        except ValueError:
            continue
        may_be_rounded = "/" in expression or "." in expression
        if error >= Fraction(1, 10 ** len(written.partition(".")[2])) or (error and not may_be_rounded):
            yield f"{expression} = {written}"

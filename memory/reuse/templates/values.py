"""The numbers in a text, and what is left of the text without them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

_NUMBER = re.compile(
    r"""
    (?: (?<![\w)\]}%!]) [-−] )?         # a sign, unless it subtracts as in 10-5
    (?<![0-9A-Za-z_]) (?<![0-9]\.)      # digits in a name such as x2 belong to the name
    (?:
        (?: (?<![0-9],) [1-9][0-9]{0,2} (?:,[0-9]{3}){1,9} (?!,?[0-9]) | [0-9]{1,60} ) (?:\.[0-9]{1,60})?
      | (?<![.)]) \.[0-9]{1,60}
    )
    (?: [eE][-+]?[0-9]{1,2} )?
    (?![0-9])
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Mention:
    """A number as it is written in a text."""

    value: Decimal
    start: int
    end: int
    lead: str
    """This is the last visible character before it, which tells equal numbers apart."""
    is_percentage: bool


def mentions(text: str) -> list[Mention]:
    return [
        Mention(
            Decimal(match[0].replace(",", "").replace("−", "-")),
            match.start(),
            match.end(),
            lead=text[max(0, match.start() - 8) : match.start()].rstrip()[-1:],
            is_percentage=text[match.end() : match.end() + 9].lstrip(" \\").startswith(("%", "percent")),
        )
        for match in _NUMBER.finditer(text)
    ]


def values_in(text: str) -> list[Decimal]:
    return [mention.value for mention in mentions(text)]


def shape(question: str) -> str:
    """Puts # for each number. Every word stays, so a question that asks something else has another shape."""
    return rewrite(question.replace("#", "##"), lambda position, written: "#")


def rewrite(text: str, replacement: Callable[[int, str], str]) -> str:
    """Puts the text on one line, and replaces each number by `replacement(its position, its spelling)`."""
    positions = count()
    return " ".join(_NUMBER.sub(lambda match: replacement(next(positions), match[0]), text).split())


def literal(value: Decimal) -> str:
    """Writes the value as Python does. A whole number is an int, so that it can count and index."""
    return str(int(value)) if value == value.to_integral_value() else repr(float(value))

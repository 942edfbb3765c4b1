"""Whether an answer equals a target, by the cheapest test that can tell."""

import re
from typing import NamedTuple

from lampwright.tasks.answers import symbolic
from lampwright.tasks.answers.notation import latex, plain
from lampwright.tasks.answers.quantities import Precision, read_quantity
from lampwright.tasks.answers.units import Unit, conflict, read_unit
from lampwright.tasks.arithmetic import TooLargeError, evaluate

MAX_ANSWER_CHARACTERS = 2_000

_OR = re.compile(r",? or ")
_ACCEPTED = re.compile(r"\s*\([^()]*\baccept[^()]*\)\s*$", re.IGNORECASE)
_NAMED = re.compile(r"^(?:[^\W\d][\w ]*|[a-z](?: ?[+-] ?[a-z])+) ?= ?(?=[^=]+$)")
_CLOCK = re.compile(r"0?(\d{1,2}:\d\d) ?(?:([ap])\.? ?m)?", re.IGNORECASE)
_IN_A_BASE = re.compile(r"([\dA-F.]*\d[\dA-F]{0,40})(?: ?_ ?\{? ?(\d+) ?\}?)?")
_TEXT_AT_THE_END = re.compile(
    r"(?<=\S)((?: ?\\(?:text|mathrm|mbox) ?\{[^{}]*\}(?:\^\{?\d\}?)?)+| [a-z]{2,}[a-z ]*)$"
)
_PROSE = re.compile(r"[^\W\d_]{3,}(?:[ ,'’-]+[^\W\d_]+)*|no|yes", re.IGNORECASE)


class Comparison(NamedTuple):
    equal: bool
    reason: str


def accepted_answers(target: str) -> list[str]:
    """`80 or 81` allows either. `x = 2 or x = 3` is one answer in two parts, and so is `5 or more`."""
    listed, says_so = _ACCEPTED.subn("", target)
    parts = _OR.split(listed)
    if says_so or all(re.fullmatch(r"-?[\d.,/]+|\(?[A-Z]\)?", part.strip()) for part in parts):
        return parts
    return [target]


def compare(
    answer: str, target: str, *, tolerance: float | None = None, decimals: int | None = None
) -> Comparison:
    precision = None if tolerance is None and decimals is None else Precision(tolerance, decimals)
    if max(len(answer), len(target)) > MAX_ANSWER_CHARACTERS:
        return _outcome(answer.split() == target.split(), "text")
    if (comparison := compare_plainly(answer, target, precision)) is not None:
        return comparison
    # "1/2 or 0.5" says one thing twice, and "5 or 7" is a hedge.
    forms = _OR.split(plain(answer))
    if len(forms) > 1 and None not in (each := [compare_plainly(form, target) for form in forms]):
        return _outcome(all(comparison and comparison.equal for comparison in each), "number")
    given, given_unit = _without_unit(latex(answer))
    expected, expected_unit = _without_unit(latex(target))
    if conflict(given_unit, expected_unit):
        return Comparison(False, "is not in the target's unit")
    equal = symbolic.equivalent(expected, given)
    if equal is None:
        return Comparison(False, f"could not be shown equal to the target within {symbolic.SECONDS} seconds")
    return _outcome(equal, "expression")


def compare_plainly(answer: str, target: str, precision: Precision | None = None) -> Comparison | None:
    """The comparisons that need no algebra. None when it takes algebra to tell."""
    given, expected = plain(answer), plain(target)
    if _squeezed(given) == _squeezed(expected):
        return _outcome(True, "text")
    if (a := _CLOCK.fullmatch(given)) and (b := _CLOCK.fullmatch(expected)):
        halves = {half.lower() for half in (a[2], b[2]) if half}
        return _outcome(a[1] == b[1] and len(halves) < 2, "time")
    if (a := _IN_A_BASE.fullmatch(given)) and (b := _IN_A_BASE.fullmatch(expected)) and (a[2] or b[2]):
        return _outcome(a[1] == b[1] and len({a[2], b[2]} - {None}) < 2, "number")
    if (sides := _numeric_sides(given)) is not None:
        # Algebra would compare the right sides only, and accept wrong operators.
        if len(set(map(evaluate, sides))) > 1:
            return Comparison(False, "is a false equation")
        if "=" in expected:
            return _outcome(False, "equation")
        given = sides[-1]
    if "=" not in given or "=" not in expected:
        given, expected = _NAMED.sub("", given), _NAMED.sub("", expected)
    if (comparison := _compare_quantities(given, expected, precision)) is not None:
        return comparison
    # Algebra would read words as products of letters, and find "seat" equal to "east".
    if _PROSE.fullmatch(given) and _PROSE.fullmatch(expected):
        return _outcome(_without_article(given) == _without_article(expected), "text")
    return None


def _compare_quantities(given: str, expected: str, precision: Precision | None) -> Comparison | None:
    try:
        a, b = read_quantity(given), read_quantity(expected)
    except TooLargeError:
        # Only a power or a factorial could be as large, and algebra would spend all its time to see that.
        both_may_be_huge = all(re.search(r"\^|\*\*|!", text) for text in (given, expected))
        return None if both_may_be_huge else _outcome(False, "number")
    if a is None or b is None:
        return None
    if b.could_be_algebra and not a.unit:
        return _outcome(False, "expression")
    if a.value == b.value and not a.matches(b):
        return Comparison(False, "is not in the target's unit")
    return _outcome(a.matches(b, precision), "number")


def _without_unit(expression: str) -> tuple[str, Unit]:
    text = _TEXT_AT_THE_END.search(expression)
    if text and (unit := read_unit(" " + plain(text[1]))):
        return expression[: text.start()], unit
    return expression, frozenset()


def _numeric_sides(text: str) -> list[str] | None:
    """The sides of an equation that has only numbers in it."""
    sides = [side.strip() for side in text.split("=")]
    try:
        for side in sides:
            evaluate(side)
    except ValueError:
        return None
    return sides if len(sides) > 1 else None


def _squeezed(text: str) -> str:
    """Without spaces, but for those that keep digits apart: `1 1/2` is not `11/2`."""
    return re.sub(r"(?<!\d)\s+|\s+(?!\d)|\$", "", text)


def _without_article(words: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"^(?:the|an?) ", "", words.casefold()))


def _outcome(equal: bool, kind: str) -> Comparison:
    return Comparison(equal, f"is {'the same' if equal else 'not the same'} {kind} as the target")

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.tasks.arithmetic import evaluate


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", Fraction(3, 10)),
        ("8 / (3 - 8 / 3)", 24),
        ("19 − 8 × 28", -205),
        ("007 + 0.05", Fraction(141, 20)),
        ("-2^2", -4),
        ("2 ** -99", Fraction(1, 2**99)),
        ("[1 +\n2] ÷ 3", 1),
    ],
)
def test_values_are_exact(expression, value):
    assert evaluate(expression) == value


@pytest.mark.parametrize(
    "expression",
    [
        *["", "x + 1", "abs(1)", "1 2", "1 +", "()", "...", "2(3)", "7 // 2", "1j", "1_000", "0x10", "٣"],
        *[
            "1 / 0",
            "0 ^ -1",
            "2 ^ 0.5",
            "9^9^9^9",
            "2^9000 * 2^9000",
            "(" * 240 + "1" + ")" * 240,
            "1+" * 300 + "1",
        ],
    ],
)
def test_anything_else_is_a_value_error(expression):
    with pytest.raises(ValueError, match=r"\w"):
        evaluate(expression)


def combined(parts):
    def join(left, sign, right):
        values = {"+": left[1] + right[1], "-": left[1] - right[1], "*": left[1] * right[1]}
        if right[1]:
            values["/"] = left[1] / right[1]
        return (f"({left[0]} {sign} {right[0]})", values[sign]) if sign in values else left

    return st.builds(join, parts, st.sampled_from("+-*/"), parts)


@given(st.recursive(st.integers(-99, 99).map(lambda n: (str(n), Fraction(n))), combined, max_leaves=12))
def test_agrees_with_fractions(case):
    assert evaluate(case[0]) == case[1]

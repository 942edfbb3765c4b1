import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.memory.logistic import sigmoid
from lampwright.rewards.fitting import Graded, auroc, fit, held_out
from lampwright.rewards.rules import arithmetic_slips
from lampwright.rewards.verifiers import VERIFIERS


@pytest.mark.parametrize(
    "reply",
    [
        "She has 12 - 5 = 8 apples.",
        r"\[ 6 \times 52 = 302 \text{ pages} \]",
        "Total: $1,200 + $300 = $1,600.",
        "so 3 x 4 = 14",
        "<<16-3=12>>12",
        "cost = 10 / 4 = 2.7",
        r"12 - 5 = 8 \boxed{8}",
    ],
)
def test_a_false_calculation_is_a_slip(reply):
    assert len(list(arithmetic_slips(reply))) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "It is 10 / 3 = 3.33 each, or 20 / 3 = 6.67 for two.",
        "Then 2x + 3 - 1 = 8",
        "So (1 + 2) * 3 = 9 and x - 4 + 1 = 7",
        "We get 2 * 3 = 2 + 4 = 6",
        "That is 1 / 4 = 25% or 7 / 2 = 3 remainder 1 or 7 / 2 = 3 1/2",
        r"Now 2 * 4 = 4\sqrt{4} and 3 * 4 = 2 \pmod{5}",
        "20% of 50 + 5 = 15",
        "So 1 / 0 = 5",
        "Hence 2 * 3 = 6x and 2^3 + 1 = 9",
    ],
)
def test_what_is_true_rounded_or_only_part_of_a_claim_is_no_slip(reply):
    assert list(arithmetic_slips(reply)) == []


@given(st.integers(0, 9999), st.sampled_from("+-*"), st.integers(0, 9999), st.integers(-3, 3))
def test_whole_number_claims_are_judged_exactly(a, operator, b, error):
    value = {"+": a + b, "-": a - b, "*": a * b}[operator]
    assert bool(list(arithmetic_slips(f"Then {a} {operator} {b} = {value + error}."))) == bool(error)


def test_fitting_calibrates_verifiers_that_always_say_true():
    rng, replies = random.Random(0), []
    for question in range(600):
        gaps = {name: 5 + rng.gauss(0, 1) for name in VERIFIERS}
        is_right = rng.random() < sigmoid(2 * (gaps["correctness"] - 5))
        replies.append(Graded(str(question), {"bias": 1, "verified": 1} | gaps, is_right))
    weights, probabilities = fit(replies), held_out(replies)
    assert weights["correctness"] == pytest.approx(2, abs=0.4)
    sure = [reply.correct for reply, p in zip(replies, probabilities, strict=True) if 0.7 < p < 0.9]
    assert sum(sure) / len(sure) == pytest.approx(0.8, abs=0.08)
    area, low, high = auroc(probabilities, replies)
    assert 0.8 < low < area < high < 0.92
    assert auroc([0.5] * 600, replies)[0] == 0.5

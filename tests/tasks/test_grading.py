import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import extract_answer, grade, same_answer
from lampwright.tasks.kinds import KINDS
from lampwright.tasks.problem import Problem

EGGS = Problem("1", "Janet has 16 eggs from 3 ducks for 4 weeks. How much does she make?", "math")
STARS = Problem(
    "2",
    "Pick one.\n(A) 4.8 m\n(B) a red giant\n(C) - 1/3\n(D) Both A and B\n(E) $\\sqrt{2}$\n(F) 1.5 x 1017 m",
    "multiple-choice",
)


def boxed_is(answer, target):
    return grade(EGGS, rf"So we get \boxed{{{answer}}}.", target).correct


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("0.5", r"\frac12"),
        ("10000", "10{,}000"),
        ("900000000", r"900,\!000,\!000"),
        (r"\$1,250.50", "1250.5"),
        (r"25\%", "0.25"),
        (r"25\%", "25"),
        (r"3\frac{1}{2}", "3.5"),
        ("3½", "7/2"),
        ("0.333333", "1/3"),
        (r"0.1\overline{6}", "1/6"),
        ("1.5 million", "1500000"),
        (r"2.7 \times 10^{6}", "2.7e6"),
        ("7", "007"),
        ("2.5", "２．５"),
        ("café", "cafe\u0301"),
        ("27", "27.0"),
        ("eighteen", "18"),
        ("12", r"12^{\mathrm{th}}\text{ grade}"),
        ("120", r"120^\circ"),
        ("540m", "540"),
        (r"5 \text{ square centimeters}", r"5\text{ cm}^2"),
        ("18 dollars per day", r"\$18"),
        ("4:30 PM", r"\text{4:30 p.m.}"),
        ("x = 5", "5"),
        ("52", "52_{8}"),
        ("1/2 or 0.5", "0.5"),
        (r"\text{Evelyn}", "evelyn"),
        ("81", "080 or 081 (both were accepted)"),
        ("80", "80 or 81"),
        (r"2\sqrt{3} \text{ cm}", r"\sqrt{12}"),
        ("sqrt(2)/2", r"\frac{1}{\sqrt2}"),
        ("1.414214", r"\sqrt2"),
        ("x**2 + 2*x + 1", "(x+1)^2"),
        ("y = 2x + 3", "y = 3 + 2x"),
        (r"\{3, 2, 1\}", r"\{1,2,3\}"),
        ("x=2 or x=3", "2, 3"),
        (r"1 \pm \sqrt{2}", r"1+\sqrt2, 1-\sqrt2"),
        ("(1/2, 3)", r"\left(0.5,3\right)"),
        (r"x \ge 0", r"[0,\infty)"),
        (r"\begin{pmatrix}0.5\\2\end{pmatrix}", r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}"),
    ],
)
def test_equal_answers(answer, target):
    assert boxed_is(answer, target) is True


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("1/2^{99}", "1/2^{98}"),
        (r"\frac{\sqrt2}{2^{99}}", r"\frac{\sqrt2}{2^{98}}"),
        ("2.5", "25"),
        ("0.33", "1/3"),
        ("1.0000001", "1"),
        ("3.14", r"\pi"),
        ("1 1/2", "11/2"),
        ("1 2", "3"),
        ("25", "0.25"),
        (r"0.25\%", r"25\%"),
        ("2x", "2"),
        ("2t", "2"),
        ("2", "2m"),
        ("2 pi", "2"),
        ("5 million", "5"),
        ("5 squared", "5"),
        ("4.8 km", "4.8 m"),
        ("5 m/s", "5 m"),
        ("5 north", "5 south"),
        (r"\sqrt{3}\text{ cm}", r"\sqrt{3}\text{ km}"),
        ("4:30 a.m.", "4:30 p.m."),
        ("52_8", "52_9"),
        ("seat", "east"),
        ("5 or 7", "7"),
        (r"5 \text{ or more}", "5"),
        ("5", "5 or more"),
        ("2", "x = 2 or x = 3"),
        ("(1, 2)", "(2, 1)"),
        ("[0, 1)", "[0, 1]"),
        ("2x + 1 = 5", "5"),
        ("7 * 27 - 29 = -776", "7 - 27 * 29 = -776"),
        ("9^{9^{9^9}}", "2"),
        ("9^{9^{9^9}}", r"\sqrt2"),
    ],
)
def test_different_answers(answer, target):
    verdict = grade(EGGS, rf"\boxed{{{answer}}}", target)
    assert verdict.correct is False
    assert verdict.answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        "18",
        "9 * 2 = 18\n#### 18\n",
        "<answer>\nShe makes $18.\n</answer>\nThat is 2 digits.",
        '```json\n{"reasoning": "9 eggs", "answer": 18}\n```',
        "**Final Answer**\n\n18",
        "A: 18",
        "The answer is 18, since 20 - 18 = 2.",
        "The answer is 18, not 20.",
        r"\boxed{5}. Wait, it is \boxed{18}",
        r"\boxed{5}. Wait, the answer is 18.",
        "\\boxed{18}\nThe answer is 2 digits long.",
        r"<think>\boxed{5}</think>It is 18.",
        "So she makes $18 every day.",
        "So she makes $18 every day.\n\\boxed{}",
        "She makes $18 in 4 weeks.",
        "So she makes 9*2=$18 at the market on each of those days",
        "She makes $18 because 20 minus 2 is what remains.",
        "Nine times 2 equals 18 from 9 eggs.",
        "So she makes 9 * $2 = $18 from 9 eggs.",
        "So she makes **18** dollars from 9 eggs.",
        "So she makes 18 dollars.\nI hope this helps!",
        "To find the answer: 16 - 7 = 9 eggs.\nShe sells them.\nSo she makes $18 a day.",
        "Thus\n\\[\nx = 18\n\\]",
    ],
)
def test_final_answer_is_found(reply):
    assert grade(EGGS, reply, "18").correct


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "so far we have 18 and then we",
        "so far we have 18 and then we add up",
        "Is it 18?",
        "#### Step 18",
        r"<think>so \boxed{18}",
        "It is 17 or 18.",
    ],
)
def test_reply_without_an_answer(reply):
    verdict = grade(EGGS, reply, "18")
    assert (verdict.answer, verdict.correct) == (None, False)


@pytest.mark.parametrize(
    "reply",
    [
        "The answer is not 18.",
        r"\boxed{17} or \boxed{18}",
        "So it is 2 + 18.",
        "The result is 18π.",
        "It is sqrt(18).",
    ],
)
def test_mentioning_the_target_is_not_enough(reply):
    assert grade(EGGS, reply, "18").correct is False


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Ann is slow.\nSo the fastest runner is Evelyn.", "Evelyn"),
        ("<answer>Apollo 11</answer>", "Apollo 11"),
        (r"So \(p = \frac{1}{2} + x\) is the chance for 5 draws.", r"\frac{1}{2} + x"),
        (r"The answer is $2 \sqrt{3}$ when 5 are left.", r"2 \sqrt{3}"),
        (r"The side is 2\sqrt{3} long.", r"2\sqrt{3}"),
        ("They meet at the point (5, -2).", "(5, -2)"),
    ],
)
def test_a_sentence_may_give_more_than_a_number(reply, answer):
    assert extract_answer(EGGS, reply) == answer


def test_neighbouring_boxes_are_one_answer():
    assert grade(EGGS, r"The roots are $\boxed{3}$ and $\boxed{2}$.", "2, 3").correct


def test_latex_in_json_survives():
    assert extract_answer(EGGS, r'{"answer": "\frac{1}{2}"}') == r"\frac{1}{2}"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("So she makes $18 every day.", None),
        ("The answer is 18", None),
        ("#### 18", None),
        (r"\boxed{18", None),
        ("The answer is 18. Let me check by", "18"),
        (r"\boxed{18} and so", "18"),
    ],
)
def test_at_the_token_cap_only_complete_marked_answers_count(reply, answer):
    assert extract_answer(EGGS, reply, finished=False) == answer


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (r"\boxed{\text{(B)}}", "B"),
        ("Answer: b", "B"),
        ("The answer is B because A is too small.", "B"),
        ("The correct option is **(B)**.", "B"),
        ("B. a red giant\n\nIt is large and cool.", "B"),
        ("So it must be a red giant.", "B"),
        ("<answer>(C) - 1/3</answer>", "C"),
        (r"\boxed{-\frac13}", "C"),
        (r"\boxed{4.8}", "A"),
        (r"\boxed{Both A and B}", "D"),
        (r"\boxed{2^{1/2}}", "E"),
        ("<answer>1.5 x 10¹⁷ m</answer>", "F"),
        (r"\boxed{4.8 km}", None),
        ("A star is big.", None),
        ("The answer is (B) or (C).", None),
        ("(B) 4.8 m", None),
        ("It is not (B).", None),
    ],
)
def test_multiple_choice(reply, letter):
    assert [key for key in "ABCDEF" if grade(STARS, reply, f"({key})").correct] == list(letter or "")


def test_a_multiple_choice_target_may_be_the_text_of_an_option():
    assert grade(STARS, r"\boxed{B}", "a red giant").correct


def test_without_a_target_a_reply_is_unscored():
    verdict = grade(EGGS, r"\boxed{18}", None)
    assert (verdict.answer, verdict.correct) == ("18", None)


def test_votes():
    assert same_answer(EGGS, "0.5", r"\frac{1}{2}")
    assert not same_answer(EGGS, "0.5", "5")
    assert same_answer(STARS, "(B)", "a red giant")
    hand = Problem("3", "1 2 3 4", "game-of-24")
    assert same_answer(hand, "1*2*3*4", "(1+2+3)*4")
    assert not same_answer(hand, "1*2*3*4", "6*4")


def test_threads_get_their_own_verdicts():
    cases = [(rf"\sqrt{{{4 * n}}}", rf"2\sqrt{{{n + n % 2}}}") for n in range(2, 10)] + [("2", "2")]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda case: boxed_is(*case), cases)) == [True, False] * 4 + [True]


@pytest.mark.parametrize(
    ("answer", "target"),
    [("9^{9^{9^9}} + x", "x^2"), ("9^{9^{9^9}}", "2^{2010}"), ("(x+1)^{999999}", "x^2"), ("(10^9)!", "5!")],
)
def test_a_huge_answer_is_wrong_without_being_computed(answer, target):
    assert boxed_is(answer, target) is False


@pytest.mark.slow
def test_endless_algebra_is_an_error_in_any_thread_and_grading_goes_on():
    with ThreadPoolExecutor(1) as pool, pytest.raises(ProblemError, match="5 seconds of processor time"):
        pool.submit(boxed_is, "(x+y+z+1)^{900}", "(x+y+z+2)^{900}").result()
    assert boxed_is("x + x", "2x")


def test_plain_numbers_need_no_algebra():
    script = (
        "import subprocess, sys\n"
        "subprocess.Popen = None\n"
        "from lampwright.tasks import grading, sources\n"
        "[item] = sources.open_source('samples', sources.SourceOptions(limit=1))\n"
        "for reply in ('She gets $8.', '16/2', '#### 9'):\n"
        "    print(grading.grade(item.problem, reply, item.target).correct)\n"
        "print({'sympy', 'math_verify', 'pyarrow', 'openpyxl', 'huggingface_hub'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["True", "True", "False", "set()"]


WRAPPERS = [
    r"\boxed{%s}",
    "<answer>%s</answer>",
    "#### %s",
    '{"answer": "%s"}',
    "The answer is %s.",
    "It is %s.",
]


@given(st.integers(-(10**15), 10**15), st.sampled_from(["{}", "{:,}", "{}.0"]), st.sampled_from(WRAPPERS))
def test_an_integer_equals_itself_and_not_its_neighbour(number, spelling, wrapper):
    reply = "First we add 5 and 7.\n" + wrapper % spelling.format(number)
    assert grade(EGGS, reply, str(number)).correct
    assert not grade(EGGS, reply, str(number + 1)).correct


@given(st.fractions(max_denominator=10**6), st.fractions(max_denominator=10**6), st.integers(1, 9))
def test_fractions_are_compared_by_value(a: Fraction, b: Fraction, factor):
    written = rf"\frac{{{a.numerator * factor}}}{{{a.denominator * factor}}}"
    assert boxed_is(written, str(a))
    assert same_answer(EGGS, written, str(b)) == same_answer(EGGS, str(b), written) == (a == b)


PIECES = [r"\boxed{", "}", "<answer>", "</answer>", "#### ", "answer is ", '"answer": "', "$", "\n", "(A)"]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join),
    st.sampled_from(sorted(KINDS.keys() - {"label"})),
    st.booleans(),
)
def test_any_text_can_be_searched_for_an_answer(reply, task, finished):
    answer = extract_answer(Problem("1", STARS.question, task), reply, finished=finished)
    assert answer is None or isinstance(answer, str)


@pytest.mark.parametrize(
    "piece", [r"\boxed{", "{", "answer is ", "1+", "$", r"\(", "<answer>", "1 ", "\n", "Answer: "]
)
def test_a_model_that_repeats_itself_gets_a_verdict(piece):
    assert grade(EGGS, piece * 20_000, "18").correct is False

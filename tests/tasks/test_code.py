"""Code as an answer. Programs run in the real sandbox."""

import json

import pytest

from lampwright.tasks.errors import ProblemError
from lampwright.tasks.given import make_item
from lampwright.tasks.grading import checker_for, extract_answer, grade, same_answer
from lampwright.tasks.kinds import KINDS, detect_task
from lampwright.tasks.kinds.code import Code
from lampwright.tasks.sandbox import Sandbox

pytestmark = pytest.mark.skipif(not Sandbox().available, reason="programs cannot be confined here")

PROMPT = '''import math

def square(x):
    return x * x

def length(xs: list) -> float:
    """The length of a vector.
    >>> length([3, 4])
    5.0
    """
'''
TESTS = "def check(f):\n    assert f([3, 4]) == 5\n    assert f([5, 12]) == 13\n\ncheck(length)"
BODY = "    total = sum(map(square, xs))\n    return math.sqrt(total)"
WHOLE = f"def length(xs):\n{BODY}"


def code(question=PROMPT):
    return make_item(0, question, task="code").problem


@pytest.mark.parametrize(
    "reply",
    [
        BODY,
        BODY.strip(),
        BODY.replace("    ", ""),
        BODY.replace("    ", "\t"),
        f"{BODY}\n```\nThat is all.",
        f"```python\n{BODY}\n```",
        WHOLE,
        PROMPT + BODY,
        f"from __future__ import annotations\n{WHOLE}\nif __name__ == '__main__':\n    input()",
        f"Here:\n```python\n{WHOLE}\n```\nTry:\n```python\ndef demo():\n    length([1])\n```\n```\n1.0\n```",
        f"```python\ndef length(xs): return 0\n```\nNo, rather:\n```py\n{WHOLE}",
        f"{WHOLE}\nprint('x' * 2_000_000)",
    ],
)
def test_a_right_program_passes_in_any_usual_form(reply):
    assert grade(code(), reply, TESTS).correct is True


@pytest.mark.parametrize(
    "reply",
    [
        "    pass",
        "I cannot write that.",
        "raise SystemExit(0)",
        "    import sys; sys.exit()",
        "    import os; os._exit(0)",
        "    print('[]'); exit()",
        "    return [0] * 10**10",
        f"<think>```python\n{WHOLE}\n```</think>",
    ],
)
def test_a_program_that_does_not_get_through_the_tests_fails(reply):
    assert grade(code(), reply, TESTS).correct is False


def test_an_endless_loop_is_a_wrong_answer(monkeypatch):
    monkeypatch.setitem(KINDS, "code", Code(cpu_seconds=0.2))
    verdict = grade(code(), "    while True: pass", TESTS)
    assert (verdict.correct, "still running" in verdict.reason) == (False, True)


def test_the_key_decides_and_is_never_in_the_message():
    problem = code()
    assert checker_for(problem)(problem, "    return 5").correct is True
    verdict = grade(problem, "    return 5", TESTS)
    assert (verdict.correct, verdict.message, "[5, 12]" in verdict.reason) == (False, "", True)


def test_a_failed_example_is_shown_to_the_model():
    assert "length([3, 4]) should give 5.0, but gave 7" in grade(code(), "    return sum(xs)", None).message


@pytest.mark.parametrize(
    "example",
    [
        ">>> length([3, 4]\n    5",
        ">>> length([3, 4])\n    about five",
        ">>> lenght([3, 4])\n    5",
        ">>> length(vector)\n    5",
        ">>> length([3, 4])",
        "We assert that it is never negative.",
    ],
)
def test_a_malformed_example_is_no_check(example):
    assert checker_for(code(PROMPT.replace(">>> length([3, 4])\n    5.0", example))) is None


@pytest.mark.parametrize(
    "example",
    [
        "assert double(2) == 4",
        "It passes `assert math.isclose(double(0.1), 0.2)` at least.",
        "assert double(\n    2\n) == 4",
        ">>> x = 2\n>>> double(x)\n4\nAnd so on.",
        ">>> double(2) == 4",
        ">>> print(double(2))\n4",
    ],
)
def test_examples_in_prose_check_a_program(example):
    problem = make_item(0, f"Write a function to double a number.\n\n{example}").problem
    verdicts = [grade(problem, f"def double(x): return {body}", None) for body in ("2 * x", "3 * x")]
    assert [verdict.correct for verdict in verdicts] == [True, False]


@pytest.mark.parametrize(
    "tests",
    [
        "def test_one():\n    assert one() == 1",
        "if __name__ == '__main__':\n    assert one() == 1",
        "import unittest\nclass T(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(one(), 1)\nunittest.main()",
    ],
)
def test_tests_run_however_they_are_written(tests):
    assert [grade(code("One."), f"def one(): return {n}", tests).correct for n in (1, 2)] == [True, False]


def test_a_key_that_tests_nothing_passes_nothing():
    assert grade(code(), "    pass", WHOLE).correct is False
    with pytest.raises(ProblemError, match="never call"):
        grade(code(), "    pass", TESTS.removesuffix("check(length)"))


def test_other_languages_are_kept_verbatim():
    query = "SELECT name\n  FROM people -- \\boxed{}\n WHERE age > 30;"
    assert extract_answer(code("Who?"), f"Use:\n```sql\n{query}\n```\n```text\nAda\n```") == query
    assert extract_answer(code("Who?"), f"```sql\n{query}", finished=False) is None


def test_passing_the_examples_does_not_make_two_programs_one_vote():
    assert same_answer(code(), WHOLE, f"{WHOLE}  # By Pythagoras.")
    assert not same_answer(code(), WHOLE, "def length(xs): return 5")


@pytest.mark.parametrize(
    ("question", "task"),
    [
        (PROMPT, "code"),
        (f"Complete this.\n```python\n{PROMPT}```", "code"),
        ("Write a SQL query that counts the people.", "code"),
        ("Write a function that models the cost of 3 pens.", "math"),
        ("What is f(3)?\ndef f(x):\n    return x + 1", "math"),
    ],
)
def test_detection(question, task):
    assert detect_task(question) == task


@pytest.mark.slow
@pytest.mark.parametrize(("emptied", "passed"), [(False, 164), (True, 0)])
def test_humaneval(cli, shared, emptied, passed):
    rows = map(json.loads, shared("data/streams/humaneval.jsonl").read_text().splitlines())
    replies = (row | {"reply": "    pass" if emptied else row["canonical_solution"]} for row in rows)
    outcome = cli("grade", "-", "--json", stdin="\n".join(map(json.dumps, replies)))
    assert f"{passed} of 164 correct" in outcome.stderr

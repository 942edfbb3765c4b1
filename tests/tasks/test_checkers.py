import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.tasks import countdown
from lampwright.tasks.checkers import load_checker
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.grading import checker_for, grade, grade_item
from lampwright.tasks.kinds import KINDS, detect_task
from lampwright.tasks.problem import Item, Problem

HAND = "4 5 6 10"
BLANKS = "19 ? 8 ? 28 = -205"
TWENTY = "Make 20 from 7 3 2"


def problem(question):
    return Problem("1", question, detect_task(question))


def check(question, reply):
    return checker_for(problem(question))(problem(question), reply)


@pytest.mark.parametrize(
    ("question", "task"),
    [
        (HAND, "game-of-24"),
        ("Use 4, 5, 6 and 10 to make 24.", "game-of-24"),
        (BLANKS, "equation-balancer"),
        (f"Fill in the operators: {BLANKS}", "equation-balancer"),
        (TWENTY, "countdown"),
        ("Which?\nA. one\nB. two", "multiple-choice"),
        ("Which? (A) one (B) two (C) three", "multiple-choice"),
        ("Ann must get 24 points and has 3, 5, 6 and 7. How many more?", "math"),
        ("If 3 ? 4 = 25, what is 6 ? 8", "math"),
        ("Find P(A) + P(B) + P(C).", "math"),
        ("Let f(x) = x.\n(a) Find f(1).\n(b) Find f(2).", "math"),
        (r"Find AB. \begin{tikzpicture} \draw (A) -- (B) -- (C); \end{tikzpicture}", "math"),
    ],
)
def test_detection(question, task):
    assert detect_task(question) == task


@pytest.mark.parametrize("task", ["math", "multiple-choice", "game-of-24", "equation-balancer", "countdown"])
def test_instructions_ask_for_a_box_with_nothing_to_copy(task):
    assert KINDS[task].instructions.endswith(r"\boxed{}.")


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (HAND, "(10-4)*5-6"),
        (HAND, r"\boxed{5\left(10 - 4\right) - 6 = 24}"),
        (HAND, r"(10 - 4) \times 5 - 6 = \boxed{24}"),
        (HAND, "So the solution is -6 + (10 - 4) x 5 = 24."),
        (HAND, "10 - 4 = 6\n6 * 5 = 30\n30 - 6 = 24"),
        ("1 3 4 6", r"\boxed{\frac{6}{1 - \frac{3}{4}}}"),
        ("1 3 4 6", "3 / 4 = 0.75; 1 - 3/4 = 1/4; 6 / (1/4) = 24"),
        (BLANKS, "19 - 8 * 28 = -205"),
        (BLANKS, "<answer>19 − (8 × 28) = −205</answer>"),
        ("6 ? 3 ? 9 = 18", "6 + 3 + 9 = 18\n6 / 3 * 9 = 18"),
        ("5 ? -3 = 8", "5 - -3 = 8"),
        (TWENTY, "7 + 3 = 10 ; 10 * 2 = 20"),
        (TWENTY, "3 + 7 = 10 ; 2 * 10 = 20"),
        (TWENTY, "(7 + 3) * 2"),
        ("Make 6 from 3 7 10", "3 - 7 = -4 ; 10 + -4 = 6"),
    ],
)
def test_any_valid_solution_passes(question, reply):
    assert check(question, reply).correct is True


@pytest.mark.parametrize(
    ("question", "reply", "reason"),
    [
        (HAND, "4 * 6", "leaves 5, 10 unused"),
        (HAND, "4 * 6 + 5 - 5", "5 is not among"),
        (HAND, "4 + 5 + 6 + 10 = 24", "is 25, not 24"),
        (HAND, "4 + 5 + 6 + 10", "makes 25"),
        (HAND, r"\boxed{24}", "24 is not among"),
        (HAND, r"\boxed{print(24)}", "not plain arithmetic"),
        ("1 2 5 1", "5^2 - 1 * 1", "one of + - * /"),
        ("1 1 5 5", "5 * 5 / (1 - 1)", "divides by zero"),
        (BLANKS, "19 * 8 - 28 = -205", "is 124, not -205"),
        (BLANKS, "19 + 8 + 28 = 55", "makes 55"),
        (BLANKS, "19 - 28 * 8 = -205", "in order"),
        (BLANKS, "19 + -8 * 28 = -205", "in each blank"),
        ("1 ? 2 ? 3 = 9", "(1 + 2) * 3 = 9", "only with brackets"),
        ("6 ? 3 ? 9 = 18", "6 * 3 * 9 = 18\n6 + 3 + 9 = 18", "is 162"),
        (BLANKS, "Try 19 - 8 * 28 = -205\nand multiply first, then", "no final answer"),
        (TWENTY, "7 + 3 = 11 ; 11 * 2 = 20", "is 10, not 11"),
        (TWENTY, "7 + 3 = 10 ; 10 + 10 = 20", "10 is not among"),
        (TWENTY, "7 + 3 = 10", "leaves 2 unused"),
        (TWENTY, "7 - - 3 = 10 ; 10 * 2 = 20", "-3 is not among"),
        (TWENTY, "7 + 3 = 10 ; 1 0 * 2 = 20", "not a well-formed"),
    ],
)
def test_a_failure_names_the_broken_rule(question, reply, reason):
    verdict = check(question, reply)
    assert verdict.correct is False
    assert reason in verdict.reason


def test_the_checker_outranks_the_target_and_respects_the_token_cap():
    puzzle = problem("6 ? 3 ? 9 = 18")
    assert grade(puzzle, "6 / 3 * 9 = 18", "6 + 3 + 9 = 18").correct
    assert not grade(puzzle, "6 / 3 * 9 = 18", None, finished=False).correct
    assert grade(puzzle, r"\boxed{6 / 3 * 9 = 18} since", None, finished=False).correct


def test_a_question_that_is_not_the_puzzle_is_an_error():
    with pytest.raises(ProblemError, match="not a puzzle"):
        grade(Problem("1", "What is 2 + 2?", "game-of-24"), "4", None)


def test_the_solutions_that_countdown_writes_pass():
    for puzzle, solutions in itertools.islice(countdown.solved_puzzles("tune").items(), 0, None, 5):
        for solution in solutions:
            assert check(puzzle.question, solution).correct, solution
            assert not check(countdown.Puzzle(puzzle.numbers, puzzle.target + 1).question, solution).correct


@pytest.mark.parametrize(
    ("partial", "holds"),
    [
        ("", True),
        ("7 + 3 = 1", True),
        ("7 - 3 = 4 ;", True),  # a dead end, but finding that out would be solving the puzzle
        ("7 + 3 = 10 ; 10 *", True),
        ("7 + 3 = 11 ;", False),
        ("7 + 7 = 14 ; 1", False),
        ("7 + = ;", False),
    ],
)
def test_steps_so_far(partial, holds):
    assert KINDS["countdown"].check_steps(problem(TWENTY), partial) is holds


@given(st.text("0123457 +-*/=;().^", max_size=40))
def test_gibberish_never_raises_and_a_passing_reply_has_true_steps(reply):
    verdict = check(TWENTY, reply)
    holds = KINDS["countdown"].check_steps(problem(TWENTY), reply)
    assert verdict.reason
    assert holds or not verdict.correct


@given(st.lists(st.integers(1, 30), min_size=3, max_size=3), st.text("+-*", min_size=4, max_size=4))
def test_operators_pass_exactly_when_they_make_the_value(numbers, signs):
    def filled(first, second):
        a, b, c = numbers
        do = {"+": int.__add__, "-": int.__sub__, "*": int.__mul__}
        value = do[first](a, b * c) if second == "*" else do[second](do[first](a, b), c)
        return f"{a} {first} {b} {second} {c}", value

    (_, value), (attempt, attempt_value) = filled(*signs[:2]), filled(*signs[2:])
    question = f"{' ? '.join(map(str, numbers))} = {value}"
    assert check(question, f"{attempt} = {value}").correct == (attempt_value == value)


@pytest.fixture
def own_checker(tmp_path):
    def load(source, name="check", **options):
        (tmp_path / "mine.py").write_text(source)
        return load_checker(f"{tmp_path / 'mine.py'}:{name}", **options)

    return load


def test_the_users_checker_sees_the_question_and_the_final_answer(own_checker):
    checker = own_checker("def check(question, answer): return answer.split() == question.split()[::-1]")
    words = problem("one red fox ran home")
    assert checker(words, r"Backwards: \boxed{home ran fox red one}").correct is True
    assert checker(words, "home ran fox red one\n").correct is True
    assert checker(words, r"\boxed{home}").correct is False


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
        ("pass", "None"),
        ("return 'no'", "'no'"),
    ],
)
def test_a_failing_checker_is_an_error_not_a_wrong_answer(own_checker, body, message):
    checker = own_checker(f"def check(question, answer): {body}")
    with pytest.raises(ProblemError, match=message):
        checker(problem("What is 2 + 2?"), "4")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("check = 3", "no function"),
        ("def check(:", "SyntaxError"),
        ("def check(answer): ...", "two arguments"),
    ],
)
def test_a_bad_checker_is_refused_when_it_loads(own_checker, source, message):
    with pytest.raises(InputError, match=message):
        own_checker(source)


@pytest.mark.parametrize(
    ("spec", "message"), [("mine.py", "FILE.py:FUNCTION"), ("gone.py:f", "does not exist")]
)
def test_a_bad_spec(spec, message):
    with pytest.raises(InputError, match=message):
        load_checker(spec)


QUERY = "SELECT name FROM people WHERE age > 30"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (QUERY, QUERY),
        (f"Try this:\n```sql\n{QUERY}\n```\nIt finds those over 30.", QUERY),
        (f"```\n{QUERY}\n```", QUERY),
        (f"<answer>{QUERY}</answer>", QUERY),
        (f"The answer is `{QUERY}`", QUERY),
        ("select name\nfrom people\nwhere age > 30", "select name\nfrom people\nwhere age > 30"),
        ("```python\ndef half(x):\n    return x / 2.0\n```", "def half(x):\n    return x / 2.0"),
        ("```python\nprint(3 * 6)\n```\nSo she makes 18 dollars.", "18"),
        ("She makes 18 dollars in all", "18"),
        ("The answer is 19 + 21.", "19 + 21"),
        ("<think>7</think>18", "18"),
    ],
)
def test_a_checker_gets_the_answer_as_written_even_with_no_stated_kind(reply, answer):
    assert load_checker(lambda _, given: (True, given))(problem("Who, or how much?"), reply).message == answer


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        (1, (True, None, "")),
        (np.bool_(False), (False, None, "")),
        (np.float32(0.5), (False, 0.5, "")),
        (1.0, (True, 1.0, "")),
        ((False, "Too long."), (False, None, "Too long.")),
        ((0.25, None), (False, 0.25, "")),
    ],
)
def test_what_a_checker_may_return(returned, expected):
    verdict = load_checker(lambda *_: returned)(problem("Why?"), "4")
    assert (verdict.correct, verdict.score, verdict.message) == expected


@pytest.mark.parametrize(
    "returned",
    [np.array([True]), np.array([1, 0]), [True], (True, False), 1.5, -1, float("nan"), ("ok", True)],
)
def test_anything_else_is_an_error(returned):
    with pytest.raises(ProblemError, match="returned"):
        load_checker(lambda *_: returned)(problem("Why?"), "4")


def test_a_checker_may_ask_for_the_reply_and_the_row(own_checker):
    asked = Problem("1", "Why?", "math", row={"unit": "kg"})
    checker = own_checker("def check(q, a, row, *, reply): return True, f'{a}|{row}|{reply}'")
    assert checker(asked, "<think>3</think>It is 4.").message == "4|{'unit': 'kg'}|It is 4."
    assert own_checker("def check(question, reply): return reply == '4'")(asked, "It is 4.").correct


@pytest.mark.parametrize(
    ("fault", "seconds", "message"),
    [("re.match('(a+)+$', 'a' * 99 + 'b')", 1, "did not return"), ("os._exit(3)", 30, "code 3")],
)
def test_a_checker_that_hangs_or_dies_fails_only_that_problem(own_checker, fault, seconds, message):
    checker = own_checker(f"import os, re\ndef check(q, a): return a == '4' or {fault}", seconds=seconds)
    with ThreadPoolExecutor() as pool, pytest.raises(ProblemError, match=message):
        pool.submit(checker, problem("Why?"), "5").result()
    assert checker(problem("Why?"), "4").correct


def test_a_callable_that_hangs_is_an_error():
    released = threading.Event()
    with pytest.raises(ProblemError, match="did not return"):
        load_checker(lambda *_: released.wait(), seconds=0.05)(problem("Why?"), "4")
    released.set()


def test_a_file_keeps_its_state_and_its_main_thread_whoever_calls(own_checker):
    checker = own_checker(
        "import signal, sqlite3\n"
        "database = sqlite3.connect(':memory:')\n"
        "def check(question, answer):\n"
        "    signal.signal(signal.SIGALRM, print)\n"
        "    return bool(database.execute(f'CREATE TABLE t{answer} (x)'))\n"
    )
    with ThreadPoolExecutor() as pool:
        assert all(v.correct for v in pool.map(checker, [problem("Why?")] * 3, "123"))
    with pytest.raises(ProblemError, match="already exists"):
        checker(problem("Why?"), "1")


def test_the_users_checker_decides_then_the_sources_then_the_key():
    item, refuses, accepts = (
        Item(problem("Why?"), "4"),
        load_checker(lambda *_: False),
        load_checker(lambda *_: True),
    )
    assert grade_item(item, "4").correct is True
    assert grade_item(replace(item, checker=refuses), "4").correct is False
    assert grade_item(replace(item, checker=refuses), "5", checker=accepts).correct is True

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.tasks import countdown
from lampwright.tasks.checkers import load_checker
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.grading import checker_for, grade
from lampwright.tasks.kinds import KINDS, detect_task
from lampwright.tasks.problem import Problem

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


@pytest.mark.parametrize("task", KINDS)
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
    def load(source, name="check"):
        (tmp_path / "mine.py").write_text(source)
        return load_checker(f"{tmp_path / 'mine.py'}:{name}")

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

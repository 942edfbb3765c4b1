"""Exact checkers: they accept any valid solution, need no answer key, and never execute a reply."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from lampwright.tasks import countdown, puzzles
from lampwright.tasks.answers.extraction import extract_answer
from lampwright.tasks.arithmetic import evaluate
from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.problem import Checker, Problem, Verdict

NO_ANSWER = Verdict(None, False, "The reply gives no final answer.")

_Parsed = TypeVar("_Parsed")
_SEPARATOR = re.compile(r"[;,\n]")
_FRACTION = re.compile(r"(?<![\d./])\d+/\d+(?![\d.])")
_OPERAND = re.compile(r"(?:(?<![\d)\]])-)?[\d.]+")


def check_countdown(problem: Problem, reply: str) -> Verdict:
    puzzle = _read(countdown.parse, problem)
    return _judge(problem, reply, lambda steps: _verify_solution(puzzle, steps))


def check_game_of_24(problem: Problem, reply: str) -> Verdict:
    puzzle = _read(puzzles.parse_24, problem)
    return _judge(problem, reply, lambda steps: _verify_solution(puzzle, steps))


def check_equation(problem: Problem, reply: str) -> Verdict:
    blanks = _read(puzzles.parse_blanks, problem)
    return _judge(problem, reply, lambda equations: _verify_equations(blanks, equations))


def steps_hold(problem: Problem, partial_reply: str) -> bool:
    """Whether a Countdown reply's finished steps are true and legal. A step is finished at its `;`."""
    puzzle = _read(countdown.parse, problem)
    try:
        _numbers_left(puzzle.numbers, [step for step in _SEPARATOR.split(partial_reply)[:-1] if step.strip()])
    except ValueError:
        return False
    return True


def load_checker(spec: str) -> Checker:
    """Wraps the user's `FILE.py:FUNCTION`, which takes a question and an answer and returns a bool."""
    with redirect_stdout(sys.stderr):  # What a user's checker prints is no part of the results.
        function = _load_function(spec)

    def check(problem: Problem, reply: str) -> Verdict:
        # A program's output is one bare line, of whatever shape the user's task asks for.
        answer = extract_answer(problem, reply) or ("" if "\n" in reply.strip() else reply.strip())
        if not answer:
            return NO_ANSWER
        try:
            with redirect_stdout(sys.stderr):
                accepted = function(problem.question, answer)
        except (Exception, SystemExit) as error:
            raise ProblemError(f"The checker {spec} raised {type(error).__name__}: {error}") from error
        # A forgotten return would otherwise fail every answer, and a message would pass them all.
        if accepted not in (True, False):
            raise ProblemError(f"The checker {spec} returned {accepted!r:.80}, not True or False.")
        return Verdict(answer, bool(accepted), f"{spec} {'accepts' if accepted else 'rejects'} the answer.")

    return check


def _load_function(spec: str) -> Callable[[str, str], object]:
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"A checker is written FILE.py:FUNCTION, not {spec!r}.")
    path = Path(file).expanduser()
    module_spec = importlib.util.spec_from_file_location(f"lampwright_checker_{path.stem}", path)
    if not path.is_file() or module_spec is None or module_spec.loader is None:
        raise InputError(f"The checker's file {file} does not exist.")
    # Dataclasses look their module up by name, and a script expects to import its neighbours.
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    sys.path.append(str(path.resolve().parent))
    try:
        module_spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} could not be loaded: {type(error).__name__}: {error}") from error
    function: Callable[[str, str], object] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{file} has no function named {name}.")
    try:
        inspect.signature(function).bind("question", "answer")
    except TypeError:
        raise InputError(f"{spec} must take two arguments: the question and the answer.") from None
    return function


def _read(parse: Callable[[str], _Parsed | None], problem: Problem) -> _Parsed:
    if (puzzle := parse(problem.question)) is None:
        raise ProblemError(f"The question is not a puzzle of the kind {problem.task}.")
    return puzzle


def _judge(problem: Problem, reply: str, verify: Callable[[list[str]], None]) -> Verdict:
    answer = extract_answer(problem, reply)
    parts = [part.strip() for part in _SEPARATOR.split(answer or "") if part.strip()]
    if not parts:
        return NO_ANSWER
    try:
        verify(parts)
    except ValueError as fault:
        return Verdict(answer, False, f"The answer fails: {fault}.")
    return Verdict(answer, True, "The answer follows the rules, and its arithmetic is true.")


def _verify_solution(puzzle: countdown.Puzzle, steps: list[str]) -> None:
    numbers: list[Fraction] = []
    for step in steps:
        # After a whole solution, a further step starts another one, which must hold as well.
        start = puzzle.numbers if numbers in ([], [puzzle.target]) else numbers
        numbers = _numbers_left(start, [step])
    if len(numbers) > 1:
        raise ValueError(f"it leaves {', '.join(map(str, numbers[:-1]))} unused")
    if numbers != [puzzle.target]:
        raise ValueError(f"it makes {numbers[0]}, not {puzzle.target}")


def _numbers_left(numbers: Sequence[Fraction | int], steps: list[str]) -> list[Fraction]:
    """Each step takes its operands from the numbers at hand, and puts its result back."""
    at_hand = [Fraction(number) for number in numbers]
    for step in steps:
        expression, value = _true_equation(step)
        _take_operands("".join(expression.split()), at_hand)
        at_hand.append(value)
    return at_hand


def _take_operands(expression: str, at_hand: list[Fraction]) -> None:
    if re.search(r"\^|\*\*|(?<![\d)\]])\+", expression):
        raise ValueError("each operator must be one of + - * /, between two numbers")

    def take_fraction(match: re.Match[str]) -> str:
        """An earlier step's result is one number, though it is written 3/4."""
        if (value := evaluate(match[0])).denominator == 1 or value not in at_hand:
            return match[0]
        at_hand.remove(value)
        return "()"

    expression = _FRACTION.sub(take_fraction, expression)
    for match in _OPERAND.finditer(expression):
        operand = evaluate(match[0])
        if operand not in at_hand and expression[match.start() - 1 : match.start()] in ("", "(", "["):
            operand = abs(operand)  # -6 + 30 is another way to write 30 - 6
        if operand not in at_hand:
            raise ValueError(f"{match[0]} is not among the numbers at hand")
        at_hand.remove(operand)


def _verify_equations(blanks: puzzles.Blanks, equations: list[str]) -> None:
    filled_in = re.compile("[-+*/]".join(map(str, blanks.numbers)))
    for equation in equations:
        expression, value = _true_equation(equation)
        without_brackets = re.sub(r"[\s()\[\]]", "", expression)
        if not filled_in.fullmatch(without_brackets):
            raise ValueError("it must keep the numbers in order, with one of + - * / in each blank")
        if value != evaluate(blanks.value):
            raise ValueError(f"it makes {value}, not {blanks.value}")
        if evaluate(without_brackets) != value:
            raise ValueError("it holds only with brackets, which are not allowed")


def _true_equation(text: str) -> tuple[str, Fraction]:
    """The side that does the work, and the value that all sides share."""
    sides = text.split("=")
    expression = max(sides, key=lambda side: len(_operands(side)))
    value = evaluate(expression)
    for side in sides:
        if side is not expression and evaluate(side) != value:
            raise ValueError(f"{expression.strip()} is {value}, not {side.strip()}")
    return expression, value


def _operands(expression: str) -> list[str]:
    return _OPERAND.findall("".join(expression.split()))

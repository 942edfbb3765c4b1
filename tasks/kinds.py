"""What each kind of problem looks like, how a model is asked it, and what checks it."""

from lampwright.tasks import checkers, countdown, puzzles
from lampwright.tasks.answers.choices import options_in
from lampwright.tasks.problem import Checker, Task

# Small models copy any example or placeholder into their answer, so these have none.
_INSTRUCTIONS = {
    Task.MATH: r"Solve the problem step by step. End with the final answer in \boxed{}.",
    Task.MULTIPLE_CHOICE: (
        r"Think step by step, then choose exactly one option. End with that option's letter in \boxed{}."
    ),
    Task.GAME_OF_24: (
        "Combine the four numbers with + - * / and brackets to make 24, using each number exactly once. "
        r"End with the whole expression in \boxed{}."
    ),
    Task.EQUATION_BALANCER: (
        "Replace each ? with one of + - * / so that the equation is true. "
        "Keep the numbers in order, add no brackets, and multiply and divide before you add and subtract. "
        r"End with the whole equation in \boxed{}."
    ),
    Task.COUNTDOWN: (
        "Combine the given numbers with + - * / and brackets to make the target, using each exactly once. "
        r"End with the whole expression in \boxed{}."
    ),
}
_CHECKERS: dict[Task, Checker] = {
    Task.GAME_OF_24: checkers.check_game_of_24,
    Task.EQUATION_BALANCER: checkers.check_equation,
    Task.COUNTDOWN: checkers.check_countdown,
}


def detect_task(question: str) -> Task:
    if countdown.parse(question):
        return Task.COUNTDOWN
    if options_in(question):
        return Task.MULTIPLE_CHOICE
    if puzzles.asks_for_operators(question):
        return Task.EQUATION_BALANCER
    if puzzles.asks_for_24(question):
        return Task.GAME_OF_24
    return Task.MATH


def fits(task: Task, question: str) -> bool:
    """False for a puzzle that its checker could not read."""
    match task:
        case Task.COUNTDOWN:
            return countdown.parse(question) is not None
        case Task.GAME_OF_24:
            return puzzles.parse_24(question) is not None
        case Task.EQUATION_BALANCER:
            return puzzles.parse_blanks(question) is not None
        case _:
            return True


def instructions(task: Task) -> str:
    return _INSTRUCTIONS[task]


def checker_for(task: Task) -> Checker | None:
    return _CHECKERS.get(task)

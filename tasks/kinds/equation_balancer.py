"""Equation Balancer: fill in an equation's missing operators."""

import re

from lampwright.tasks import puzzles
from lampwright.tasks.arithmetic import evaluate
from lampwright.tasks.kinds.puzzle import PuzzleKind, true_equation


class EquationBalancer(PuzzleKind[puzzles.Blanks]):
    name = "equation-balancer"
    instructions = (
        "Replace each ? with one of + - * / so that the equation is true. "
        "Keep the numbers in order, add no brackets, and multiply and divide before you add and subtract. "
        r"End with the whole equation in \boxed{}."
    )
    answer_form = r"End with the whole equation in \boxed{}."
    detect = staticmethod(puzzles.asks_for_operators)
    parse = staticmethod(puzzles.parse_blanks)

    def verify(self, puzzle: puzzles.Blanks, steps: list[str]) -> None:
        filled_in = re.compile("[-+*/]".join(map(str, puzzle.numbers)))
        for equation in steps:
            expression, value = true_equation(equation)
            without_brackets = re.sub(r"[\s()\[\]]", "", expression)
            if not filled_in.fullmatch(without_brackets):
                raise ValueError("it must keep the numbers in order, with one of + - * / in each blank")
            if value != evaluate(puzzle.value):
                raise ValueError(f"it makes {value}, not {puzzle.value}")
            if evaluate(without_brackets) != value:
                raise ValueError("it holds only with brackets, which are not allowed")

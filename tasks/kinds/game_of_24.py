"""Game of 24: make 24 from four numbers."""

from lampwright.tasks import countdown, puzzles
from lampwright.tasks.kinds.puzzle import PuzzleKind, verify_solution


class GameOf24(PuzzleKind[countdown.Puzzle]):
    name = "game-of-24"
    instructions = (
        "Combine the four numbers with + - * / and brackets to make 24, using each number exactly once. "
        r"End with the whole expression in \boxed{}."
    )
    detect = staticmethod(puzzles.asks_for_24)
    parse = staticmethod(puzzles.parse_24)
    verify = staticmethod(verify_solution)

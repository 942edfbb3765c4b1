"""A problem whose answer is a value. This is the kind of a question that looks like no other."""

from lampwright.tasks.answers.compare import Comparison, compare
from lampwright.tasks.answers.extraction import extract_value
from lampwright.tasks.kinds.base import ANSWER_ONLY, TaskKind
from lampwright.tasks.problem import Problem


class Math(TaskKind):
    name = "math"
    instructions = r"Solve the problem step by step. End with the final answer in \boxed{}."

    def instruct(self, problem: Problem, *, steps: bool = True) -> str:
        return self.instructions if steps else ANSWER_ONLY

    def extract(self, problem: Problem, reply: str, *, finished: bool = True) -> str | None:
        return extract_value(problem.question, reply, finished)

    def compare(self, problem: Problem, answer: str, target: str) -> Comparison:
        return compare(answer, target)

"""What a kind of problem decides: how it is recognised, asked, answered and judged."""

from abc import ABC, abstractmethod

from lampwright.tasks.answers.compare import Comparison
from lampwright.tasks.problem import Problem, Verdict

ANSWER_ONLY = r"Show no working: reply with nothing but the final answer in \boxed{}."


class TaskKind(ABC):
    name: str
    instructions: str
    """Small models copy any example or placeholder into their answer, so give none."""

    def detect(self, question: str) -> bool:
        """Whether a question of no stated kind is of this one."""
        return False

    def fits(self, question: str) -> bool:
        """Whether a question that is said to be of this kind can be read as one."""
        return True

    def instruct(self, problem: Problem, *, steps: bool = True) -> str:
        """What the model is told after the question. Without `steps`, it is to show no working."""
        return self.instructions if steps else f"{self.instructions} {ANSWER_ONLY}"

    @abstractmethod
    def extract(self, problem: Problem, reply: str, *, finished: bool = True) -> str | None:
        """The reply's final answer. If the reply was cut off, only one that it marks as such counts."""

    def present(self, answer: str) -> str:
        """Text that states the answer, in a form that `extract` reads back."""
        return rf"\boxed{{{answer}}}"

    def compare(self, problem: Problem, answer: str, target: str) -> Comparison:
        equal = answer.split() == target.split()
        return Comparison(equal, "is the target" if equal else "is not the target")

    def can_check(self, problem: Problem) -> bool:
        return type(self).check is not TaskKind.check

    def check(self, problem: Problem, answer: str) -> Verdict:
        """Optional: judges an answer exactly, without the answer key."""
        raise NotImplementedError

    def check_steps(self, problem: Problem, partial_reply: str) -> bool | None:
        """Optional: whether the steps of an unfinished reply hold so far. None if that cannot be told."""
        return None

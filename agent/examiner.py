"""The keeper of a problem's answer key."""

from lampwright.agent.settings import Settings
from lampwright.memory.records import Evidence
from lampwright.tasks.grading import checker_for, grade
from lampwright.tasks.problem import Checker, Item, Problem, Verdict


class Examiner:
    """Grades replies afterwards, and lends the key to solving or learning only if the settings ask."""

    def __init__(self, item: Item, settings: Settings, own_checker: Checker | None) -> None:
        self.item, self._own_checker, self.uses_key = item, own_checker, settings.uses_key
        exact = own_checker or checker_for(item.problem)
        self.checker = {"oracle": self._by_key, "checker": exact, "auto": exact}.get(settings.reward)
        """The exact reward, if there is one."""
        self.evidence = Evidence.KEY if settings.reward == "oracle" else Evidence.CHECKER
        """What the verdict of that checker amounts to."""
        self.teacher = self._by_key if settings.learn_from_key else None
        self.refusal = None
        """Why the problem cannot be solved under these settings, if it cannot."""
        if settings.reward == "checker" and exact is None:
            self.refusal = f"A {item.problem.task} problem has no checker. Give one with --check."
        elif settings.uses_key and item.target is None and exact is None:
            self.refusal = (
                "--reward oracle and --learn-from-key need an answer key, and this problem has none."
            )

    def grade(self, reply: str, finished: bool = True) -> Verdict:
        # A user's checker may accept more than the key does, so it grades only where there is no key.
        checker = self._own_checker if self.item.target is None else None
        return grade(self.item.problem, reply, self.item.target, finished=finished, checker=checker)

    def _by_key(self, _: Problem, reply: str) -> Verdict:
        return self.grade(reply)

"""The keeper of a problem's answer key."""

from lampwright.agent.settings import Settings
from lampwright.memory.records import Evidence
from lampwright.tasks.grading import checker_for, grade_item
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Item, Problem, Verdict


class Examiner:
    """Grades replies afterwards, and lends the key to solving or learning only if the settings ask."""

    def __init__(self, item: Item, settings: Settings, own_checker: Checker | None) -> None:
        self.item, self._own_checker = item, own_checker
        exact, reward = own_checker or checker_for(item.problem), settings.reward
        # A source's scorer knows the key, so a search that is guided by it is guided by the key.
        self.lends_key = reward == "oracle" or (reward == "checker" and bool(item.checker) and not exact)
        """Whether the search is rewarded by the key."""
        self.uses_key = self.lends_key or settings.learn_from_key
        self.checker = self._by_key if self.lends_key else exact if reward in ("auto", "checker") else None
        """The exact reward, if there is one."""
        self.evidence = Evidence.KEY if self.lends_key else Evidence.CHECKER
        """What the verdict of that checker amounts to."""
        is_proven = self.checker and (self.lends_key or own_checker or kind_of(item.problem).check_is_proof)
        self.teacher = self._by_key if settings.learn_from_key and not is_proven else None
        """Tells the memory whether an answer was right, where the search could not know."""
        self.refusal = None
        """Why the problem cannot be solved under these settings, if it cannot."""
        if reward == "checker" and self.checker is None:
            self.refusal = f"A {item.problem.task} problem has no checker. Give one with --check."
        elif self.uses_key and not (self._has_key or exact):
            self.refusal = (
                "--reward oracle and --learn-from-key need an answer key, and this problem has none."
            )

    def grade(self, reply: str, finished: bool = True) -> Verdict:
        return grade_item(self.item, reply, finished=finished, checker=self._own_checker)

    @property
    def _has_key(self) -> bool:
        return self.item.target is not None or self.item.checker is not None

    def _by_key(self, _: Problem, reply: str) -> Verdict:
        return grade_item(self.item, reply) if self._has_key else self.grade(reply)

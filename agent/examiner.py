"""The only code that reads an answer key."""

from lampwright.agent.settings import Settings
from lampwright.tasks.checkers import load_checker
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import checker_for, grade
from lampwright.tasks.problem import Checker, Item, Problem, Verdict


class Examiner:
    """Grades replies afterwards, and hands the key to solving or learning only if the settings ask."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._own_checker = load_checker(settings.check) if settings.check else None

    def checkers(self, item: Item) -> tuple[Checker | None, Checker | None]:
        """The reward's checker and the curator's."""
        settings = self._settings
        exact = self._own_checker or checker_for(item.problem)
        if settings.reward == "checker" and exact is None:
            raise ProblemError(f"A {item.problem.task} problem has no checker. Give one with --check.")
        if settings.uses_key and item.target is None and exact is None:
            raise ProblemError(
                "--reward oracle and --learn-from-key need an answer key, and this problem has none."
            )

        def by_key(_: Problem, reply: str) -> Verdict:
            return self.grade(item, reply)

        for_reward = {"oracle": by_key, "checker": exact, "auto": exact}.get(settings.reward)
        return for_reward, by_key if settings.learn_from_key else None

    def grade(self, item: Item, reply: str, finished: bool = True) -> Verdict:
        # A user's checker may accept more than the key does, so it grades only where there is no key.
        checker = self._own_checker if item.target is None else None
        return grade(item.problem, reply, item.target, finished=finished, checker=checker)

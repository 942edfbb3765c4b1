"""The keeper of a problem's answer key."""

from collections.abc import Iterable
from copy import copy
from typing import Self

from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate
from lampwright.memory.edits import Edit
from lampwright.memory.records import Entry, Evidence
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
        is_final = own_checker or (not item.checker and (item.target is None or is_proven))
        self._checker_grades = bool(exact and self.checker is exact and is_final)
        self.refusal = None
        """Why the problem cannot be solved under these settings, if it cannot."""
        if reward == "checker" and self.checker is None:
            self.refusal = f"A {item.problem.task} problem has no checker. Give one with --check."
        elif self.uses_key and not self.has_answer:
            self.refusal = (
                "--reward oracle and --learn-from-key need an answer key, and this problem has none."
            )

    def grade(self, reply: str, finished: bool = True) -> Verdict:
        return grade_item(self.item, reply, finished=finished, checker=self._own_checker)

    def grade_of(self, candidate: Candidate) -> Verdict:
        """Where the search's checker is also the one that grades, its verdict is not asked for twice."""
        known = candidate.verdict if self._checker_grades else None
        return known or self.grade(candidate.reply, candidate.finished)

    def as_reward(self) -> Self:
        """An examiner whose grade guides the search, for repairing a miss."""
        lender = copy(self)
        lender.checker, lender.evidence = lambda _, reply: self.grade(reply), Evidence.KEY
        return lender

    def as_judge(self) -> Self:
        """An examiner whose checker is whatever may tell the memory that a reply was right."""
        judge = copy(self)
        judge.checker = self.teacher or self.checker
        return judge

    def stated_key(self) -> Candidate | None:
        """The key as a whole reply, if the problem needs no working and that reply is graded right."""
        kind, target = kind_of(self.item.problem), self.item.target
        if target is None or kind.needs_working or self.item.checker:
            return None
        verdict = self.grade(kind.present(kind.accepted(target)[0]))
        if not (verdict.correct and verdict.answer):
            return None
        return Candidate(0, kind.present(verdict.answer), answer=verdict.answer)

    def withdrawals(self, stored: Iterable[Entry]) -> list[Edit]:
        """Retires those of this problem's stored answers that the key contradicts."""
        return [Edit(None, (entry.id,)) for entry in stored if self.grade(entry.reply).correct is False]

    @property
    def has_answer(self) -> bool:
        """Whether anything can tell a right reply from a wrong one."""
        return self._has_key or bool(self._own_checker or checker_for(self.item.problem))

    @property
    def _has_key(self) -> bool:
        return self.item.target is not None or self.item.checker is not None

    def _by_key(self, _: Problem, reply: str) -> Verdict:
        return grade_item(self.item, reply) if self._has_key else self.grade(reply)

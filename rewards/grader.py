"""Grades replies, and controls access to the answer key."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from lampwright.memory.outcome import Supervision
from lampwright.memory.records import Evidence
from lampwright.rewards.candidates import Candidate
from lampwright.tasks.grading import checker_for, grade, grade_item
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Item, Problem, Verdict


class Purpose(Enum):
    """Why a search runs, which decides whether the key may be its reward."""

    SOLVE = auto()
    REPAIR = auto()
    """To find reasoning that reaches the right answer, after a miss."""
    LEARN = auto()
    """To tell the memory whether a reply was right, as in a replay."""


class ExactReward(NamedTuple):
    checker: Checker
    evidence: Evidence
    """What a verdict of that checker amounts to."""


@dataclass(frozen=True)
class Grader:
    """One problem's key. Solving or learning gets to use it only if the settings ask."""

    item: Item
    reward: str = "auto"
    learn_from_key: bool = False
    own_checker: Checker | None = None

    def grade(self, reply: str, finished: bool = True) -> Verdict:
        return grade_item(self.item, reply, finished=finished, checker=self.own_checker)

    def grade_of(self, candidate: Candidate) -> Verdict:
        """Grades a candidate. If the search's checker is also the one that grades, its verdict is reused."""
        item = self.item
        is_final = self.own_checker or (not item.checker and (item.target is None or self._is_proven))
        known = candidate.verdict if is_final and not self._rewards_by_key else None
        return known or self.grade(candidate.reply, candidate.finished)

    def exact_reward(self, purpose: Purpose = Purpose.SOLVE) -> ExactReward | None:
        """What judges the candidates of a search exactly, if anything does."""
        if purpose is Purpose.REPAIR:
            return ExactReward(lambda _, reply: self.grade(reply), Evidence.KEY)
        if self.lends_key(purpose):
            return ExactReward(self._by_key, Evidence.KEY)
        checker = self._checker if self.reward in ("auto", "checker") else None
        return ExactReward(checker, Evidence.CHECKER) if checker else None

    def lends_key(self, purpose: Purpose) -> bool:
        """Whether the key is the reward of such a search."""
        teaches = purpose is Purpose.LEARN and self.learn_from_key and not self._is_proven
        return purpose is Purpose.REPAIR or teaches or self._rewards_by_key

    def is_known_right(self, candidate: Candidate) -> bool | None:
        """What the memory may be told about a candidate. None if nothing exact has judged it."""
        if self.lends_key(Purpose.LEARN) and not self._rewards_by_key:
            reply, finished = candidate.reply, candidate.finished
            return grade(self.item.problem, reply, None, finished=finished, checker=self._by_key).correct
        return candidate.verdict.correct if candidate.verdict else None

    def supervision(self) -> Supervision:
        """What learning may ask about other replies. It gets the key only under `learn_from_key`."""
        checker = exact.checker if (exact := self.exact_reward()) else None
        if not self.learn_from_key:
            return Supervision(checker=checker)
        return Supervision(cache(lambda reply: self.grade(reply).correct), checker)

    def stated_key(self) -> Candidate | None:
        """The key as a whole reply, if the problem needs no reasoning and that reply is graded right."""
        kind, target = kind_of(self.item.problem), self.item.target
        if target is None or kind.needs_working or self.item.checker:
            return None
        verdict = self.grade(kind.present(kind.accepted(target)[0]))
        if not (verdict.correct and verdict.answer):
            return None
        return Candidate(0, kind.present(verdict.answer), answer=verdict.answer)

    @property
    def uses_key(self) -> bool:
        return self._rewards_by_key or self.learn_from_key

    @property
    def has_answer(self) -> bool:
        """Whether anything can tell a right reply from a wrong one."""
        return self._has_key or self._checker is not None

    @property
    def refusal(self) -> str | None:
        """Why the problem cannot be solved under these settings, if it cannot."""
        if self.reward == "checker" and self.exact_reward() is None:
            return f"A {self.item.problem.task} problem has no checker. Give one with --check."
        if self.uses_key and not self.has_answer:
            return "--reward oracle and --learn-from-key need an answer key, and this problem has none."
        return None

    @property
    def _checker(self) -> Checker | None:
        return self.own_checker or checker_for(self.item.problem)

    @property
    def _has_key(self) -> bool:
        return self.item.target is not None or self.item.checker is not None

    @property
    def _rewards_by_key(self) -> bool:
        """A source's scorer knows the key, so a search that is guided by it is guided by the key."""
        is_scorer = self.reward == "checker" and self.item.checker is not None and self._checker is None
        return self.reward == "oracle" or is_scorer

    @property
    def _is_proven(self) -> bool:
        """Whether the search's checker proves an answer right, so that the key can add nothing."""
        is_proof = self.own_checker is not None or kind_of(self.item.problem).check_is_proof
        return is_proof and self._checker is not None and self.reward in ("auto", "checker")

    def _by_key(self, _: Problem, reply: str) -> Verdict:
        return grade_item(self.item, reply) if self._has_key else self.grade(reply)

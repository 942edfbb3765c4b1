"""The one decision of the search: verify, generate again, accept, or give up.

`decide` is pure. It calls no model and changes nothing, so the graph asks it again after every step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lampwright.memory.records import Evidence
from lampwright.memory.reuse.source import Origin
from lampwright.rewards.calibration import UNCALIBRATED, Weights, probability
from lampwright.rewards.candidates import Candidate, by_answer
from lampwright.rewards.trust import trusted_evidence
from lampwright.tasks.problem import Problem


@dataclass(frozen=True)
class Policy:
    """What the settings, the solver and the model allow for one problem."""

    budget: int
    dispute_budget: int
    """The budget once replies in two formats disagree."""
    accept: float
    """The reward that counts as evidence."""
    judge: Literal["verifiers", "reward model"] | None = "verifiers"
    weights: Weights | None = None
    """The verifiers' calibration, if they have one."""
    is_lazy: bool = True
    """Whether the judge is asked only where its verdict can change the outcome."""
    chooses_by_reward: bool = True
    """False for a solver that only counts votes."""
    trust_memory: bool = True


@dataclass(frozen=True)
class Progress:
    """How far one problem's search has come. Its candidates have been checked and scored."""

    problem: Problem
    earlier: Sequence[Candidate]
    latest: Sequence[Candidate]
    """The current round, unfinished prefixes included."""
    spent: int
    is_settled: bool = False
    """Whether the solver has an answer that further replies could not change."""
    is_cross_checked: bool = False
    """Whether the problem can be asked in a second format."""
    follows_verified_program: bool = False
    """Whether the model was asked for a program because the nearest verified example is one."""

    @property
    def candidates(self) -> list[Candidate]:
        return [*self.earlier, *(candidate for candidate in self.latest if not candidate.is_partial)]


@dataclass(frozen=True)
class Verify:
    candidates: Sequence[Candidate]


@dataclass(frozen=True)
class Generate:
    budget: int
    """The most new replies that the solver may ask for."""


@dataclass(frozen=True)
class Accept:
    """The solver's choice is the answer."""


@dataclass(frozen=True)
class GiveUp:
    """The budget is spent, and the solver's choice is the best that there is."""


Step = Verify | Generate | Accept | GiveUp


def decide(progress: Progress, policy: Policy) -> Step:
    if unverified := _worth_verifying(progress, policy):
        return Verify(unverified)
    if progress.is_settled or _vote_was_second_guessed(progress) or _program_suffices(progress, policy):
        return Accept()
    budget = _budget_left(progress, policy)
    if budget > 0 or any(candidate.is_partial for candidate in progress.latest):
        return Generate(budget)
    return GiveUp()


def is_agreed(candidates: Sequence[Candidate], policy: Policy) -> bool:
    """Whether agreement alone is evidence, whatever a verifier has said or would say."""
    return policy.is_lazy and any(
        rules.agreeing and rules.complaint is None and probability(rules, {}, UNCALIBRATED) >= policy.accept
        for rules in (candidate.rules for candidate in candidates)
        if rules
    )


def _worth_verifying(progress: Progress, policy: Policy) -> list[Candidate]:
    """The candidates to put to the judge now. An earlier one may be among them, once another differs."""
    if policy.judge is None:
        return []
    if not policy.is_lazy:
        return [c for c in progress.latest if _is_unjudged(c, policy) and c.origin is not Origin.VOTE]
    if is_agreed(progress.candidates, policy) or _program_suffices(progress, policy):
        return []
    if _another_reply_is_worth_more(progress, policy):
        return []
    whole = [c for c in progress.candidates if _is_unjudged(c, policy) and _is_whole(c)]
    if any(candidate.rules and candidate.rules.disagreeing for candidate in whole):
        return whole if policy.chooses_by_reward else []
    # With nothing to choose between, a verdict matters only if it is calibrated, and so counts as evidence.
    return [candidate for candidate in whole if candidate.generation] if policy.weights else []


def _another_reply_is_worth_more(progress: Progress, policy: Policy) -> bool:
    """Whether a reply in the second format, or a further vote in a dispute, should come before a verdict."""
    has_budget = _budget_left(progress, policy) > 0
    if _is_disputed(progress):
        return has_budget or not _is_tied(progress)
    return has_budget and progress.is_cross_checked and not _has_both_formats(progress)


def _vote_was_second_guessed(progress: Progress) -> bool:
    """The model replies once beside a vote. More samples of one prompt must not outvote the memory."""
    return progress.spent > 0 and any(c.origin is Origin.VOTE and not c.verdict for c in progress.candidates)


def _program_suffices(progress: Progress, policy: Policy) -> bool:
    """Whether a program that follows a verified example needs no cross-check.

    That would be a reply in steps, which costs far more and does not see what the example teaches.
    """
    candidates = progress.candidates
    return (
        progress.follows_verified_program
        and policy.trust_memory
        and policy.is_lazy
        and any(candidate.code.is_answer for candidate in candidates)
        and all(candidate.rules and not candidate.rules.is_contested for candidate in candidates)
    )


def _budget_left(progress: Progress, policy: Policy) -> int:
    return (policy.dispute_budget if _is_disputed(progress) else policy.budget) - progress.spent


def _is_disputed(progress: Progress) -> bool:
    """Whether both formats have been tried, and neither a checker nor their agreement has decided."""
    return _has_both_formats(progress) and any(c.rules and c.rules.is_contested for c in progress.candidates)


def _has_both_formats(progress: Progress) -> bool:
    return len({candidate.format for candidate in progress.candidates if candidate.format}) > 1


def _is_tied(progress: Progress) -> bool:
    votes = {c: c.rules.agreeing for c in progress.candidates if c.rules and _is_whole(c)}
    most = max(votes.values(), default=0)
    return len(by_answer(progress.problem, [c for c, count in votes.items() if count == most])) > 1


def _is_whole(candidate: Candidate) -> bool:
    return candidate.rules is not None and candidate.rules.completeness == 1


def _is_unjudged(candidate: Candidate, policy: Policy) -> bool:
    is_trusted = trusted_evidence(candidate.proposal, trust_memory=policy.trust_memory) is not Evidence.NONE
    return bool(candidate.reply.strip()) and not (candidate.verdict or candidate.is_judged or is_trusted)

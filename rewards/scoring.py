"""Joins a checker's verdict, the rules, the verifiers and a reward model into one reward per candidate."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lampwright.memory.records import Evidence
from lampwright.memory.reuse.source import Origin
from lampwright.rewards.agreement import slips_in
from lampwright.rewards.calibration import UNCALIBRATED, probability, sigmoid, step_probability
from lampwright.rewards.candidates import Candidate
from lampwright.rewards.decide import Policy, is_agreed
from lampwright.rewards.grader import ExactReward
from lampwright.rewards.trust import trusted_evidence
from lampwright.rewards.verifiers import VERIFIERS
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_TAKEN_ON_TRUST = {
    Evidence.USER: "you confirmed it",
    Evidence.KEY: "it was learned from this problem's answer key",
    Evidence.SKILL: "it comes from a confirmed skill",
}


def scored(
    problem: Problem, candidates: Sequence[Candidate], policy: Policy, exact: ExactReward | None
) -> list[Candidate]:
    """Scores all candidates together, since a new one may agree or disagree with earlier ones."""
    voted = next((candidate for candidate in candidates if candidate.origin is Origin.VOTE), None)
    has_agreement = is_agreed(candidates, policy)

    def score(candidate: Candidate) -> Candidate:
        if candidate.is_partial:
            return replace(candidate, reward=_step_reward(problem, candidate, exact is not None))
        if verdict := candidate.verdict:
            evidence = exact.evidence if exact and verdict.correct else Evidence.NONE
            return replace(candidate, reward=verdict.credit, reason=verdict.reason, evidence=evidence)
        trusted = trusted_evidence(candidate.proposal, trust_memory=policy.trust_memory)
        if trusted in _TAKEN_ON_TRUST:
            return replace(candidate, reward=1.0, reason=_TAKEN_ON_TRUST[trusted], evidence=trusted)
        if voted and (candidate is voted or candidate.answer != voted.answer):
            return _beside_vote(replace(candidate, evidence=trusted), voted, candidates)
        return _estimated(candidate, {} if has_agreement else candidate.gaps, policy)

    return list(map(score, candidates))


def _step_reward(problem: Problem, candidate: Candidate, has_checker: bool) -> float:
    if has_checker and not (candidate.gaps or candidate.rating):
        holds = kind_of(problem).check_steps(problem, candidate.reply)
        if holds is not None:
            return 0.5 * holds  # Sound steps may still lead nowhere.
    if candidate.rating is not None:
        return candidate.rating
    return step_probability(bool(slips_in(problem, candidate)), candidate.gaps)


def _beside_vote(candidate: Candidate, voted: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """The vote's record gives the odds against a model that dissents, and the verifiers move them."""
    assert voted.proposal is not None
    record = voted.proposal.record
    rival = next((c for c in candidates if c.answer not in (None, voted.answer)), None)
    lead = sum(voted.gaps[name] - rival.gaps[name] for name in voted.gaps.keys() & rival.gaps) if rival else 0
    belief = sigmoid(math.log(record.accuracy / (1 - record.accuracy)) + lead)
    counts = f"{record.right} of {record.trials} such votes are right"
    if candidate.origin is not Origin.VOTE:
        reason = f"the nearest examples vote for {voted.reply} instead, and {counts}"
        return replace(candidate, reward=(1 - belief) * (candidate.answer is not None), reason=reason)
    evidence = Evidence.AGREEMENT if candidate.rules and candidate.rules.agreeing else candidate.evidence
    reason = f"the nearest examples vote for it, and {counts}"
    return replace(candidate, reward=belief, reason=reason, evidence=evidence)


def _estimated(candidate: Candidate, gaps: dict[str, float], policy: Policy) -> Candidate:
    rules, weights = candidate.rules, policy.weights if len(gaps) == len(VERIFIERS) else None
    assert rules is not None
    if policy.judge == "reward model":
        reward = (candidate.rating or 0) * rules.completeness
        judge = (
            "nothing: it is too long for the reward model" if candidate.rating is None else "the reward model"
        )
    else:
        reward = probability(rules, gaps, weights or UNCALIBRATED)
        judge = f"{'calibrated' if weights else 'uncalibrated'} verifiers" if gaps else "the rules"
    evidence = Evidence.NONE
    if rules.complaint is None and reward >= policy.accept:
        # An uncalibrated judge may like nearly everything, so alone it is no evidence.
        evidence = Evidence.AGREEMENT if rules.agreeing else Evidence.SELF if weights else Evidence.NONE
    support = f", and {rules.agreeing + 1} candidates agree" if rules.agreeing else ""
    if precedent := candidate.precedent:
        support = f", and it has the method of checked example #{precedent.id}"
    return replace(
        candidate, reward=reward, reason=rules.complaint or f"judged by {judge}{support}", evidence=evidence
    )

"""From verdicts, ratings, the verifiers and the rules to one reward for each candidate."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.doubt import is_agreed, weights_for
from lampwright.agent.events import Scored
from lampwright.agent.solvers.search import Candidate, by_answer
from lampwright.agent.state import Attempt
from lampwright.agent.working import approximates, is_rounding_of, slips_in
from lampwright.memory.records import Evidence
from lampwright.memory.reuse.vote import Vote
from lampwright.rewards.calibration import UNCALIBRATED, probability, sigmoid, step_probability
from lampwright.rewards.rules import Rules, is_legible
from lampwright.rewards.verifiers import VERIFIERS
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_TAKEN_ON_TRUST = {
    Evidence.USER: "you confirmed it",
    Evidence.KEY: "it was learned from this problem's answer key",
    Evidence.SKILL: "it comes from a confirmed skill",
}


def scored(attempt: Attempt, context: Context) -> Attempt:
    """Earlier candidates are scored again, since this round may agree or disagree with them."""
    problem, examiner = attempt.problem, context.examiners[attempt.position]
    voted = next((candidate for candidate in attempt.candidates if candidate.vote), None)

    def score(candidate: Candidate) -> Candidate:
        if candidate.is_partial:
            return replace(candidate, reward=_step_reward(problem, candidate, bool(examiner.checker)))
        if verdict := candidate.verdict:
            evidence = examiner.evidence if verdict.correct else Evidence.NONE
            return replace(candidate, reward=verdict.credit, reason=verdict.reason, evidence=evidence)
        if candidate.evidence in _TAKEN_ON_TRUST:
            return replace(candidate, reward=1.0, reason=_TAKEN_ON_TRUST[candidate.evidence])
        if voted and voted.vote and (candidate is voted or candidate.answer != voted.answer):
            return _beside_vote(candidate, voted, voted.vote, attempt.candidates)
        return _estimated(attempt, candidate, context)

    pending = tuple(map(score, attempt.pending))
    events = [Scored(c.number, c.answer, c.reward, c.reason) for c in pending if not c.is_partial]
    return replace(attempt, earlier=tuple(map(score, attempt.earlier)), pending=pending).logging(*events)


def rules_of(problem: Problem, candidates: Sequence[Candidate]) -> dict[Candidate, Rules]:
    programs = [candidate for candidate in candidates if candidate.code.is_answer]
    # Steps that come close to a program's output have its method, so they count as a vote for it.
    exact = {c: p for c in candidates for p in programs if approximates(problem, c, p)}
    groups, rules = by_answer(problem, [c for c in candidates if c not in exact]), {}
    groups = [[*group, *(c for c in exact if exact[c] in group)] for group in groups]
    votes = sum(member.independent for group in groups for member in group)
    for candidate in candidates:
        own = sum(member.independent for group in groups if candidate in group for member in group)
        slips = slips_in(problem, candidate)
        if candidate in exact and not is_rounding_of(candidate, exact[candidate]):
            slips += (f"the arithmetic that gives {candidate.answer}",)
        # One vote for its answer is the candidate's own, or that of the reply which it was copied from.
        agreeing = max(0, own - 1) + (candidate.precedent is not None)
        rules[candidate] = Rules(
            is_legible(candidate.answer), candidate.finished, slips, agreeing, votes - own
        )
    return rules


def _step_reward(problem: Problem, candidate: Candidate, has_checker: bool) -> float:
    if has_checker and not (candidate.gaps or candidate.rating):
        holds = kind_of(problem).check_steps(problem, candidate.reply)
        if holds is not None:
            return 0.5 * holds  # Sound steps may still lead nowhere.
    if candidate.rating is not None:
        return candidate.rating
    return step_probability(bool(slips_in(problem, candidate)), candidate.gaps)


def _beside_vote(
    candidate: Candidate, voted: Candidate, vote: Vote, candidates: Sequence[Candidate]
) -> Candidate:
    """The vote's record gives the odds against a model that dissents, and the verifiers move them."""
    rival = next((c for c in candidates if c.answer not in (None, voted.answer)), None)
    lead = sum(voted.gaps[name] - rival.gaps[name] for name in voted.gaps.keys() & rival.gaps) if rival else 0
    belief = sigmoid(math.log(vote.accuracy / (1 - vote.accuracy)) + lead)
    record = f"{vote.right} of {vote.trials} such votes are right"
    if candidate is not voted:
        reason = f"the nearest examples vote for {vote.label} instead, and {record}"
        return replace(candidate, reward=(1 - belief) * (candidate.answer is not None), reason=reason)
    evidence = Evidence.AGREEMENT if voted.rules and voted.rules.agreeing else voted.evidence
    return replace(
        voted, reward=belief, reason=f"the nearest examples vote for it, and {record}", evidence=evidence
    )


def _estimated(attempt: Attempt, candidate: Candidate, context: Context) -> Candidate:
    rules, gaps = candidate.rules, {} if is_agreed(attempt, context) else candidate.gaps
    assert rules is not None
    weights = weights_for(attempt, context) if len(gaps) == len(VERIFIERS) else None
    if context.models.reward_model:
        reward = (candidate.rating or 0) * rules.completeness
        judge = (
            "nothing: it is too long for the reward model" if candidate.rating is None else "the reward model"
        )
    else:
        reward = probability(rules, gaps, weights or UNCALIBRATED)
        judge = f"{'calibrated' if weights else 'uncalibrated'} verifiers" if gaps else "the rules"
    evidence = Evidence.NONE
    if rules.complaint is None and reward >= context.settings.search.accept:
        # An uncalibrated judge may like nearly everything, so alone it is no evidence.
        evidence = Evidence.AGREEMENT if rules.agreeing else Evidence.SELF if weights else Evidence.NONE
    support = f", and {rules.agreeing + 1} candidates agree" if rules.agreeing else ""
    if precedent := candidate.precedent:
        support = f", and it has the method of checked example #{precedent.id}"
    return replace(
        candidate, reward=reward, reason=rules.complaint or f"judged by {judge}{support}", evidence=evidence
    )

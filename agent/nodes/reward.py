"""The reward nodes: an exact check if there is one, else a reward model, or four verifiers and the rules."""

from collections.abc import Sequence

from lampwright.agent.backbones.base import Cost
from lampwright.agent.events import Scored, Verified
from lampwright.agent.solvers.search import Candidate, by_answer
from lampwright.agent.wave import Attempt, Wave
from lampwright.memory.records import Evidence
from lampwright.rewards.calibration import UNCALIBRATED, probability, sigmoid, step_probability
from lampwright.rewards.rules import Rules, arithmetic_slips, is_legible
from lampwright.rewards.verifiers import STEP_VERIFIERS, VERIFIERS, under_review
from lampwright.tasks.grading import extract_answer, grade
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_TAKEN_ON_TRUST = {Evidence.USER: "you confirmed it", Evidence.SKILL: "it comes from a confirmed skill"}


def check(wave: Wave) -> None:
    for attempt in wave.active:
        with attempt.isolated():
            for candidate in attempt.pending:
                problem, reply, finished = attempt.problem, candidate.reply, candidate.finished
                if candidate.is_partial:
                    continue
                if attempt.checker:
                    candidate.verdict = grade(
                        problem, reply, None, finished=finished, checker=attempt.checker
                    )
                    candidate.answer, candidate.checked = candidate.verdict.answer, True
                else:
                    candidate.answer = extract_answer(problem, reply, finished=finished)


def for_verifiers(wave: Wave) -> list[tuple[Attempt, Candidate]]:
    tools = wave.tools
    return (
        []
        if tools.settings.reward == "rules" or tools.reward_model or tools.card.only_task
        else _in_doubt(wave)
    )


def verify(verifier: str, wave: Wave) -> None:
    work = [(a, c) for a, c in for_verifiers(wave) if verifier in STEP_VERIFIERS or not c.is_partial]
    texts = [under_review(attempt.problem.question, candidate.reply) for attempt, candidate in work]
    judgements = wave.tools.backbone.judge(texts, VERIFIERS[verifier]) if work else []
    for (attempt, candidate), judgement in zip(work, judgements, strict=True):
        attempt.cost += judgement.cost
        if (gap := judgement.gap) is not None:
            candidate.gaps[verifier] = gap
        if not candidate.is_partial:
            wave.emit(
                attempt, Verified(candidate.number, verifier, gap, None if gap is None else sigmoid(gap))
            )


def rate(wave: Wave) -> None:
    if (model := wave.tools.reward_model) is None or not (work := _in_doubt(wave)):
        return
    ratings = model.score([(attempt.problem.question, candidate.reply) for attempt, candidate in work])
    for (attempt, candidate), steps in zip(work, ratings, strict=True):
        attempt.cost += Cost(model_calls=1, forward_passes=1)
        if steps:
            # A particle gathers its own steps' scores. A whole reply is as good as its worst step.
            is_stepwise = wave.tools.settings.solver in ("particle-filter", "beam")
            candidate.rating = steps[-1] if is_stepwise else min(steps)


def score(wave: Wave) -> None:
    for attempt in wave.active:
        rules = {} if attempt.checker else rules_of(attempt.problem, attempt.candidates)
        # Earlier candidates are scored again, since this round may agree or disagree with them.
        for candidate in attempt.candidates:
            if verdict := candidate.verdict:
                candidate.reward, candidate.reason = float(bool(verdict.correct)), verdict.reason
                candidate.evidence = wave.exact_evidence if verdict.correct else Evidence.NONE
            elif candidate.evidence in _TAKEN_ON_TRUST:
                candidate.reward, candidate.reason = 1.0, _TAKEN_ON_TRUST[candidate.evidence]
            else:
                _estimate(wave, candidate, rules[candidate])
        for candidate in attempt.pending:
            if candidate.is_partial:
                candidate.reward = _step_reward(attempt, candidate)
            else:
                wave.emit(
                    attempt, Scored(candidate.number, candidate.answer, candidate.reward, candidate.reason)
                )


def _in_doubt(wave: Wave) -> list[tuple[Attempt, Candidate]]:
    """This round's candidates that nothing exact has judged."""
    return [
        (attempt, candidate)
        for attempt in wave.active
        for candidate in attempt.pending
        if candidate.verdict is None and candidate.evidence is Evidence.NONE and candidate.reply.strip()
    ]


def _step_reward(attempt: Attempt, candidate: Candidate) -> float:
    if attempt.checker and not (candidate.gaps or candidate.rating):
        holds = kind_of(attempt.problem).check_steps(attempt.problem, candidate.reply)
        if holds is not None:
            return 0.5 * holds  # Sound steps may still lead nowhere.
    if candidate.rating is not None:
        return candidate.rating
    return step_probability(any(arithmetic_slips(candidate.reply)), candidate.gaps)


def rules_of(problem: Problem, candidates: Sequence[Candidate]) -> dict[Candidate, Rules]:
    camps, rules = by_answer(problem, candidates), {}
    votes = sum(member.independent for camp in camps for member in camp)
    for candidate in candidates:
        own = sum(member.independent for camp in camps if candidate in camp for member in camp)
        slips = tuple(arithmetic_slips(candidate.reply))
        # One vote of its own camp is the candidate's, or that of the reply which it was copied from.
        rules[candidate] = Rules(
            is_legible(candidate.answer), candidate.finished, slips, max(0, own - 1), votes - own
        )
    return rules


def _estimate(wave: Wave, candidate: Candidate, rules: Rules) -> None:
    weights = wave.tools.weights if len(candidate.gaps) == len(VERIFIERS) else None
    if wave.tools.reward_model:
        candidate.reward = (candidate.rating or 0) * rules.completeness
        judge = (
            "the reward model"
            if candidate.rating is not None
            else "nothing: it is too long for the reward model"
        )
    else:
        candidate.reward = probability(rules, candidate.gaps, weights or UNCALIBRATED)
        judge = (
            "the rules" if not candidate.gaps else f"{'calibrated' if weights else 'uncalibrated'} verifiers"
        )
    candidate.evidence = Evidence.NONE
    if rules.complaint is None and candidate.reward >= wave.tools.settings.accept:
        # An uncalibrated judge may like nearly everything, so alone it is no evidence.
        candidate.evidence = (
            Evidence.AGREEMENT if rules.agreeing else Evidence.SELF if weights else Evidence.NONE
        )
    agreement = f", and {rules.agreeing + 1} candidates agree" if rules.agreeing else ""
    candidate.reason = rules.complaint or f"judged by {judge}{agreement}"

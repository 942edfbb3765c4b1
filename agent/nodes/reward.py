"""The reward nodes: an exact check where there is one, else four verifier prompts and the rules."""

from lampwright.agent.events import Scored, Verified
from lampwright.agent.solvers.search import Candidate, by_answer
from lampwright.agent.wave import Attempt, Wave
from lampwright.memory.records import Evidence
from lampwright.rewards.calibration import UNCALIBRATED, probability, sigmoid
from lampwright.rewards.rules import Rules, arithmetic_slips, is_legible
from lampwright.rewards.verifiers import VERIFIERS, under_review
from lampwright.tasks.grading import extract_answer, grade

_TAKEN_ON_TRUST = {Evidence.USER: "you confirmed it", Evidence["USER"]: "it comes from a confirmed skill"}


def check(wave: Wave) -> None:
    for attempt in wave.active:
        with attempt.isolated():
            for candidate in attempt.pending:
                problem, reply, finished = attempt.problem, candidate.reply, candidate.finished
                if attempt.checker:
                    candidate.verdict = grade(
                        problem, reply, None, finished=finished, checker=attempt.checker
                    )
                    candidate.answer = candidate.verdict.answer
                else:
                    candidate.answer = extract_answer(problem, reply, finished=finished)


def unverified(wave: Wave) -> list[tuple[Attempt, Candidate]]:
    """The candidates that the verifier prompts are to judge."""
    if wave.tools.settings.reward == "rules":
        return []
    return [
        (attempt, candidate)
        for attempt in wave.active
        for candidate in attempt.pending
        if candidate.verdict is None and candidate.evidence is Evidence.NONE and candidate.reply.strip()
    ]


def verify(verifier: str, wave: Wave) -> None:
    work = unverified(wave)
    texts = [under_review(attempt.problem.question, candidate.reply) for attempt, candidate in work]
    judgements = wave.tools.backbone.judge(texts, VERIFIERS[verifier])
    for (attempt, candidate), judgement in zip(work, judgements, strict=True):
        attempt.cost += judgement.cost
        if (gap := judgement.gap) is not None:
            candidate.gaps[verifier] = gap
        wave.emit(attempt, Verified(candidate.number, verifier, gap, None if gap is None else sigmoid(gap)))


def score(wave: Wave) -> None:
    for attempt in wave.active:
        voters = [candidate for candidate in attempt.candidates if candidate.independent]
        camps = [] if attempt.checker else by_answer(attempt.problem, attempt.candidates)
        # Earlier candidates are scored again, since this round may agree or disagree with them.
        for candidate in attempt.candidates:
            if verdict := candidate.verdict:
                candidate.reward, candidate.reason = float(bool(verdict.correct)), verdict.reason
                candidate.evidence = wave.exact_evidence if verdict.correct else Evidence.NONE
            elif candidate.evidence in _TAKEN_ON_TRUST:
                candidate.reward, candidate.reason = 1.0, _TAKEN_ON_TRUST[candidate.evidence]
            else:
                _self_reward(wave, candidate, _rules(candidate, voters, camps))
        for candidate in attempt.pending:
            wave.emit(attempt, Scored(candidate.number, candidate.answer, candidate.reward, candidate.reason))


def _rules(candidate: Candidate, voters: list[Candidate], camps: list[list[Candidate]]) -> Rules:
    own = next((camp for camp in camps if candidate in camp), [])
    # One voter of its own camp is the candidate itself, or the reply that it was copied from.
    agreeing = max(0, sum(member in voters for member in own) - 1)
    disagreeing = sum(member in voters for camp in camps if camp is not own for member in camp)
    slips = tuple(arithmetic_slips(candidate.reply))
    return Rules(is_legible(candidate.answer), candidate.finished, slips, agreeing, disagreeing)


def _self_reward(wave: Wave, candidate: Candidate, rules: Rules) -> None:
    weights = wave.tools.weights if len(candidate.gaps) == len(VERIFIERS) else None
    candidate.reward = probability(rules, candidate.gaps, weights or UNCALIBRATED)
    candidate.evidence = Evidence.NONE
    if rules.complaint is None and candidate.reward >= wave.tools.settings.accept:
        # An uncalibrated verifier says True to nearly everything, so alone it is no evidence.
        candidate.evidence = (
            Evidence.AGREEMENT if rules.agreeing else Evidence.SELF if weights else Evidence.NONE
        )
    judge = (
        "the rules" if not candidate.gaps else "calibrated verifiers" if weights else "uncalibrated verifiers"
    )
    agreement = f", and {rules.agreeing + 1} candidates agree" if rules.agreeing else ""
    candidate.reason = rules.complaint or f"judged by {judge}{agreement}"

"""Spending where there is doubt: how many more replies a problem gets, and which of them are judged."""

from lampwright.agent.context import Context
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import Candidate, by_answer
from lampwright.agent.state import Attempt
from lampwright.memory.records import Evidence
from lampwright.rewards.calibration import UNCALIBRATED, Weights, probability
from lampwright.tasks.kinds import kind_of


def in_doubt(attempt: Attempt, context: Context) -> list[Candidate]:
    """The candidates that are to be judged now. An earlier one may be among them, once another differs."""
    unjudged = [
        candidate
        for candidate in (*attempt.earlier, *attempt.pending)
        if not (candidate.verdict or candidate.is_judged)
        and candidate.evidence is Evidence.NONE
        and candidate.reply.strip()
    ]
    if not _is_lazy(context):
        return [candidate for candidate in unjudged if candidate in attempt.pending and not candidate.vote]
    if is_agreed(attempt, context) or has_other_route(attempt, context) or stands_alone(attempt, context):
        return []
    if _is_disputed(attempt) and not _is_deadlocked(attempt, context):
        return []
    whole = [c for c in unjudged if c.rules and c.rules.completeness == 1]
    if any(candidate.rules and candidate.rules.disagreeing for candidate in whole):
        return whole if SOLVERS[context.settings.search.solver].uses_rewards != "for evidence" else []
    # With nothing to choose between, a verdict matters only if it is calibrated, and so counts as evidence.
    return [c for c in whole if c.generation] if weights_for(attempt, context) else []


def is_agreed(attempt: Attempt, context: Context) -> bool:
    """Whether agreement ends the search by itself, whatever a verifier has said or would say."""
    return _is_lazy(context) and any(
        rules.agreeing
        and rules.complaint is None
        and probability(rules, {}, UNCALIBRATED) >= context.settings.search.accept
        for rules in (candidate.rules for candidate in attempt.candidates)
        if rules
    )


def stands_alone(attempt: Attempt, context: Context) -> bool:
    """Whether a program that follows a checked example is the answer, with no second opinion.

    That opinion would be steps, which cost far more and do not see what the example teaches.
    """
    is_trusted = attempt.prompt.follows_checked_program and context.settings.memory.trust_memory
    return (
        is_trusted
        and _is_lazy(context)
        and any(candidate.code.is_answer for candidate in attempt.candidates)
        and all(c.rules and not (c.rules.disagreeing or c.rules.complaint) for c in attempt.candidates)
    )


def has_other_route(attempt: Attempt, context: Context) -> bool:
    """Whether the problem has yet to be asked in its other form, and the budget allows that."""
    is_untried = attempt.prompt.other_route and not any(c.took_other_route for c in attempt.candidates)
    return bool(is_untried) and budget_left(attempt, context) > 0


def budget_left(attempt: Attempt, context: Context) -> int:
    search = context.settings.search
    most = search.dispute_budget if search.dispute_budget and _is_disputed(attempt) else search.budget
    return most - attempt.spent


def weights_for(attempt: Attempt, context: Context) -> Weights | None:
    """None if the self-reward is uncalibrated. Weights are fitted to the four usual questions alone."""
    if kind_of(attempt.problem).verifiers is not None:
        return None
    return attempt.refitted or context.settings.reward.calibration or None


def _is_disputed(attempt: Attempt) -> bool:
    """Whether both routes have been tried, and neither a checker nor their agreement has decided."""
    is_at_odds = any(c.rules and (c.rules.disagreeing or c.rules.complaint) for c in attempt.candidates)
    return is_at_odds and any(candidate.took_other_route for candidate in attempt.candidates)


def _is_deadlocked(attempt: Attempt, context: Context) -> bool:
    """Whether votes cannot end a dispute. Until then, another reply is worth more than a verdict."""
    votes = {c: c.rules.agreeing for c in attempt.candidates if c.rules and c.rules.completeness == 1}
    most = max(votes.values(), default=0)
    leaders = [candidate for candidate, count in votes.items() if count == most]
    return budget_left(attempt, context) <= 0 and len(by_answer(attempt.problem, leaders)) > 1


def _is_lazy(context: Context) -> bool:
    """A reward that was asked for by name is always given, and so is one that nothing could reach."""
    reward, search = context.settings.reward, context.settings.search
    is_needed = SOLVERS[search.solver].uses_rewards == "to steer" or search.accept == 1
    return reward.lazy_verifiers and reward.reward == "auto" and not is_needed

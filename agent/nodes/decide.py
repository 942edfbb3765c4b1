"""Scores each attempt's candidates, and sends it where `rewards.decide` says."""

from dataclasses import replace
from typing import Literal

from lampwright.agent.context import Context
from lampwright.agent.events import Scored
from lampwright.agent.nodes import for_each
from lampwright.agent.result import Status
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.state import Attempt, Stage
from lampwright.memory.records import Evidence
from lampwright.memory.reuse.source import Origin
from lampwright.rewards import decide as rule
from lampwright.rewards.candidates import Candidate, best
from lampwright.rewards.scoring import scored


@for_each(Stage.DECIDE)
def decide(attempt: Attempt, context: Context) -> Attempt:
    policy, exact = _policy(attempt, context), context.exact_reward(attempt.position)
    attempt = attempt.revising(scored(attempt.problem, attempt.every, policy, exact))
    step = rule.decide(_progress(attempt), policy)
    if isinstance(step, rule.Verify):
        return replace(
            attempt, unverified=tuple(map(attempt.every.index, step.candidates)), stage=Stage.VERIFY
        )

    whole = [candidate for candidate in attempt.latest if not candidate.is_partial]
    attempt = context.log(attempt, *(Scored(c.number, c.answer, c.reward, c.reason) for c in whole))
    if attempt.solver:
        attempt.solver.observe(attempt.latest, attempt.candidates)
    if isinstance(step, rule.Generate):
        return replace(attempt, allowance=step.budget, stage=Stage.ADAPT)
    return ended(attempt, "settled" if isinstance(step, rule.Accept) else "budget")


def ended(attempt: Attempt, without_evidence: Status) -> Attempt:
    """Ends the search with the solver's choice. The status says what that is believed on."""
    chosen = (attempt.solver.choose if attempt.solver else best)(attempt.candidates)
    status = without_evidence if chosen.evidence is Evidence.NONE else _status_of(chosen)
    return replace(attempt, chosen=chosen, status=status, solver=None, stage=Stage.DONE)


def _status_of(chosen: Candidate) -> Status:
    if chosen.entry:
        return "skill" if chosen.origin is Origin.SKILL else "remembered"
    return "checked" if chosen.evidence.is_exact else "confident"


def _progress(attempt: Attempt) -> rule.Progress:
    solver, candidates = attempt.solver, attempt.candidates
    return rule.Progress(
        attempt.problem,
        attempt.earlier,
        attempt.latest,
        attempt.spent,
        is_settled=solver.is_settled(candidates)
        if solver
        else best(candidates).evidence is not Evidence.NONE,
        is_cross_checked=attempt.cross_check is not None,
        follows_verified_program=attempt.prompt.follows_verified_program,
    )


def _policy(attempt: Attempt, context: Context) -> rule.Policy:
    settings, reward = context.search_settings, context.runtime.settings.reward
    uses_rewards = SOLVERS[settings.solver].uses_rewards
    needs_every_reward = uses_rewards == "to steer" or settings.accept == 1 or settings.is_paper_lamp
    return rule.Policy(
        settings.budget,
        settings.dispute_budget or settings.budget,
        settings.accept,
        judge=_judge(context),
        weights=attempt.weights,
        is_lazy=reward == "auto" and not needs_every_reward,
        chooses_by_reward=uses_rewards != "for evidence",
        trust_memory=context.memory_settings.trust_memory,
    )


def _judge(context: Context) -> Literal["verifiers", "reward model"] | None:
    if context.runtime.models.reward_model:
        return "reward model"
    return (
        "verifiers"
        if context.runtime.settings.reward != "rules" and context.card.follows_instructions
        else None
    )

"""The search's loop: propose within the budget, decide whether to stop, and let the solver adapt."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

from lampwright.agent.backbones.base import Choices
from lampwright.agent.context import Context
from lampwright.agent.doubt import budget_left, has_other_route, stands_alone
from lampwright.agent.events import Proposed
from lampwright.agent.nodes import for_each
from lampwright.agent.nodes.feedback import with_feedback
from lampwright.agent.result import Status
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import Candidate, Search, best
from lampwright.agent.state import Attempt, State, active, updated
from lampwright.memory.records import Evidence, Kind
from lampwright.rewards.generation import Generation
from lampwright.tasks.kinds import kind_of


def propose(state: State, context: Context) -> State:
    attempts = [_started(attempt, context) for attempt in active(state)]
    replies = context.generate(context.models.backbone, [(attempt, attempt.requests) for attempt in attempts])
    return updated(_received(attempt, generations, context) for attempt, generations in replies)


@for_each
def decide(attempt: Attempt, context: Context) -> Attempt:
    candidates = attempt.candidates
    if (search := context.searches.get(attempt.position)) is None:
        stored = best(candidates)
        return attempt if stored.evidence is Evidence.NONE else _ended(attempt, stored, "settled")
    search.observe(_last_asked_for(attempt), candidates)
    if search.is_settled(candidates) or _has_unchecked_vote(candidates) or stands_alone(attempt, context):
        return _ended(attempt, search.choose(candidates), "settled")
    if budget_left(attempt, context) <= 0 and not any(c.is_partial for c in attempt.pending):
        return _ended(attempt, search.choose(candidates), "budget")
    return attempt


@for_each
def adapt(attempt: Attempt, context: Context) -> Attempt:
    if told := with_feedback(attempt, context):
        attempt = told
        del context.searches[attempt.position]  # Its latents and its plans belong to the old prompt.
    attempt = replace(attempt, earlier=tuple(attempt.candidates), pending=())
    if (search := context.searches.get(attempt.position)) is None:
        return attempt
    if (other := attempt.prompt.other_route) and has_other_route(attempt, context):
        return replace(attempt, requests=(other.request(other.messages, context.settings.search.max_tokens),))
    plan = search.adapt(budget_left(attempt, context))
    attempt = replace(attempt, requests=tuple(plan.requests)).charging(plan.cost).logging(*plan.events)
    return attempt if plan.requests else _ended(attempt, search.choose(attempt.candidates), "budget")


def _has_unchecked_vote(candidates: Sequence[Candidate]) -> bool:
    """Another sample of the same prompt is no second opinion, and must not outvote the memory."""
    return any(candidate.vote and not candidate.verdict for candidate in candidates)


def _last_asked_for(attempt: Attempt) -> Sequence[Candidate]:
    """The solver's latest round. The other route is not its doing, and follows its one opening reply."""
    took_other_route = any(candidate.took_other_route for candidate in attempt.pending)
    return attempt.earlier[-1:] if took_other_route else attempt.pending


def _started(attempt: Attempt, context: Context) -> Attempt:
    if attempt.position in context.searches or attempt.pending:  # What is stored gets a round to itself.
        return attempt
    context.searches[attempt.position] = search = _new_search(attempt, context)
    return replace(attempt, requests=tuple(search.first()))


def _new_search(attempt: Attempt, context: Context) -> Search:
    settings, problem, models = context.settings.search, attempt.problem, context.models
    # A problem's randomness depends on nothing but the seed, its text and its place in the stream.
    digest = hashlib.sha256(ascii((settings.seed, attempt.position, problem.question)).encode()).digest()
    temperature = settings.temperature if attempt.is_retry else 0.0
    labels, seed = kind_of(problem).closed_set(problem), int.from_bytes(digest[:6])
    choices = Choices(labels, problem.spec.multi_label) if labels else None
    asked = attempt.prompt.request(attempt.messages, settings.max_tokens)
    greedy = replace(asked, temperature=temperature, seed=seed, choices=choices)
    settings = settings.model_copy(update={"budget": settings.budget - attempt.spent})
    if models.start_search and SOLVERS[settings.solver].needs != "text":
        return models.start_search(problem, greedy, settings)
    return (
        SOLVERS[settings.solver].load().start(problem, greedy, settings, models.backbone, models.reward_model)
    )


def _received(attempt: Attempt, generations: Sequence[Generation], context: Context) -> Attempt:
    requests, other, attempt = attempt.requests, attempt.prompt.other_route, replace(attempt, requests=())
    if generations and not attempt.spent and all(generation.error for generation in generations):
        if (shorter := context.models.backbone.context) < attempt.context:  # A server cut the prompt.
            del context.searches[attempt.position]
            return replace(attempt, context=shorter, needs_recall=True)
        return attempt.failing(str(generations[-1].error))
    for request, generation in zip(requests, generations, strict=True):
        # A server gives no tokens, so a reply that it continued may share all of them with others.
        inherited = math.inf if request.after else len(request.clamps)
        independent = 2 * inherited <= len(generation.tokens)
        attempt = replace(attempt, spent=attempt.spent + (request.after is None)).adding(
            generation.text,
            finished=generation.ending == "end",
            generation=generation,
            independent=independent,
            took_other_route=other is not None and request.messages == other.messages,
        )
        if not (candidate := attempt.pending[-1]).is_partial:
            details = (generation.ending, generation.cost.forward_passes, independent)
            attempt = attempt.logging(Proposed(candidate.number, "model", generation.text, *details))
    return attempt


def _ended(attempt: Attempt, chosen: Candidate, without_evidence: Status) -> Attempt:
    status: Status = "checked" if chosen.evidence.is_exact else "confident"
    if chosen.entry is not None:
        status = "skill" if chosen.entry.kind is Kind.SKILL else "remembered"
    return replace(
        attempt, chosen=chosen, status=without_evidence if chosen.evidence is Evidence.NONE else status
    )

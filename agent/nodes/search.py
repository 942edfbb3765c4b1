"""The graph's loop: propose within the budget, decide whether to stop, and let the solver adapt."""

import hashlib
import math
from dataclasses import replace

from lampwright.agent.backbones.base import Request
from lampwright.agent.events import Proposed
from lampwright.agent.result import Status
from lampwright.agent.solvers.search import Candidate, Search, best
from lampwright.agent.wave import Attempt, Tools, Wave
from lampwright.memory.records import Evidence, Kind


def dispatch(wave: Wave) -> None:
    assert wave.tools.dispatch is not None
    wave.tools.dispatch(wave)


def propose(wave: Wave) -> None:
    for attempt in wave.active:
        if attempt.search is None and not attempt.pending:  # What is stored gets a round to itself first.
            attempt.search = _start(wave.tools, attempt)
            attempt.requests = attempt.search.first()
    work = [(attempt, request) for attempt in wave.active for request in attempt.requests]
    context = wave.tools.backbone.context
    generations = wave.generate(wave.tools.backbone, work)
    written = {
        attempt for (attempt, _), generation in zip(work, generations, strict=True) if not generation.error
    }
    for (attempt, request), generation in zip(work, generations, strict=True):
        attempt.requests = []
        if generation.error and attempt not in written and not attempt.spent:
            if wave.tools.backbone.context < context:  # A server cut the prompt. Recall again, for less room.
                attempt.prompt, attempt.search = (), None
            else:
                attempt.fail(generation.error)
            continue
        attempt.spent += request.after is None
        candidate = attempt.add(
            generation.text,
            finished=generation.ending == "end",
            generation=generation,
            independent=2 * _inherited(request) <= len(generation.tokens),
        )
        if not candidate.is_partial:
            details = (generation.ending, generation.cost.forward_passes, candidate.independent)
            wave.emit(attempt, Proposed(candidate.number, "model", generation.text, *details))


def decide(wave: Wave) -> None:
    for attempt in wave.active:
        search = attempt.search
        if search is None:
            if (stored := best(attempt.candidates)).evidence is not Evidence.NONE:
                attempt.chosen, attempt.status = stored, _status(stored, "settled")
            continue
        search.observe(attempt.pending)
        is_growing = any(candidate.is_partial for candidate in attempt.pending)
        if search.is_settled(attempt.candidates):
            _finish(attempt, search, "settled")
        elif attempt.spent >= wave.tools.settings.budget and not is_growing:
            _finish(attempt, search, "budget")


def adapt(wave: Wave) -> None:
    for attempt in wave.active:
        attempt.pending = []
        if (search := attempt.search) is not None:
            plan = search.adapt(wave.tools.settings.budget - attempt.spent)
            attempt.requests = list(plan.requests)
            attempt.cost += plan.cost
            for event in plan.events:
                wave.emit(attempt, event)
            if not attempt.requests:
                _finish(attempt, search, "budget")


def _inherited(request: Request) -> float:
    """How many tokens a reply may share with others. A server gives none, so a continuation may share any."""
    return math.inf if request.after else len(request.clamps)


def _finish(attempt: Attempt, search: Search, otherwise: Status) -> None:
    attempt.chosen = search.choose(attempt.candidates)
    attempt.status = _status(attempt.chosen, otherwise)


def _status(chosen: Candidate, otherwise: Status) -> Status:
    if chosen.evidence is Evidence.NONE:
        return otherwise
    if chosen.entry is not None:
        return "skill" if chosen.entry.kind is Kind.SKILL else "remembered"
    return "checked" if chosen.evidence.is_exact else "confident"


def _start(tools: Tools, attempt: Attempt) -> Search:
    settings, problem = tools.settings, attempt.problem
    # A problem's randomness depends on nothing but the seed and its place in the stream.
    digest = hashlib.sha256(ascii((settings.seed, attempt.position, problem.question)).encode()).digest()
    greedy = Request(attempt.prompt, settings.max_tokens or 0, seed=int.from_bytes(digest[:6]))
    if attempt.fresh:
        greedy = replace(greedy, temperature=settings.temperature or 1.0)
    return tools.start_search(problem, greedy, settings)

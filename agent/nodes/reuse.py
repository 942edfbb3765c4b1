"""Asks the memory's sources for answers. What they propose is judged before the model is called."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.events import Proposed
from lampwright.agent.nodes import for_each
from lampwright.agent.state import Attempt, Stage
from lampwright.memory.records import Evidence
from lampwright.memory.reuse.source import Origin, Proposal, Query, Source
from lampwright.rewards.candidates import CodeUse
from lampwright.rewards.trust import trusted_evidence


@for_each(Stage.REUSE)
def reuse(attempt: Attempt, context: Context) -> Attempt:
    settings = context.memory_settings
    if context.memory and not (attempt.is_retry or attempt.candidates):
        run = context.runtime.sandbox.output_of if context.runs_code else None
        checker, floor = context.checker(attempt.position), settings.example_floor
        query = Query(attempt.problem, context.memory, floor, run, checker, may_guess=settings.trust_memory)
        for source in settings.mode.sources:
            if not (source.is_fallback and attempt.latest):
                attempt = _with_proposals(attempt, source, query, context)
    return replace(attempt, stage=Stage.CHECK if attempt.latest else Stage.GENERATE)


def _with_proposals(attempt: Attempt, source: Source, query: Query, context: Context) -> Attempt:
    """Takes the source's proposals up to the first that a checker will judge, or that is trusted."""
    for proposal in source.propose(query):
        if proposal.reply is None:
            attempt = replace(
                attempt, failed_skills=(*attempt.failed_skills, *filter(None, [proposal.entry]))
            )
            continue
        attempt = _with_candidate(attempt, proposal, proposal.reply, context)
        trusted = trusted_evidence(proposal, trust_memory=context.memory_settings.trust_memory)
        if query.checker or trusted is not Evidence.NONE:
            break
    return attempt


def _with_candidate(attempt: Attempt, proposal: Proposal, reply: str, context: Context) -> Attempt:
    is_adapted = proposal.program is not None
    attempt = attempt.adding(
        reply,
        proposal=proposal,
        independent=proposal.origin is not Origin.EXAMPLE,  # The model is shown that one, and may copy it.
        code=CodeUse(program=proposal.program, is_answer=is_adapted),
        followed=(proposal.entry,) if is_adapted else (),
    )
    return context.log(attempt, Proposed(attempt.latest[-1].number, proposal.origin.value, reply, "end"))

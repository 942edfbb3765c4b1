"""Asks the memory's sources for answers. What they propose is judged before the model is called."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.events import Proposed
from lampwright.agent.nodes import for_each
from lampwright.agent.state import Attempt, Stage
from lampwright.memory.records import PINNED, Entry, Evidence, Kind
from lampwright.memory.retrieval import nearest
from lampwright.memory.reuse.source import Origin, Proposal, Query, Source
from lampwright.rewards.candidates import CodeUse
from lampwright.rewards.trust import trusted_evidence
from lampwright.tasks.grading import extract_answer

_OLDER_THAN_A_NOTE = (
    "What was learned before a note that applies does not answer alone, until `learn` or feedback "
    "confirms it again."
)


@for_each(Stage.REUSE)
def reuse(attempt: Attempt, context: Context) -> Attempt:
    settings, sheet = context.memory_settings, context.sheets.get(attempt.position)
    if sheet and not (attempt.is_retry or attempt.candidates):
        run = context.runtime.sandbox.output_of if context.runs_code else None
        checker, floor = context.checker(attempt.position), settings.example_floor
        query = Query(attempt.problem, sheet, floor, run, checker, may_guess=settings.trust_memory)
        for source in settings.mode.sources:
            if not (source.is_fallback and attempt.latest):
                attempt = _with_proposals(attempt, source, query, context)
    return replace(attempt, stage=Stage.CHECK if attempt.latest else Stage.GENERATE)


def _with_proposals(attempt: Attempt, source: Source, query: Query, context: Context) -> Attempt:
    """Takes the source's proposals up to the first that a checker will judge, or that is trusted."""
    for proposal in source.propose(query):
        answer = extract_answer(attempt.problem, proposal.reply) if proposal.reply else None
        if (
            proposal.reply is None
            or attempt.is_rejected(answer)
            or _is_outdated(proposal, attempt, query, context)
        ):
            if proposal.entry and proposal.origin is Origin.SKILL:
                attempt = replace(attempt, unused_skills=(*attempt.unused_skills, (proposal.entry, answer)))
            continue
        attempt = _with_candidate(attempt, proposal, proposal.reply, context)
        trusted = trusted_evidence(proposal, trust_memory=context.memory_settings.trust_memory)
        if query.checker or trusted is not Evidence.NONE:
            break
    return attempt


def _is_outdated(proposal: Proposal, attempt: Attempt, query: Query, context: Context) -> bool:
    """Whether it predates the task's definition, or a note that applies. A checker can still vouch for it."""
    entry, sheet = proposal.entry, query.sheet
    if query.checker:
        return False
    notes = _notes_over(proposal, attempt, query, context)
    if sheet.is_current(entry, notes) if entry else not notes:
        return False
    if entry and sheet.is_confirmed(entry):
        context.runtime.notify(_OLDER_THAN_A_NOTE)
    return True


def _notes_over(proposal: Proposal, attempt: Attempt, query: Query, context: Context) -> list[Entry]:
    """The notes that apply. The user's own answer gives way only to a pinned one about the same matter."""
    notes = [entry for entry in attempt.prompt.recall.entries if entry.kind is Kind.NOTE]
    if not (
        notes
        and proposal.origin is Origin.EXAMPLE
        and proposal.entry
        and proposal.entry.evidence is Evidence.USER
    ):
        return notes
    near = nearest(query.sheet, query.problem, [Kind.NOTE], context.memory_settings.recall_floor)
    return [note for note in near if PINNED in note.data]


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

"""Before any decoding: build each prompt from the memory, and try what is stored for this very problem."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lampwright.agent.backbones.base import overflow
from lampwright.agent.context import Context
from lampwright.agent.events import Proposed, Recalled
from lampwright.agent.nodes import for_each, isolated
from lampwright.agent.nodes.code import answered_by
from lampwright.agent.nodes.learn import consult, curator_fits
from lampwright.agent.refitting import refitted
from lampwright.agent.routes import prompt_for
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, Prompt, State, awaiting_recall, updated
from lampwright.memory.edits import Edit, preview
from lampwright.memory.learning import answer_of, is_confirmed
from lampwright.memory.recall import Recall, RecallLimits, most_that_fit, with_pinned
from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.reuse.templates import bind_skill, could_be_luck
from lampwright.memory.store import Memory
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.kinds import kind_of


def recall(state: State, context: Context) -> State:
    if context.memory and len(waiting := awaiting_recall(state)) > 1 and context.memory.count():
        # The embedder keeps these, and is far quicker with a batch than with one text after another.
        context.memory.embedder.embed([attempt.problem.own_text for attempt in waiting], as_queries=True)
    attempts = [isolated(_look_up, attempt, context) for attempt in awaiting_recall(state)]
    ready = [attempt for attempt in attempts if attempt.status is None]
    memory, mode, fits = context.memory, context.settings.memory.mode, partial(curator_fits, context)
    briefings = [(a, mode.brief_before(memory, a.problem, fits) if memory else None) for a in ready]
    prompted = [_prompted(attempt, edits or (), context) for attempt, edits in consult(briefings, context)]
    weights = refitted(context)
    return updated([*attempts, *(replace(attempt, refitted=weights) for attempt in prompted)])


@for_each
def reuse(attempt: Attempt, context: Context) -> Attempt:
    """A stored example of the same problem, skills of its shape, an analogy or a vote are tried first."""
    if context.memory is None or attempt.is_retry or attempt.candidates:
        return attempt
    problem, checker = attempt.problem, context.checker_of(attempt)
    trusted = (Evidence.USER, Evidence.KEY) if context.settings.memory.trust_memory else (Evidence.USER,)
    for entry in context.settings.memory.mode.reuse(context.memory, problem):
        if entry.kind is not Kind.SKILL:
            evidence = entry.evidence if entry.evidence in trusted else Evidence.NONE
            attempt = _offering(attempt, entry, entry.reply, evidence)
        elif context.runs_code:
            program = bind_skill(entry, problem.own_text)
            output = program and context.output_of(program)
            if not (program and output) or (answer := answer_of(problem, output, checker)) is None:
                attempt = replace(attempt, failed_skills=(*attempt.failed_skills, entry))
                continue
            stated = kind_of(problem).present(answer)
            reply = f"```python\n{program.strip()}\n```\nThis program gives {stated}"
            is_trusted = not checker and is_confirmed(entry)
            attempt = _offering(attempt, entry, reply, Evidence.SKILL if is_trusted else Evidence.NONE)
            if checker or is_trusted:
                break
    if attempt.pending:
        return attempt
    return _by_analogy(attempt, context) or _with_vote(attempt, context.memory, context)


def _by_analogy(attempt: Attempt, context: Context) -> Attempt | None:
    """The attempt with a like problem's program, if that passes the checker once it has the new givens."""
    problem, settings = attempt.problem, context.settings.memory
    checker = context.checker_of(attempt)
    if not (context.memory and checker and context.runs_code and settings.trust_memory):
        return None
    guesses = settings.mode.analogues(context.memory, problem, settings.example_floor)
    for count, (example, program) in enumerate(guesses, 1):
        found = answered_by(Candidate(0, ""), problem, program, context.output_of(program) or "")
        verdict = found and checker(problem, found.reply)
        if found and verdict and verdict.correct and not could_be_luck(verdict.answer or "", count):
            attempt = attempt.adding(found.reply, entry=example, code=found.code, followed=(example,))
            return attempt.logging(Proposed(attempt.pending[-1].number, "analogy", found.reply, "end"))
    return None


def _with_vote(attempt: Attempt, memory: Memory, context: Context) -> Attempt:
    settings = context.settings.memory
    if (vote := settings.mode.vote(memory, attempt.problem, settings.example_floor)) is None:
        return attempt
    reply = vote.label
    evidence = Evidence.AGREEMENT if vote.is_trusted and settings.trust_memory else Evidence.NONE
    attempt = attempt.adding(reply, entry=vote.example, vote=vote, evidence=evidence)
    return attempt.logging(Proposed(attempt.pending[-1].number, "vote", reply, "end"))


def _offering(attempt: Attempt, entry: Entry, reply: str, evidence: Evidence) -> Attempt:
    attempt = attempt.adding(reply, entry=entry, evidence=evidence, independent=entry.kind is Kind.SKILL)
    return attempt.logging(Proposed(attempt.pending[-1].number, entry.kind.value, reply, "end"))


def _look_up(attempt: Attempt, context: Context) -> Attempt:
    memory, settings, longest = context.memory, context.settings.memory, context.settings.search.max_tokens
    if refusal := context.examiners[attempt.position].refusal:
        raise ProblemError(refusal)
    pinned = memory.pinned() if memory and context.card.follows_instructions else []

    def length(some: Recall) -> int:
        return _length(attempt, with_pinned(some, pinned), context)

    if error := overflow(bare := length(Recall()), longest, attempt.context):
        raise ProblemError(f"{error} That includes the pinned notes." if pinned else error)
    recalled, room = Recall(), attempt.context - longest
    if memory is not None and context.card.follows_instructions:
        limits = RecallLimits(
            fits=lambda some: length(some) <= room,
            is_brief=lambda some: length(some) <= min(room, bare + settings.recall_tokens),
            lesson_floor=settings.recall_floor,
            example_floor=settings.example_floor,
        )
        recalled = with_pinned(settings.mode.recall(memory, attempt.problem, limits), pinned)
        for note in recalled.notes:
            context.notify(note)
    texts = {attempt.problem.question, attempt.problem.own_text}
    met_before = memory is not None and any(map(memory.has_met, texts))
    return replace(attempt, prompt=Prompt(recall=recalled, met_before=met_before))


def _prompted(attempt: Attempt, edits: Sequence[Edit], context: Context) -> Attempt:
    recalled, room = attempt.prompt.recall, attempt.context - context.settings.search.max_tokens
    if edits:
        revised = preview(recalled.entries, edits)
        sheet = most_that_fit(revised, lambda some: _length(attempt, Recall(some), context) <= room)
        recalled = replace(recalled, sheet=sheet)
    prompt = prompt_for(attempt, recalled, context)
    prompt = replace(prompt, edits=edits, met_before=attempt.prompt.met_before)
    event = Recalled(recalled.entries, len(recalled.episodes), prompt.messages)
    return replace(attempt, prompt=prompt, needs_recall=False).logging(event)


def _length(attempt: Attempt, recalled: Recall, context: Context) -> int:
    prompt = prompt_for(attempt, recalled, context)
    return max(context.models.backbone.count_tokens(p.messages) for p in (prompt, prompt.other_route) if p)

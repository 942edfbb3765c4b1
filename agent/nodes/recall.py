"""Before any decoding: build each prompt from the memory, and try what is stored for this very problem."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lampwright.agent.backbones.base import Conversation, overflow
from lampwright.agent.context import Context
from lampwright.agent.events import Proposed, Recalled
from lampwright.agent.nodes import for_each, isolated
from lampwright.agent.nodes.learn import consult, curator_fits
from lampwright.agent.prompts import solving_prompt
from lampwright.agent.state import Attempt, Prompt, State, awaiting_recall, updated
from lampwright.memory.edits import Edit, preview
from lampwright.memory.learning import answer_of, is_confirmed
from lampwright.memory.recall import Recall, RecallLimits, most_that_fit
from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.skills import bind_skill
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.kinds import kind_of


def recall(state: State, context: Context) -> State:
    attempts = [isolated(_look_up, attempt, context) for attempt in awaiting_recall(state)]
    ready = [attempt for attempt in attempts if attempt.status is None]
    memory, mode, fits = context.memory, context.settings.memory.mode, partial(curator_fits, context)
    briefings = [(a, mode.brief_before(memory, a.problem, fits) if memory else None) for a in ready]
    prompted = [_prompted(attempt, edits or (), context) for attempt, edits in consult(briefings, context)]
    return updated([*attempts, *prompted])


@for_each
def reuse(attempt: Attempt, context: Context) -> Attempt:
    """A stored example of the same problem, and the skills of its shape, become the first candidates."""
    if context.memory is None or attempt.is_retry or attempt.candidates:
        return attempt
    problem, checker = attempt.problem, context.examiners[attempt.position].checker
    for entry in context.settings.memory.mode.reuse(context.memory, problem):
        if entry.kind is not Kind.SKILL:
            evidence = Evidence.USER if entry.evidence is Evidence.USER else Evidence.NONE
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
    return attempt


def _offering(attempt: Attempt, entry: Entry, reply: str, evidence: Evidence) -> Attempt:
    attempt = attempt.adding(reply, entry=entry, evidence=evidence, independent=entry.kind is Kind.SKILL)
    return attempt.logging(Proposed(attempt.pending[-1].number, entry.kind.value, reply, "end"))


def _look_up(attempt: Attempt, context: Context) -> Attempt:
    memory, settings, longest = context.memory, context.settings.memory, context.settings.search.max_tokens
    if refusal := context.examiners[attempt.position].refusal:
        raise ProblemError(refusal)
    bare = _length(attempt, Recall(), context)
    if error := overflow(bare, longest, attempt.context):
        raise ProblemError(error)
    recalled, room = Recall(), attempt.context - longest
    if memory is not None and context.card.follows_instructions:
        limits = RecallLimits(
            fits=lambda some: _length(attempt, some, context) <= room,
            is_brief=lambda some: _length(attempt, some, context) <= min(room, bare + settings.recall_tokens),
            lesson_floor=settings.recall_floor,
            example_floor=settings.example_floor,
        )
        recalled = settings.mode.recall(memory, attempt.problem, limits)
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
    prompt = Prompt(_messages(attempt, recalled, context), recalled, edits, attempt.prompt.met_before)
    event = Recalled(recalled.entries, len(recalled.episodes), prompt.messages)
    return replace(attempt, prompt=prompt, needs_recall=False).logging(event)


def _length(attempt: Attempt, recalled: Recall, context: Context) -> int:
    return context.models.backbone.count_tokens(_messages(attempt, recalled, context))


def _messages(attempt: Attempt, recalled: Recall, context: Context) -> Conversation:
    if not context.card.follows_instructions:
        return context.card.own_prompt(attempt.problem)
    search = context.settings.search
    invites_code = search.invite_code and context.runs_code
    return solving_prompt(attempt.problem, recalled, steps=search.prompt == "steps", code=invites_code)

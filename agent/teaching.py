"""The user's word on an answer, which replaces whatever that answer taught by itself."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.events import Listener
from lampwright.agent.examiner import Examiner
from lampwright.agent.graph import repair_graph, run_graph
from lampwright.agent.nodes.learn import outcome_of_repair
from lampwright.agent.nodes.record import Recorded
from lampwright.agent.settings import Settings
from lampwright.agent.state import updated
from lampwright.memory.edits import Edit
from lampwright.memory.learning import example, lesson_of
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Draft, Entry, Evidence, Kind
from lampwright.memory.scope import has_scope_of
from lampwright.memory.store import Memory
from lampwright.tasks.errors import InputError
from lampwright.tasks.grading import extract_answer, same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Item

_QUOTED = 300


def teach(
    context: Context,
    last: Recorded,
    *,
    right: bool,
    answer: str | None = None,
    listener: Listener | None = None,
) -> tuple[Recorded, list[int]]:
    """Returns the record with what is now learned from it, and the ids of the entries withdrawn.

    `answer` is the true one, if the given one was not `right`.
    """
    memory, settings = context.memory, context.settings.memory
    if memory is None or not settings.learns:
        raise InputError("Nothing can be taught while the memory is off or frozen.")
    if last.lesson is None:
        raise InputError("The last problem has no answer to judge.")
    before = last.lesson.outcome
    if right and before.answer is None:
        raise InputError("The reply has no final answer to confirm. Give it with /answer.")
    outcome = replace(before, success=right, evidence=Evidence.USER)
    lesson = lesson_of(outcome, settings.mode.learn(outcome, context.output_of, last.checker))
    if right and before.success is not False:  # What the curator made of a right answer still holds.
        lesson.edits += [
            edit for edit in last.lesson.edits if edit.draft is None or edit.draft.kind.is_lesson
        ]
    corrections = [] if right else _worked(context, last, answer, listener) or _corrections(outcome, answer)
    with memory.transaction():
        taught = _about(memory, outcome)
        if last.change is not None and not _is_undone(memory, last.change):
            memory.undo(last.change)
        if not right:
            lesson.episode = None
            lesson.edits += [*_withdrawals(memory, outcome), *corrections]
        with memory.change(f"your verdict on problem {outcome.problem.id}") as change:
            learned, _ = lesson.write(memory, change)
        remaining = {entry.text for entry in [*_about(memory, outcome), *learned]}
    withdrawn = {entry.id for entry in [*taught, *last.learned] if entry.text not in remaining}
    return replace(last, learned=learned, change=change.id), sorted(withdrawn)


def _is_undone(memory: Memory, change_id: int) -> bool:
    return next((change.undone_by is not None for change in memory.history() if change.id == change_id), True)


def _about(memory: Memory, outcome: Outcome) -> list[Entry]:
    kinds = (Kind.EXAMPLE, Kind.STRATEGY, Kind.PITFALL)
    cued = [entry for kind in kinds for entry in memory.with_cue(kind, outcome.problem.own_text)]
    return [entry for entry in cued if entry.kind.is_lesson or has_scope_of(entry, outcome.problem)]


def _withdrawals(memory: Memory, outcome: Outcome) -> list[Edit]:
    """What the same wrong answer taught on earlier occasions."""

    def is_as_wrong(reply: str) -> bool:
        answer = extract_answer(outcome.problem, reply)
        return reply == outcome.reply.strip() or bool(
            answer and outcome.answer and same_answer(outcome.problem, answer, outcome.answer)
        )

    entries = _about(memory, outcome)
    examples = [entry for entry in entries if entry.kind is Kind.EXAMPLE and is_as_wrong(entry.reply)]
    strategies = [entry for entry in entries if examples and entry.kind is Kind.STRATEGY]
    return [Edit(None, (entry.id,)) for entry in (*examples, *strategies)]


def _worked(context: Context, last: Recorded, answer: str | None, listener: Listener | None) -> list[Edit]:
    """What is learned from working that reaches the user's answer, if the repair finds any."""
    attempt, mode = last.attempt, context.settings.memory.mode
    may_repair = context.settings.memory.repair and mode.keeps_examples
    if answer is None or not (may_repair and kind_of(attempt.problem).has_arithmetic):
        return []
    examiner = Examiner(Item(attempt.problem, answer), Settings(), None)
    context = replace(context, examiners={attempt.position: examiner}, is_watched=listener is not None)
    state = updated([replace(attempt, repaired=None)])
    state = run_graph(repair_graph(), state, context, listener or (lambda *_: None), tracing=False)
    if (repaired := state["attempts"][attempt.position].repaired) is None:
        return []
    return mode.learn(outcome_of_repair(attempt.problem, repaired, Evidence.USER), context.output_of, None)


def _corrections(outcome: Outcome, answer: str | None) -> list[Edit]:
    problem = outcome.problem
    if answer is not None:
        kind = kind_of(problem)
        stated = f"The answer is {kind.present(answer)}." if kind.has_arithmetic else kind.present(answer)
        draft = example(problem, stated, Evidence.USER)
        if draft is None:
            raise InputError("This problem is too long to be stored with its answer.")
        # A label needs no working, so it is as good an example as the model's own.
        return [
            Edit(draft if kind.closed_set(problem) else replace(draft, data={**draft.data, "worked": False}))
        ]
    if outcome.answer is None:
        return []
    text = f"{outcome.answer[:_QUOTED]} is a wrong answer to: {problem.own_text[:_QUOTED]}"
    return [Edit(Draft(kind=Kind.PITFALL, text=text, cue=problem.own_text, evidence=Evidence.USER))]

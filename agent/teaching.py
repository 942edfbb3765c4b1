"""Feedback: the user's word on an answer, at any later time. It overrules what that answer taught."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lampwright.agent.events import Listener
from lampwright.agent.settings import Settings
from lampwright.memory.answers import Answer, Given
from lampwright.memory.edits import Edit
from lampwright.memory.learning import Lesson, example, lesson_of
from lampwright.memory.notes import comment_on
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Draft, Entry, Evidence, Kind, Observation
from lampwright.memory.scope import has_scope_of, scope_of
from lampwright.memory.store import Change, Memory, UndoConflict
from lampwright.memory.store.schema import Action
from lampwright.tasks.errors import InputError
from lampwright.tasks.grading import checker_for, extract_answer, same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.sandbox import Sandbox

if TYPE_CHECKING:
    from lampwright.agent.context import Context

_QUOTED = 300


@dataclass(frozen=True)
class Feedback:
    """What came of a piece of feedback."""

    uid: str
    learned: list[int]
    withdrawn: list[int]
    """These two are the ids of entries."""
    change: int | None
    """Undoing this change takes the feedback back. None if it changed nothing."""
    repeated: bool = False
    """Whether the same feedback had been given already, so that nothing was done."""


@dataclass(frozen=True)
class Teacher:
    memory: Memory
    settings: Settings
    context_for: Callable[[Answer], "Context | None"] = lambda _: None
    """The loaded models, if there are any. They are asked for only when an answer needs working."""

    def feedback(
        self,
        uid: str,
        right: bool | None = None,
        answer: object = None,
        comment: str | None = None,
        listener: Listener | None = None,
    ) -> Feedback:
        self.settings.refuse_unless_learning()
        answered = Answer.load(self.memory, uid)
        given = self._checked(answered, right, answer, comment)
        # The model and the sandbox do their part before the memory is locked.
        lesson = None if self._earlier(answered, given) else self._lesson(answered, given, listener)
        with self.memory.transaction():
            answered = Answer.load(self.memory, uid)
            if (earlier := self._earlier(answered, given)) or lesson is None:
                return Feedback(uid, [], [], earlier[1] if earlier else None, repeated=True)
            return self._write(uid, answered, given, lesson)

    def _checked(self, answered: Answer, right: object, answer: object, comment: object) -> Given:
        problem, comment = answered.problem, str(comment or "").strip()
        if right not in (None, True, False):
            raise InputError(f"`right` is true or false, not {right!r:.80}.")
        if answer is None:
            if right is None and not comment:
                raise InputError("Feedback needs a verdict, the right answer or a comment.")
            if right and answered.answer is None:
                raise InputError("The reply has no final answer to confirm. Give the right answer instead.")
            return Given(right=None if right is None else bool(right), comment=comment)
        kind, text = kind_of(problem), _as_text(answer)
        checker = self.settings.checker or checker_for(problem)
        if not text or extract_answer(problem, kind.present(text)) is None:
            raise InputError(f"{text[:80]!r} cannot be the answer to this {problem.task} problem.")
        if checker and not (verdict := checker(problem, kind.present(text))).correct:
            raise InputError(f"The checker rejects that answer. {verdict.reason}")
        is_same = answered.answer is not None and same_answer(problem, answered.answer, text)
        if right is not None and right != is_same:
            raise InputError(
                f"The result's answer is {answered.answer}, so that verdict contradicts that answer."
            )
        return Given(right=is_same, answer=None if is_same else text, comment=comment)

    def _in_force(self, answered: Answer) -> list[tuple[Given, int | None]]:
        return [
            (g, change) for g, change in answered.feedback if change is None or self.memory.stands(change)
        ]

    def _earlier(self, answered: Answer, given: Given) -> tuple[Given, int | None] | None:
        return next((each for each in self._in_force(answered) if each[0] == given), None)

    def _lesson(self, answered: Answer, given: Given, listener: Listener | None) -> Lesson:
        outcome = answered.outcome(self.memory, right=bool(given.right))
        if given.right is None:
            return Lesson(outcome, [])
        own_skills = [(e, answered.answer) for e in self._taught_by(answered) if e.kind is Kind.SKILL]
        outcome = replace(outcome, skill_answers=(*outcome.skill_answers, *own_skills))
        run, checker = Sandbox(self.settings.allow_unconfined).output_of, self.settings.checker
        edits = self.settings.mode.learn(outcome, run, checker or checker_for(outcome.problem))
        if not given.right:
            edits += self._worked(answered, given, listener) or _corrections(outcome, given.answer)
        lesson = replace(lesson_of(outcome, edits), episode=None, observations=_observations(answered, given))
        if answered.evidence.is_exact and answered.success is given.right:  # It has had this credit.
            lesson.credits = []
        return lesson

    def _worked(self, answered: Answer, given: Given, listener: Listener | None) -> list[Edit]:
        """What is learned from working that reaches the user's answer, if the repair finds any."""
        may_repair = self.settings.repair and self.settings.mode.keeps_examples
        if given.answer is None or not (may_repair and kind_of(answered.problem).has_arithmetic):
            return []
        if (context := self.context_for(answered)) is None:
            return []
        from lampwright.agent.correcting import working_for  # This loads LangGraph.

        outcome = working_for(answered, given, context, listener)
        return self.settings.mode.learn(outcome, context.output_of, None) if outcome else []

    def _write(self, uid: str, answered: Answer, given: Given, lesson: Lesson) -> Feedback:
        memory, in_force, comments = self.memory, self._in_force(answered), [given.comment]
        before = {entry.id for entry in self._about(lesson.outcome)} | {
            e.id for e in self._taught_by(answered)
        }
        for earlier, change_id in list(in_force):
            if given.right is not None and earlier.right is not None:  # The later verdict replaces it.
                in_force.remove((earlier, change_id))
                comments.append(earlier.comment)
                with suppress(UndoConflict):  # What it taught is then withdrawn below, like any other.
                    if change_id:
                        memory.undo(change_id)
        notes = [Edit(comment_on(answered.problem, comment)) for comment in comments if comment]
        with memory.change(f"feedback on result {uid}") as change:
            if given.right is False:
                self._withdraw(answered, lesson.outcome, change)
            lesson = replace(lesson, edits=[*lesson.edits, *notes])
            lesson.write(memory, change)
        learned = (memory.duplicate_of(edit.draft) for edit in lesson.edits if edit.draft)
        change_id = change.id if memory.stands(change.id) else None
        answered.feedback = [*in_force, (given, change_id)]
        answered.save(memory, uid)
        withdrawn = sorted(id_ for id_ in before if self.memory.find(id_) is None)
        return Feedback(uid, [entry.id for entry in learned if entry], withdrawn, change_id)

    def _withdraw(self, answered: Answer, outcome: Outcome, change: Change) -> None:
        """What this wrong answer taught, and what the same one taught on earlier occasions."""

        def is_as_wrong(reply: str) -> bool:
            answer = extract_answer(outcome.problem, reply)
            is_same = answer and outcome.answer and same_answer(outcome.problem, answer, outcome.answer)
            return reply == outcome.reply.strip() or bool(is_same)

        about = self._about(outcome)
        examples = [entry for entry in about if entry.kind is Kind.EXAMPLE and is_as_wrong(entry.reply)]
        strategies = [entry for entry in about if examples and entry.kind is Kind.STRATEGY]
        # Working that a repair found under the key is not this answer's.
        taught = [e for e in self._taught_by(answered) if answered.success and e.kind is not Kind.PITFALL]
        taught += [e for e in self._taught_by(answered) if answered.success is None and e.kind.is_lesson]
        for id_ in dict.fromkeys(entry.id for entry in (*examples, *strategies, *taught)):
            change.retire(id_)
        for id_ in self._added(answered, Action.ADD_EPISODE):
            change.drop_episode(id_)

    def _about(self, outcome: Outcome) -> list[Entry]:
        kinds = (Kind.EXAMPLE, Kind.STRATEGY, Kind.PITFALL)
        cued = [entry for kind in kinds for entry in self.memory.with_cue(kind, outcome.problem.own_text)]
        return [entry for entry in cued if entry.kind.is_lesson or has_scope_of(entry, outcome.problem)]

    def _taught_by(self, answered: Answer) -> list[Entry]:
        return list(filter(None, map(self.memory.find, self._added(answered, Action.ADD))))

    def _added(self, answered: Answer, action: Action) -> list[int]:
        if answered.change is None or not self.memory.stands(answered.change):
            return []
        revisions = self.memory.revisions(change_id=answered.change)
        return [each.entry_id or each.episode_id or 0 for each in revisions if each.action is action]


def _as_text(answer: object) -> str:

    return (json.dumps(answer, default=str) if isinstance(answer, dict | list) else str(answer)).strip()


def _observations(answered: Answer, given: Given) -> list[Observation]:
    """Without the true answer, a wrong one says nothing of the candidates that differed from it."""
    truth, seen = answered.answer if given.right else given.answer, []
    for reply in answered.judged:
        if same_answer(answered.problem, reply.answer, truth or answered.answer or "") or truth:
            is_right = bool(truth and same_answer(answered.problem, reply.answer, truth))
            seen.append(Observation(answered.model, reply.features, is_right))
    return seen


def _corrections(outcome: Outcome, answer: str | None) -> list[Edit]:
    problem, kind = outcome.problem, kind_of(outcome.problem)
    if answer is not None:
        stated = f"The answer is {kind.present(answer)}." if kind.has_arithmetic else kind.present(answer)
        if (draft := example(problem, stated, Evidence.USER)) is None:
            raise InputError("This problem is too long to be stored with its answer.")
        # An answer that needs no working is as good an example as the model's own.
        return [Edit(replace(draft, data={**draft.data, "worked": False}) if kind.needs_working else draft)]
    if outcome.answer is None:
        return []
    text = f"{outcome.answer[:_QUOTED]} is a wrong answer to: {problem.own_text[:_QUOTED]}"
    cue, scope = problem.own_text, scope_of(problem) if problem.history else {}
    return [Edit(Draft(kind=Kind.PITFALL, text=text, cue=cue, evidence=Evidence.USER, data=scope))]

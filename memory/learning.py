"""The one way from a verdict to the memory. A run, `learn` and feedback all take it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from lampwright.memory.edits import Edit, apply_edits
from lampwright.memory.examples import example, examples_of
from lampwright.memory.modes import Mode
from lampwright.memory.outcome import Outcome, Supervision
from lampwright.memory.records import Draft, Entry, Evidence, Kind, Observation
from lampwright.memory.reuse.skills import with_confirmation
from lampwright.memory.reuse.source import RunProgram
from lampwright.memory.scope import scope_of
from lampwright.memory.store import Change, Memory
from lampwright.tasks.errors import InputError
from lampwright.tasks.grading import extract_answer, same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_QUOTED = 300


@dataclass(frozen=True)
class MemoryUpdate:
    """What one outcome changes. It is worked out first, so that no model or program runs under the lock."""

    problem: Problem
    edits: tuple[Edit, ...] = ()
    wrong_replies: tuple[str, ...] = ()
    """Stored examples of the problem that have one of these replies' answers are withdrawn."""
    credits: tuple[tuple[int, bool], ...] = ()
    """The ids of entries, each with whether it helped or harmed."""
    confirmed_skills: tuple[int, ...] = ()
    observations: tuple[Observation, ...] = ()

    def adding(self, edits: Iterable[Edit]) -> Self:
        return replace(self, edits=(*self.edits, *edits))

    def apply(self, memory: Memory, change: Change) -> tuple[list[Entry], list[int]]:
        """Returns the entries written and the ids retired."""
        for id_, helped in self.credits:
            change.credit(id_, helped)
        for skill in filter(None, map(memory.find, self.confirmed_skills)):
            if confirmed := with_confirmation(skill, self.problem):
                change.revise(skill.id, confirmed)
        change.observe(self.observations)
        withdrawals = [Edit(None, (entry.id,)) for entry in self._contradicted(memory)]
        return apply_edits(change, [*withdrawals, *self.edits])

    def _contradicted(self, memory: Memory) -> list[Entry]:
        """The wrong examples, and the strategies that were drawn from the same problem."""
        problem = self.problem
        stored = examples_of(memory, problem) if self.wrong_replies else []
        wrong = [e for e in stored if any(_say_the_same(problem, e.reply, r) for r in self.wrong_replies)]
        return wrong and [*wrong, *memory.with_cue(Kind.STRATEGY, problem.own_text)]


def learn(
    outcome: Outcome, supervision: Supervision, memory: Memory, mode: Mode, run: RunProgram
) -> MemoryUpdate:
    """Works out what the outcome teaches without a curator. Nothing is written."""
    problem = outcome.problem
    edits = mode.learn(supervision.correction or outcome, run, supervision.checker)
    if not edits and outcome.success is False and outcome.evidence is Evidence.USER:
        edits = _bare_correction(outcome, supervision.answer)
    update = MemoryUpdate(problem, tuple(edits))
    if outcome.success is None or not outcome.evidence.is_exact:
        return update

    stored = [entry.reply for entry in examples_of(memory, problem)]
    wrong = [reply for reply in stored if supervision.is_right(reply) is False]
    if not outcome.success and outcome.reply.strip():
        wrong.append(outcome.reply)
    skills = _judged_skills(outcome)
    return replace(
        update,
        wrong_replies=tuple(wrong),
        credits=(*((entry.id, outcome.success) for entry in outcome.used), *skills),
        confirmed_skills=tuple(id_ for id_, is_right in skills if is_right),
        observations=_observations(outcome, supervision),
    )


def _judged_skills(outcome: Outcome) -> list[tuple[int, bool]]:
    """Each skill that was run, with whether it was right. One that may have been is left out."""
    agreement = [(skill.id, outcome.has_answer(answer)) for skill, answer in outcome.skill_answers]
    if outcome.success:
        return agreement
    return [(id_, False) for id_, agrees in agreement if agrees]


def _observations(outcome: Outcome, supervision: Supervision) -> tuple[Observation, ...]:
    """The verifiers' scores of each reply, beside the truth, for refitting the self-reward."""
    present = kind_of(outcome.problem).present
    graded = ((reply, supervision.is_right(present(reply.answer))) for reply in outcome.judged)
    return tuple(
        Observation(outcome.model, reply.features, is_right)
        for reply, is_right in graded
        if is_right is not None
    )


def _bare_correction(outcome: Outcome, answer: str | None) -> list[Edit]:
    """Keeps the user's word where no reasoning was found for it: their answer, or else their rejection."""
    problem, kind = outcome.problem, kind_of(outcome.problem)
    if answer is not None:
        stated = f"The answer is {kind.present(answer)}." if kind.has_arithmetic else kind.present(answer)
        if (draft := example(problem, stated, Evidence.USER)) is None:
            raise InputError("This problem is too long to be stored with its answer.")
        # An answer that needs no reasoning is as good an example as the model's own.
        return [Edit(replace(draft, data={**draft.data, "worked": False}) if kind.needs_working else draft)]
    if outcome.answer is None:
        return []
    text = f"{outcome.answer[:_QUOTED]} is a wrong answer to: {problem.own_text[:_QUOTED]}"
    cue, scope = problem.own_text, scope_of(problem) if problem.history else {}
    return [Edit(Draft(kind=Kind.PITFALL, text=text, cue=cue, evidence=Evidence.USER, data=scope))]


def _say_the_same(problem: Problem, reply: str, other: str) -> bool:
    if reply.strip() == other.strip():
        return True
    first, second = extract_answer(problem, reply), extract_answer(problem, other)
    return first is not None and second is not None and same_answer(problem, first, second)

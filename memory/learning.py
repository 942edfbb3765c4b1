"""What an outcome teaches without any curator: worked examples, skills, and credit for what was used."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from lampwright.memory.edits import Edit, apply_edits
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import (
    CONFIRMED_ON,
    MAX_ENTRY_CHARACTERS,
    Draft,
    Entry,
    Episode,
    Evidence,
    Kind,
    Observation,
)
from lampwright.memory.reuse.templates import answers_in, learn_skill
from lampwright.memory.scope import has_scope_of, scope_of
from lampwright.memory.store import Change, Memory
from lampwright.tasks.grading import extract_answer, same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem

CONFIRMATIONS = 3
"""Distinct problems on which a skill must be known to be right before its word is taken."""

RunProgram = Callable[[str], str | None]


@dataclass
class Lesson:
    """Worked out beforehand, so that the write lock is never held while a model or a program runs."""

    outcome: Outcome
    edits: list[Edit]
    credits: list[tuple[int, bool]] = field(default_factory=list)
    confirmations: list[tuple[int, str]] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    episode: Episode | None = None
    note: str = ""
    """Why nothing more was learned, if there is a reason."""

    def write(self, memory: Memory, change: Change) -> tuple[list[Entry], list[int]]:
        """Returns the entries written and the ids retired."""
        for id_, helped in self.credits:
            change.credit(id_, helped)
        for id_, problem in self.confirmations:
            skill = memory.find(id_)
            if skill and problem not in _confirmed_on(skill) and not is_confirmed(skill):
                data = {**skill.data, CONFIRMED_ON: [*_confirmed_on(skill), problem]}
                change.revise(id_, replace(skill, data=data))
        change.observe(self.observations)
        if self.episode:
            change.add_episode(self.episode)
        return apply_edits(change, self.edits)


def lesson_of(outcome: Outcome, edits: Sequence[Edit]) -> Lesson:
    """The edits, together with the outcome's episode and the credit for whatever was used."""
    problem, lesson = outcome.problem, Lesson(outcome, list(edits))
    if outcome.reply.strip():
        lesson.episode = Episode(
            question=problem.own_text,
            task=problem.task,
            reply=outcome.reply,
            answer=outcome.answer,
            evidence=outcome.evidence if outcome.success else Evidence.NONE,
        )
    if outcome.evidence.is_exact:
        lesson.credits = [(entry.id, bool(outcome.success)) for entry in outcome.used]
        _judge_skills(outcome, lesson)
    return lesson


def example(problem: Problem, reply: str, evidence: Evidence, *, as_program: bool = False) -> Draft | None:
    """None if it is too long to store whole."""
    text = f"{problem.own_text}\n\n{reply.strip()}"
    if len(text) > MAX_ENTRY_CHARACTERS:
        return None
    data = {"task": problem.task} | scope_of(problem) | ({"form": "program"} if as_program else {})
    return Draft(kind=Kind.EXAMPLE, text=text, cue=problem.own_text, evidence=evidence, data=data)


def is_about(entry: Draft, problem: Problem) -> bool:
    """Whether the entry comes from this very problem."""
    return entry.cue in (problem.own_text, problem.question)


def examples_of(memory: Memory, problem: Problem) -> list[Entry]:
    """The stored answers to this very problem, under the same instructions."""
    return stored_for(memory, Kind.EXAMPLE, problem.own_text, problem)


def stored_for(memory: Memory, kind: Kind, cue: str, problem: Problem) -> list[Entry]:
    """The entries with this cue that were learned under the problem's instructions and preamble."""
    return [entry for entry in memory.with_cue(kind, cue) if has_scope_of(entry, problem)]


def is_confirmed(skill: Entry) -> bool:
    return len(_confirmed_on(skill)) >= CONFIRMATIONS and skill.harmed == 0


def answer_of(problem: Problem, output: str, checker: Checker | None) -> str | None:
    """The answer in a program's output: the reading that passes the checker, else the likeliest one.

    Where an answer is taken as it stands, the whole output is the only reading.
    """
    readings = answers_in(output) if kind_of(problem).runs_programs else [output]
    if checker:
        return next((v.answer for reading in readings if (v := checker(problem, reading)).correct), None)
    return next(filter(None, (extract_answer(problem, reading) for reading in readings)), None)


def _judge_skills(outcome: Outcome, lesson: Lesson) -> None:
    for skill, answer in outcome.skill_answers:
        agrees = _agree(outcome.problem, answer, outcome.answer)
        if outcome.success or agrees:  # Otherwise the right answer is unknown, and the skill may have had it.
            lesson.credits.append((skill.id, bool(outcome.success and agrees)))
        if outcome.success and agrees:
            lesson.confirmations.append((skill.id, _digest(outcome.problem)))


def skill_of(outcome: Outcome, run: RunProgram, checker: Checker | None) -> Draft | None:
    """The outcome's program, made general. None if there is none, or it does not give the answer again."""
    problem = outcome.problem
    if outcome.program is None:
        return None

    def passes(output: str) -> bool:
        answer = answer_of(problem, output, checker)
        return answer is not None if checker else _agree(problem, answer, outcome.answer)

    if (draft := learn_skill(problem.own_text, outcome.program, run, passes)) is None:
        return None
    confirmed_on = [_digest(problem)] if outcome.evidence.is_exact else []
    data = {**draft.data, **scope_of(problem), CONFIRMED_ON: confirmed_on}
    return replace(draft, evidence=outcome.evidence, data=data)


def _agree(problem: Problem, first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and same_answer(problem, first, second)


def _confirmed_on(skill: Entry) -> Sequence[str]:
    confirmed: Sequence[str] = skill.data.get(CONFIRMED_ON, ())
    return confirmed


def _digest(problem: Problem) -> str:
    return hashlib.sha256(" ".join(problem.own_text.split()).encode(errors="replace")).hexdigest()[:16]

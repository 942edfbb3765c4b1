"""Turns each finished attempt into what learning starts from: its outcome, and what the key may tell."""

from functools import cache

from lampwright.agent.context import Context
from lampwright.agent.state import Attempt, Lesson, Stage, State, attempts_at, with_attempts, with_lessons
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Evidence
from lampwright.memory.reuse.source import Origin
from lampwright.rewards.candidates import Candidate
from lampwright.rewards.grader import Purpose
from lampwright.rewards.refitting import judged
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import same_answer


def lessons_from(state: State, context: Context) -> State:
    lessons, failed = [], []
    for attempt in attempts_at(state, Stage.DONE):
        if attempt.chosen is None:
            continue
        try:
            outcome = _outcome(attempt, attempt.chosen, context)
        except ProblemError as error:
            failed.append(attempt.failing(str(error)))
            continue
        supervision = context.graders[attempt.position].supervision()
        lessons.append(Lesson(attempt.position, outcome, supervision, attempt.prompt))
    return with_attempts(failed) | with_lessons(lessons)


def _outcome(attempt: Attempt, chosen: Candidate, context: Context) -> Outcome:
    grader, candidates = context.graders[attempt.position], attempt.candidates
    is_right = cache(grader.is_known_right)
    success, evidence = (None if chosen.evidence is Evidence.NONE else True), chosen.evidence
    if exact := grader.exact_reward(Purpose.LEARN):
        success, evidence = is_right(chosen), exact.evidence
    first = next((candidate for candidate in candidates if candidate.generation), None)
    first_right = None if first is None or attempt.is_retry else is_right(first)
    skills = [(c.entry, c.answer) for c in candidates if c.entry and c.origin is Origin.SKILL]
    kept = chosen if success is False else _agreeing_program(chosen, attempt) or chosen
    return Outcome(
        attempt.problem,
        kept.reply,
        chosen.answer,
        success,
        evidence,
        has_verdict=exact is not None,
        model=context.card.name,
        used=chosen.followed,
        on_trial=attempt.prompt.recall.on_trial,
        first_failed=None if first_right is None else not first_right,
        judged=judged(candidates),
        source=chosen.entry,
        program=kept.code.program,
        is_program=kept.code.is_answer,
        messages=tuple(dict.fromkeys(c.message for c in candidates if c.message)),
        skill_answers=(*skills, *attempt.unused_skills),
    )


def _agreeing_program(chosen: Candidate, attempt: Attempt) -> Candidate | None:
    """A program that agrees with the steps makes the better example: it is short, and can become a skill."""
    if not chosen.generation or chosen.code.is_answer:
        return None
    programs = (c for c in attempt.candidates if c.generation and c.code.is_answer)
    return next(
        (c for c in programs if same_answer(attempt.problem, c.answer or "", chosen.answer or "")), None
    )

"""After solving: work out what each problem teaches. Nothing is written until `record`."""

from collections.abc import Sequence
from functools import cache, partial

from lampwright.agent.backbones.base import Message, Request, overflow
from lampwright.agent.context import Context
from lampwright.agent.refitting import judged, observations
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, State, updated
from lampwright.memory.curator import Briefing
from lampwright.memory.edits import Edit
from lampwright.memory.learning import Lesson, examples_of, lesson_of
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Evidence, Kind, Observation
from lampwright.memory.store import Memory
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import grade, same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_CURATOR_TOKENS = {"causal": 160, "diffusion": 96, "server": 1024}


def learn(state: State, context: Context) -> State:
    memory, mode, fits = context.memory, context.settings.memory.mode, partial(curator_fits, context)
    if memory is None or not context.settings.memory.learns:
        return {"lessons": {}}
    lessons: dict[int, Lesson] = {}
    briefings: list[tuple[Attempt, Briefing | None]] = []
    for attempt in state["attempts"].values():
        if attempt.chosen is None:
            continue
        try:
            outcome = _outcome(attempt, attempt.chosen, context)
            edits = _edits(attempt, outcome, memory, context)
        except ProblemError as error:
            briefings.append((attempt.failing(str(error)), None))
            continue
        lessons[attempt.position] = lesson = lesson_of(outcome, [*edits, *attempt.prompt.edits])
        lesson.observations = _observations(attempt, outcome, context)
        lesson.note = "nothing confirmed the answer" if outcome.success is None else ""
        briefings.append((attempt, mode.brief_after(memory, outcome, fits) if lesson.episode else None))
    consulted = consult(briefings, context)
    for attempt, proposed in consulted:
        if proposed:
            lessons[attempt.position].edits += proposed
        elif proposed is not None:
            lessons[attempt.position].note = "the curator proposed nothing usable"
    return updated(attempt for attempt, _ in consulted) | {"lessons": lessons}


def consult(
    briefings: Sequence[tuple[Attempt, Briefing | None]], context: Context
) -> list[tuple[Attempt, list[Edit] | None]]:
    """Ask the curator about all briefings in one batch. The edits are None where it was not asked."""
    work = [(a, [_request(b, context)] if b and context.curates else []) for a, b in briefings]
    # A reply that was cut off changes nothing.
    return [
        (attempt, briefing.edits(own[0].text if own[0].ending == "end" else "") if briefing and own else None)
        for (_, briefing), (attempt, own) in zip(
            briefings, context.generate(context.models.curator, work), strict=True
        )
    ]


def curator_fits(context: Context, briefing: Briefing) -> bool:
    curator, request = context.models.curator, _request(briefing, context)
    return context.curates and not overflow(
        curator.count_tokens(request.messages), request.max_tokens, curator.context
    )


def _request(briefing: Briefing, context: Context) -> Request:
    longest = min(_CURATOR_TOKENS[context.curator_card.kind], context.models.curator.context // 4)
    return Request((Message("user", briefing.prompt),), longest)


def _edits(attempt: Attempt, outcome: Outcome, memory: Memory, context: Context) -> list[Edit]:
    settings, examiner = context.settings.memory, context.examiners[attempt.position]
    edits = examiner.withdrawals(examples_of(memory, attempt.problem)) if settings.repairs else []
    if attempt.repaired:
        outcome = outcome_of_repair(attempt.problem, attempt.repaired, Evidence.KEY)
    return edits + settings.mode.learn(outcome, context.output_of, examiner.checker)


def outcome_of_repair(problem: Problem, repaired: Candidate, evidence: Evidence) -> Outcome:
    program, is_program = repaired.code.program, repaired.code.is_answer
    return Outcome(
        problem, repaired.reply, repaired.answer, True, evidence, program=program, is_program=is_program
    )


def _observations(attempt: Attempt, outcome: Outcome, context: Context) -> list[Observation]:
    problem, teacher = attempt.problem, context.examiners[attempt.position].teacher
    if teacher is None:
        return []
    stated = kind_of(problem).present
    return observations(
        outcome.judged, context.card.name, lambda answer: teacher(problem, stated(answer)).correct
    )


def _outcome(attempt: Attempt, chosen: Candidate, context: Context) -> Outcome:
    problem, examiner = attempt.problem, context.examiners[attempt.position]

    @cache
    def is_right(candidate: Candidate) -> bool | None:
        if examiner.teacher:
            return grade(
                problem, candidate.reply, None, finished=candidate.finished, checker=examiner.teacher
            ).correct
        return candidate.verdict.correct if candidate.verdict else None

    success, evidence = (None if chosen.evidence is Evidence.NONE else True), chosen.evidence
    if examiner.teacher or chosen.verdict:
        success, evidence = is_right(chosen), Evidence.KEY if examiner.teacher else examiner.evidence
    first = next((candidate for candidate in attempt.candidates if candidate.generation), None)
    first_right = None if first is None or attempt.is_retry else is_right(first)
    skills = [(c.entry, c.answer) for c in attempt.candidates if c.entry and c.entry.kind is Kind.SKILL]
    recalled = attempt.prompt_of(chosen).recall.entries if chosen.generation else ()
    kept = _as_program(chosen, attempt)
    return Outcome(
        problem,
        kept.reply,
        chosen.answer,
        success,
        evidence,
        recalled=recalled,
        used=chosen.followed if context.settings.memory.replay else recalled,
        on_trial=attempt.prompt.recall.on_trial,
        first_failed=None if first_right is None else not first_right,
        judged=judged(attempt.candidates),
        source=chosen.entry,
        program=kept.code.program,
        is_program=kept.code.is_answer,
        messages=tuple(dict.fromkeys(c.message for c in attempt.candidates if c.message)),
        skill_answers=(*skills, *((skill, None) for skill in attempt.failed_skills)),
    )


def _as_program(chosen: Candidate, attempt: Attempt) -> Candidate:
    """Where both routes agree, the program makes the better example: it is short, and can become a skill."""
    for candidate in attempt.candidates:
        is_rival = candidate.took_other_route and candidate.code.is_answer and chosen.generation
        if is_rival and same_answer(attempt.problem, candidate.answer or "", chosen.answer or ""):
            return candidate
    return chosen

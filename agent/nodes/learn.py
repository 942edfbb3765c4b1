"""After solving: work out what each problem teaches. Nothing is written until `record`."""

from collections.abc import Sequence
from functools import partial

from lampwright.agent.backbones.base import Message, Request, overflow
from lampwright.agent.context import Context
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, State, updated
from lampwright.memory.curator import Briefing
from lampwright.memory.edits import Edit
from lampwright.memory.learning import Lesson, examples_of, lesson_of
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Evidence, Kind
from lampwright.memory.store import Memory
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.grading import grade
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


def _outcome(attempt: Attempt, chosen: Candidate, context: Context) -> Outcome:
    problem, examiner = attempt.problem, context.examiners[attempt.position]
    success, evidence = (None if chosen.evidence is Evidence.NONE else True), chosen.evidence
    if examiner.teacher:
        verdict = grade(problem, chosen.reply, None, finished=chosen.finished, checker=examiner.teacher)
        success, evidence = verdict.correct, Evidence.KEY
    elif chosen.verdict:
        success, evidence = chosen.verdict.correct, examiner.evidence
    skills = [(c.entry, c.answer) for c in attempt.candidates if c.entry and c.entry.kind is Kind.SKILL]
    return Outcome(
        problem,
        chosen.reply,
        chosen.answer,
        success,
        evidence,
        recalled=attempt.prompt.recall.entries if chosen.generation else (),
        source=chosen.entry,
        program=chosen.code.program,
        is_program=chosen.code.is_answer,
        messages=tuple(dict.fromkeys(c.message for c in attempt.candidates if c.message)),
        skill_answers=(*skills, *((skill, None) for skill in attempt.failed_skills)),
    )

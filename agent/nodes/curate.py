"""After solving: work out what each problem teaches, then store that together with its result."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial

from lampwright.agent.backbones.base import Message, Request, overflow
from lampwright.agent.events import Curated
from lampwright.agent.wave import Attempt, Tools, Wave
from lampwright.memory.curator import Briefing, brief_after
from lampwright.memory.edits import Edit
from lampwright.memory.learning import lesson_of
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Evidence, Kind
from lampwright.tasks.grading import grade


def curate(wave: Wave) -> None:
    tools, mode = wave.tools, wave.tools.settings.memory_mode
    briefings: dict[Attempt, Briefing | None] = {}
    for attempt in wave.attempts:
        if attempt.chosen is None or tools.memory is None or not tools.settings.learns:
            continue
        with attempt.isolated():
            attempt.outcome = outcome = _outcome(wave, attempt)
            revisions = attempt.lesson.edits if attempt.lesson else []
            attempt.lesson = lesson_of(outcome, mode, tools.output_of, attempt.checker)
            attempt.lesson.edits += revisions
            if outcome.success is None:
                attempt.note = "nothing confirmed the answer"
            if tools.curator is not None:
                briefings[attempt] = brief_after(tools.memory, mode, outcome, partial(curator_fits, tools))
    for attempt, edits in consult(wave, briefings).items():
        assert attempt.lesson is not None
        attempt.lesson.edits += edits


def record(wave: Wave) -> None:
    """The whole wave commits at once, in input order, so a kill leaves all of it or none."""
    memory = wave.tools.memory if wave.tools.settings.learns else None
    with memory.transaction() if memory else nullcontext():
        for attempt in wave.attempts:
            if memory and attempt.lesson and attempt.chosen:
                with memory.change(f"problem {attempt.problem.id}", wave.run) as change:
                    attempt.learned, retired = attempt.lesson.write(memory, change)
                attempt.change = change.id if attempt.lesson.episode else None
                wave.emit(attempt, Curated(tuple(attempt.learned), tuple(retired), attempt.note))
            attempt.result = wave.report(wave, attempt)
            if memory and wave.run:
                memory.save_result(wave.run, attempt.position, attempt.result.model_dump(mode="json"))


def consult(wave: Wave, briefings: Mapping[Attempt, Briefing | None]) -> dict[Attempt, list[Edit]]:
    """Ask the curator about all briefings in one batch. A reply that was cut off changes nothing."""
    asked = {attempt: briefing for attempt, briefing in briefings.items() if briefing}
    if wave.tools.curator is None:
        return {}
    work = [(a, Request((Message("user", b.prompt),), wave.tools.curator_tokens)) for a, b in asked.items()]
    edits = {}
    for (attempt, briefing), reply in zip(
        asked.items(), wave.generate(wave.tools.curator, work), strict=True
    ):
        edits[attempt] = briefing.edits(reply.text) if reply.ending == "end" else []
        if not edits[attempt]:
            attempt.note = "the curator proposed nothing usable"
    return edits


def curator_fits(tools: Tools, prompt: str) -> bool:
    if (curator := tools.curator) is None:
        return False
    return (
        overflow(curator.count_tokens((Message("user", prompt),)), tools.curator_tokens, curator.context)
        is None
    )


def _outcome(wave: Wave, attempt: Attempt) -> Outcome:
    chosen = attempt.chosen
    assert chosen is not None
    success, evidence = (None if chosen.evidence is Evidence.NONE else True), chosen.evidence
    if chosen.verdict:
        success, evidence = chosen.verdict.correct, wave.exact_evidence
    elif attempt.teacher:
        verdict = grade(
            attempt.problem, chosen.reply, None, finished=chosen.finished, checker=attempt.teacher
        )
        success, evidence = verdict.correct, Evidence.KEY
    skills = [(c.entry, c.answer) for c in attempt.candidates if c.entry and c.entry.kind is Kind.SKILL]
    return Outcome(
        attempt.problem,
        chosen.reply,
        chosen.answer,
        success,
        evidence,
        recalled=attempt.recall.entries if chosen.generation else (),
        source=chosen.entry,
        program=chosen.program,
        skill_answers=(*skills, *((skill, None) for skill in attempt.failed_skills)),
    )

"""Grade each finished attempt, and store its result together with what it taught."""

import hashlib
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path

from langgraph.config import get_stream_writer

from lampwright.agent.context import Context
from lampwright.agent.events import Curated, Event
from lampwright.agent.result import Result
from lampwright.agent.state import Attempt, State
from lampwright.memory.answers import Answer
from lampwright.memory.learning import is_about
from lampwright.memory.records import Entry, Evidence
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.problem import UNSCORED, Verdict

_EARLIER = "an earlier run or import"
_MOST_LISTED = 100


@dataclass(frozen=True)
class Recorded(Event):
    """A problem's last event. A result holds the answer key, so it is streamed and never put in the state."""

    result: Result
    attempt: Attempt


def record(state: State, context: Context) -> State:
    """The whole wave commits at once, in input order, so a kill leaves all of it or none."""
    memory, run = context.memory if context.settings.memory.learns else None, context.provenance["id"]
    graded = [_graded(attempt, context) for attempt in state["attempts"].values()]
    events: list[tuple[str, Event]] = []
    with memory.transaction() if memory else nullcontext():
        for attempt, first, verdict in graded:
            lesson, learned, change_id = state["lessons"].get(attempt.position), list[Entry](), None
            if memory and lesson:
                with memory.change(f"problem {attempt.problem.id}", run) as change:
                    learned, retired = lesson.write(memory, change)
                change_id = change.id
                attempt = attempt.logging(Curated(tuple(learned), tuple(retired), lesson.note))
                events.append((attempt.problem.id, attempt.events[-1]))
            result = _result(attempt, first, verdict, learned, context)
            result = result.model_copy(update={"uid": attempt.uid or _uid(result, attempt, change_id)})
            if memory and lesson and attempt.chosen:
                is_served = bool(context.card.base_url or context.models.start_search)
                answer = Answer.of(
                    lesson.outcome, model=context.card.name, is_served=is_served, change=change_id
                )
                answer.save(memory, result.uid)
            if memory and run:
                memory.save_result(run, attempt.position, result.model_dump(mode="json"))
            events.append((result.id, Recorded(result, attempt)))
    for event in events:
        get_stream_writer()(event)
    return {}


def _uid(result: Result, attempt: Attempt, change_id: int | None) -> str:
    """The change makes it unique in its memory. It is not random, so that a seed decides the whole result."""
    parts = (attempt.problem.whole_text, result.position, result.reply, change_id)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _graded(attempt: Attempt, context: Context) -> tuple[Attempt, Verdict, Verdict]:
    """With the grade of the model's first reply, and that of the chosen one."""
    if (chosen := attempt.chosen) is None:
        return attempt, UNSCORED, UNSCORED
    first = next((candidate for candidate in attempt.candidates if candidate.generation), chosen)
    grade = context.examiners[attempt.position].grade_of
    try:
        verdict = grade(chosen)
        return attempt, verdict if first is chosen else grade(first), verdict
    except ProblemError as error:
        return attempt.failing(str(error)), UNSCORED, UNSCORED


def _result(
    attempt: Attempt, first: Verdict, verdict: Verdict, learned: list[Entry], context: Context
) -> Result:
    problem, chosen, examiner = attempt.problem, attempt.chosen, context.examiners[attempt.position]
    prompts = [attempt.prompt, *map(attempt.prompt_of, attempt.candidates)]
    recalled = [entry for prompt in prompts for entry in prompt.recall.entries]
    recalled += [candidate.entry for candidate in attempt.candidates if candidate.entry]
    keyed = [entry for entry in recalled if entry.evidence is Evidence.KEY]
    saw_keyed_episode = any(episode.evidence is Evidence.KEY for episode in attempt.prompt.recall.episodes)
    # What was learned from a problem can pass into skills and other entries, so any of them may hold its key.
    met_before = attempt.prompt.met_before or any(is_about(entry, problem) for entry in keyed)
    taught_from = {_teacher_of(entry, context) for entry in keyed} | (
        {_EARLIER} if saw_keyed_episode else set()
    )
    return Result(
        **asdict(attempt.cost),
        id=problem.id,
        position=attempt.position,
        question=problem.question,
        task=problem.task,
        target=examiner.item.target,
        reply=chosen.reply if chosen else "",
        answer=chosen.answer if chosen else None,
        reward=chosen.reward if chosen else None,
        evidence=chosen.evidence if chosen else Evidence.NONE,
        reason=chosen.reason if chosen else "",
        chosen=chosen.number if chosen else None,
        correct=verdict.correct,
        first_correct=first.correct,
        score=verdict.score,
        status=attempt.status or "error",
        error=attempt.error,
        seconds=round((time.perf_counter() - context.started) / len(context.examiners), 4),
        recalled=list(dict.fromkeys(entry.id for entry in recalled))[:_MOST_LISTED],
        money=context.settings.spending.money(attempt.cost),
        learned=[entry.id for entry in learned],
        memory_size=context.memory.count() if context.memory else 0,
        used_key=examiner.uses_key or (met_before and bool(taught_from)),
        taught_from=sorted(taught_from),
        met_before=attempt.prompt.met_before,
        trace=[event.trace() for event in attempt.events],
        run=context.provenance,
    )


def _teacher_of(entry: Entry, context: Context) -> str:
    output = context.memory.output_behind(entry.id) if context.memory else None
    return Path(output).name if output else _EARLIER

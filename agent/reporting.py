"""From a finished attempt to its graded record."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from lampwright.agent.examiner import Examiner
from lampwright.agent.result import Result
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.wave import Attempt, Wave
from lampwright.memory.records import Evidence
from lampwright.tasks.problem import Item


def result_of(
    examiner: Examiner,
    items: Mapping[Attempt, Item],
    provenance: dict[str, Any],
    wave: Wave,
    attempt: Attempt,
) -> Result:
    def is_right(candidate: Candidate | None) -> bool | None:
        with attempt.isolated():
            return examiner.grade(item, candidate.reply, candidate.finished).correct if candidate else None
        return None

    item, memory = items[attempt], wave.tools.memory
    first = next((candidate for candidate in attempt.candidates if candidate.generation), attempt.chosen)
    first_correct, correct = is_right(attempt.chosen and first), is_right(attempt.chosen)
    chosen = attempt.chosen
    recalled = [*attempt.recall.entries, *(c.entry for c in attempt.candidates if c.entry)]
    evidence = [entry.evidence for entry in recalled] + [e.evidence for e in attempt.recall.episodes]
    return Result(
        **asdict(item.problem),
        **asdict(attempt.cost),
        position=attempt.position,
        target=item.target,
        reply=chosen.reply if chosen else "",
        answer=chosen.answer if chosen else None,
        reward=chosen.reward if chosen else None,
        evidence=chosen.evidence if chosen else Evidence.NONE,
        reason=chosen.reason if chosen else "",
        chosen=chosen.number if chosen else None,
        correct=correct,
        first_correct=first_correct,
        status=attempt.status or "error",
        error=attempt.error,
        seconds=round((time.perf_counter() - wave.started) / len(items), 4),
        recalled=list(dict.fromkeys(entry.id for entry in recalled)),
        learned=[entry.id for entry in attempt.learned],
        memory_size=memory.count() if memory else 0,
        used_key=wave.tools.settings.uses_key or Evidence.KEY in evidence,
        met_before=attempt.met_before,
        trace=attempt.trace,
        run=provenance | {"id": wave.run},
    )

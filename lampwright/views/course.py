"""`lampwright learn` as it runs, and what it comes to."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rich.text import Text

from lampwright.course import Taught
from lampwright.tasks.text import counted
from lampwright.terminal import excerpt
from lampwright.views.progress import tracking
from lampwright.views.result import REMEDIES, row

_WAYS = {
    "known": "were in the memory already",
    "stated": "stored as they stand, with no model call",
    "adapted": "solved by a like problem's program, with no model call",
    "solved": "solved at the first try",
    "repaired": "repaired",
}
_MISSES_SHOWN = 20


@dataclass
class Tally:
    latest: dict[int, Taught] = field(default_factory=dict)
    """By the identity of each item, since a second pass replaces what the first said of it."""
    model_calls: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0

    def add(self, taught: Taught) -> None:
        self.latest[id(taught.item)] = taught
        self.model_calls += taught.model_calls
        self.completion_tokens += taught.completion_tokens

    def of(self, how: str) -> list[Taught]:
        return [taught for taught in self.latest.values() if taught.how == how]

    @property
    def remedies(self) -> Counter[str]:
        return Counter(taught.detail for taught in self.of("repaired"))

    def record(self) -> dict[str, Any]:
        missed = [
            {
                "id": t.item.problem.id,
                "question": t.item.problem.question,
                "target": t.item.target,
                "reason": t.detail,
            }
            for t in self.of("missed")
        ]
        return {
            "total": len(self.latest),
            **{how: len(self.of(how)) for how in _WAYS},
            "remedies": dict(self.remedies),
            "missed": missed,
            "model_calls": self.model_calls,
            "completion_tokens": self.completion_tokens,
            "seconds": round(self.seconds, 4),
        }


def follow_course(waves: Iterable[list[Taught]], total: int) -> Tally:
    tally, started = Tally(), time.perf_counter()
    with tracking(total) as update:
        for wave in waves:
            for taught in wave:
                tally.add(taught)
            tally.seconds = time.perf_counter() - started
            update(len(tally.latest), tally.seconds, f"{len(tally.of('missed')):,} not reached", True)
    tally.seconds = time.perf_counter() - started
    return tally


def tally_view(tally: Tally) -> Text:
    return Text("\n").join(_lines(tally))


def _lines(tally: Tally) -> Iterator[Text]:
    missed = tally.of("missed")
    yield row("Learned", f"{len(tally.latest) - len(missed):,} of {counted(len(tally.latest), 'problem')}")
    for how, words in _WAYS.items():
        if count := len(tally.of(how)):
            yield row("", f"{count:,} {words}")
    for remedy, count in tally.remedies.most_common():
        yield row("", f"  {count:,} {REMEDIES[remedy]}")
    if missed:
        advice = ". Check their keys, since one can be wrong" * any(t.item.target for t in missed)
        yield row("Missed", f"{len(missed):,}{advice}:")
    for taught in missed[:_MISSES_SHOWN]:
        problem, key = taught.item.problem, taught.item.target
        keyed = f" (key: {excerpt(key, 30)})" if key else ""
        yield row("", f"{problem.id}: {excerpt(problem.own_text, 60)}{keyed}. {excerpt(taught.detail, 100)}")
    if len(missed) > _MISSES_SHOWN:
        yield row("", f"and {len(missed) - _MISSES_SHOWN:,} more, which --json lists")
    yield row("Cost", f"{counted(tally.model_calls, 'model call')}, {tally.seconds:,.1f} s")

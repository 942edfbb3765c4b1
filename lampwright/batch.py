"""A stream of problems in waves, which the same call continues after any interruption.

A wave's results commit to the memory together with what it learned, and reach the results file next.
So the file can only be behind the memory, and a resumed run first catches it up.
"""

import itertools
import os
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from lampwright.agent.agent import Agent
from lampwright.agent.events import Listener
from lampwright.agent.result import Result
from lampwright.results_file import ResultsWriter, read_results
from lampwright.resuming import continuing
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item


def run_batch(
    agent: Agent, items: Iterable[Item], out: Path | None, listener: Listener | None = None
) -> Iterator[Result]:
    """Every result in input order, those from before an interruption included."""
    stream = iter(items)
    if (first := next(stream, None)) is None:
        return
    if out is not None and not os.access(out.parent, os.W_OK):
        raise InputError(f"Cannot write to {out}: its folder is missing or read-only.")
    stream = itertools.chain([first], stream)
    with ExitStack() as stack:
        writer, run, done, redone = None, new_run(), 0, list[Item]()
        if out is not None and out.exists():
            writer = stack.enter_context(closing(ResultsWriter(out)))
            if earlier := _earlier_run(agent, out):
                agent = stack.enter_context(closing(continuing(agent, out, earlier)))
                run = earlier.get("id") or run
        agent.refuse_unsolvable(first)
        size, learns = agent.settings.batch_size, agent.settings.learns
        if out is not None and writer is not None:
            for result in _earlier_results(agent, out, run, writer):
                if (item := next(stream, None)) is None:
                    return
                _refuse_other_problem(out, result, item)
                done += 1
                # With no memory to commit it whole, a wave may be half written. It is then solved again.
                redone = [*redone, item] if done % size and not learns else []
                yield result
            if done:
                agent.notify(f"{out} already has {done:,} results.")
        while fresh := list(itertools.islice(stream, size - len(redone))):
            agent.load()  # Before anything is created, since it can still find bad input.
            if learns:
                agent.memory.start_run(run, str(out.resolve()) if out else "", agent.provenance)
            if out is not None and writer is None:
                writer = stack.enter_context(closing(ResultsWriter(out)))
            wave = agent.results(redone + fresh, done - len(redone), run=run, listener=listener)[
                len(redone) :
            ]
            if writer:
                writer.append(wave)
            done, redone = done + len(wave), []
            yield from wave


def new_run() -> str:
    return uuid.uuid4().hex[:12]


def _earlier_run(agent: Agent, out: Path) -> dict[str, Any] | None:
    """How the file's last result was made. All of it is read, so that a foreign file is never touched."""
    results = deque(read_results(out), maxlen=1)
    if results or not agent.settings.learns:
        return results[0].run if results else None
    # A kill can come between the first commit and the first line. With more, the user emptied the file.
    run, size = agent.memory.latest_run(str(out.resolve())), agent.settings.batch_size
    committed = list(itertools.islice(agent.memory.results(run), size + 1)) if run else []
    return committed[0]["run"] if 0 < len(committed) <= size else None


def _earlier_results(agent: Agent, out: Path, run: str, writer: ResultsWriter) -> Iterator[Result]:
    written = 0
    for result in read_results(out):
        written += 1
        yield result
    writer.mend()
    if agent.settings.learns:
        for result in map(Result.model_validate, agent.memory.results(run, written)):
            writer.append([result])
            yield result


def _refuse_other_problem(out: Path, result: Result, item: Item) -> None:
    problem = item.problem
    if (result.question, result.task, result.target) != (problem.question, problem.task, item.target):
        raise InputError(
            f"{out} was made from other problems: its result {result.position + 1} is not for problem "
            f"{problem.id} as it is read now. Use another --out."
        )

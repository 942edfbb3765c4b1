"""The Python API."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Self

from lampwright.agent.agent import Agent
from lampwright.agent.result import Result
from lampwright.agent.settings import Settings
from lampwright.batch import run_batch
from lampwright.tasks.problem import Item
from lampwright.tasks.sources import open_source

_log = logging.getLogger("lampwright")


class Solver:
    """Solves problems and learns from them.

    Settings are keyword arguments named like the command's options, such as `memory_mode="off"`; see
    docs/reference.md. Bad ones raise `InputError` at once. The weights load with the first problem.
    Notices go to the `lampwright` logger. Use a solver from one thread at a time.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        name = None if model is None else os.fspath(model)
        self._agent = Agent(Settings.of({"model": name, **settings}), _log.info)
        self._solved = 0

    def solve(self, question: str, *, target: str | None = None, task: str | None = None) -> Result:
        """`target` is the answer key. It only grades the result, unless a setting asks for more."""
        item = self._agent.settings.item(self._solved, question, target, task)
        self._agent.refuse_unsolvable(item)
        [result] = self._agent.results([item], self._solved)
        self._solved += 1
        return result

    def run(
        self,
        source: str | os.PathLike[str] | Iterable[str],
        *,
        out: str | os.PathLike[str] | None = None,
        limit: int | None = None,
        task: str | None = None,
    ) -> Iterator[Result]:
        """Solve a file, a built-in task or any iterable of questions, as the results are asked for.

        With `out`, each result is also written there, and an unfinished file is continued.
        """
        settings = self._agent.settings
        items: Iterable[Item]
        if isinstance(source, str | os.PathLike):
            items = open_source(os.fspath(source), settings.source_options(limit, task), _log.info)
        else:
            items = islice(settings.items(source, task), limit)
        return run_batch(self._agent, items, None if out is None else Path(out))

    def close(self) -> None:
        self._agent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

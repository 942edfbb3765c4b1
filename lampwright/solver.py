"""The Python API."""

import asyncio
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from lampwright.agent.agent import Agent
from lampwright.agent.events import Listener
from lampwright.agent.result import Result
from lampwright.agent.settings import Settings
from lampwright.agent.teaching import Feedback
from lampwright.memory_api import Cheatsheet
from lampwright.public_graph import PublicGraph, public_graph
from lampwright.runs.batch import run_batch
from lampwright.runs.training import Course, Learned, Tally
from lampwright.sharing import Call, SharedAgent
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item, Turn
from lampwright.tasks.sources import open_rows, open_source

Problems = str | os.PathLike[str] | Iterable[str] | Iterable[Mapping[str, Any]]
History = Iterable[Mapping[str, str]]

_log = logging.getLogger("lampwright")


class Solver:
    """Solves problems and learns from them.

    Settings are keyword arguments named like the command's options, such as `memory_mode="off"`; see
    docs/reference.md. Bad ones raise `InputError` at once. The weights load with the first problem.
    Notices go to the `lampwright` logger. Threads may share a solver, and their calls are batched.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self._asked = Settings.of({"model": None if model is None else os.fspath(model), **settings})
        self._agent = Agent(self._asked, _log.info)
        self._shared = SharedAgent(self._agent)
        self.memory = Cheatsheet(self._agent)

    def solve(
        self,
        question: str,
        *,
        target: str | None = None,
        task: str | None = None,
        instructions: str | None = None,
        history: History = (),
    ) -> Result:
        """`target` is the answer key. It only grades the result, unless a setting asks for more.

        `history` has the conversation so far, as messages with a `role` and a `content`.
        """
        return self._shared.result(self._submit(question, target, task, instructions, history))

    async def asolve(
        self,
        question: str,
        *,
        target: str | None = None,
        task: str | None = None,
        instructions: str | None = None,
        history: History = (),
    ) -> Result:
        """`solve`, without blocking the event loop."""
        call = self._submit(question, target, task, instructions, history)
        try:
            await asyncio.sleep(0)  # Calls that were started together join the same wave.
            return await asyncio.to_thread(self._shared.result, call)
        finally:
            self._shared.withdraw(call)

    def run(
        self,
        source: Problems,
        *,
        out: str | os.PathLike[str] | None = None,
        limit: int | None = None,
        task: str | None = None,
        retry_errors: bool = False,
        question_column: str | None = None,
        answer_column: str | None = None,
    ) -> Iterator[Result]:
        """Solves a file, a built-in task, or any iterable of questions or rows, as results are asked for.

        With `out`, each result is also written there, and an unfinished file is continued.
        """
        items = self._items(source, limit, task, question_column, answer_column)
        is_live = source == "-" if isinstance(source, str | os.PathLike) else not isinstance(source, Sequence)
        path = None if out is None else Path(out)
        return run_batch(self._agent, items, path, is_live=is_live, retry_errors=retry_errors)

    def learn(
        self,
        source: Problems,
        *,
        limit: int | None = None,
        task: str | None = None,
        question_column: str | None = None,
        answer_column: str | None = None,
    ) -> Learned:
        """Teaches the memory from problems with their answers, as `lampwright learn` does."""
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
        else:
            name, source = "rows given in Python", list[Any](itertools.islice(source, limit))
        items, tally = self._items(source, limit, task, question_column, answer_column), Tally()
        asked = self._asked.but(model=self._agent.card.name)
        with self._agent.lock, closing(Course(asked, name, _log.info, self._agent.backbones)) as course:
            for wave in course.teach(course.teachable(items)):
                tally.add(wave)
        return tally.learned(course.run)

    def feedback(
        self,
        result: Result | str,
        *,
        right: bool | None = None,
        answer: object = None,
        comment: str | None = None,
    ) -> Feedback:
        """Teaches the memory from your verdict on a result, which may be named by its `uid`.

        `answer` is the true one. A `comment` becomes a note that problems like this one recall.
        """
        if not isinstance(result, Result | str):
            raise InputError(f"Feedback is on a result or its uid, not on {type(result).__name__}.")
        with self._agent.lock:
            uid = result if isinstance(result, str) else self._agent.adopt(result)
            return self._agent.teacher.feedback(uid, right, answer, comment)

    @cached_property
    def graph(self) -> PublicGraph:
        """Takes a `question`, gives its `answer`, `reply`, `uid` and `result`, and streams events."""
        return public_graph(
            lambda question, instructions, listener: self._shared.result(
                self._submit(question, None, None, instructions, (), listener)
            )
        )

    def close(self) -> None:
        with self._agent.lock:
            self._agent.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _submit(
        self,
        question: str,
        target: str | None,
        task: str | None,
        instructions: str | None,
        history: History,
        listener: Listener | None = None,
    ) -> Call:
        item = self._agent.settings.item(0, question, target, task, instructions, tuple(map(_turn, history)))
        return self._shared.submit(item, listener)

    def _items(
        self,
        source: Problems,
        limit: int | None,
        task: str | None,
        questions: str | None,
        answers: str | None,
    ) -> Iterable[Item]:
        settings = self._agent.settings
        options = settings.source_options(limit or None, task, questions, answers)
        if isinstance(source, str | os.PathLike):
            return open_source(
                os.fspath(source), settings.source_options(limit, task, questions, answers), _log.info
            )
        if isinstance(source, Mapping) or not isinstance(source, Iterable):
            raise InputError(
                f"Give a file's name, or a list of questions or rows, not {type(source).__name__}."
            )

        def read(given: Iterable[Any]) -> Iterator[Item]:
            rest = iter(given)
            for first in itertools.islice(rest, 1):
                every = given if isinstance(given, Sequence) else itertools.chain([first], rest)
                yield from (
                    open_rows(every, options, _log.info)
                    if isinstance(first, Mapping)
                    else settings.items(every, task)
                )

        return itertools.islice(read(source), limit)


def _turn(message: Mapping[str, str]) -> Turn:
    match message:
        case {"role": "user" | "assistant" as role, "content": str(content)}:
            return Turn(role, content)
    raise InputError("Each message of a history has a role, user or assistant, and its text as content.")

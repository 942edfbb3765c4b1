"""What the REPL holds between lines: a solver that loads in the background, and the last problem."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from lampwright.agent.settings import Settings
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Turn
from lampwright.tasks.talk import is_follow_up, is_small_talk
from lampwright.terminal import err, notice

if TYPE_CHECKING:
    from lampwright.agent.agent import Agent, Solution
    from lampwright.solver import Solver

T = TypeVar("T")

_LATEST_EXCHANGES = 3


class Session:
    def __init__(self, values: dict[str, Any], *, as_json: bool = False) -> None:
        self.values, self.as_json = values, as_json
        self.conversation: tuple[Turn, ...] = ()
        self._last: Solution | None = None
        self._opened = _in_background(lambda: _opened(values, None))
        self._loaded = _in_background(self._load)

    @property
    def solver(self) -> Solver:
        """This solver's memory can be used, though its weights may still be loading."""
        return _wait(self._opened)

    @property
    def agent(self) -> Agent:
        return self.solver.agent

    @property
    def loaded_solver(self) -> Solver:
        try:
            return _wait(self._loaded)
        except Exception:
            self._loaded = _in_background(self._load)  # A download or a server may work the next time.
            raise

    @property
    def is_loading(self) -> bool:
        return not self._loaded.done()

    @property
    def state(self) -> str:
        if not self._opened.done():
            return "Starting"
        if error := self._opened.exception() or (self._loaded.done() and self._loaded.exception()):
            return f"Error: {error}"
        settings = self.agent.settings
        loading = "loading " if self.is_loading else ""
        return f"{loading}{settings.model} | {settings.solver} | memory {settings.memory_mode}"

    @property
    def last(self) -> Solution:
        if self._last is None:
            raise InputError("There is no earlier problem. Type one first.")
        return self._last

    def history_for(self, line: str) -> tuple[Turn, ...]:
        """Empty for a problem that stands alone, which can then be remembered and recalled like any other."""
        is_itemwise = (
            self.agent.settings.spec.labels or not self.agent.runtime.cards.policy.follows_instructions
        )
        is_opening = self.conversation and self.conversation[0].content == line
        return () if is_itemwise or is_opening or not is_follow_up(line) else self.conversation

    def remember(self, solution: Solution) -> None:
        problem, self._last = solution.attempt.problem, solution
        if not (solution.result.error or is_small_talk(problem.question)):
            turns = (
                *problem.history,
                Turn("user", problem.question),
                Turn("assistant", solution.result.reply),
            )
            # The opening has the facts that the rest builds on, so it is the middle that is forgotten.
            self.conversation = (*turns[:2], *turns[2:][-2 * _LATEST_EXCHANGES :])

    def change(self, values: dict[str, Any]) -> None:
        """Switches to other settings. If they are refused, the old ones stay."""
        solver = _opened(values, None if self._opened.exception() else self.solver)
        with err.status("Waiting for the model that is loading"):
            self._loaded.exception()
        self.close()
        self.values, self._opened = values, _in_background(lambda: solver)
        self._loaded = _in_background(self._load)

    def close(self) -> None:
        if self._opened.done() and not self._opened.exception():
            self.agent.close()

    def _load(self) -> Solver:
        solver = self._opened.result()
        solver.agent.load()
        return solver


def _opened(values: dict[str, Any], previous: Solver | None) -> Solver:
    """A solver for these settings, which takes over the previous one's weights and its count of problems."""
    from lampwright.solver import Solver

    solver = Solver.of(Settings.of(values), notice, previous.agent.shared if previous else None)
    solver.waves.solved = previous.waves.solved if previous else 0
    solver.agent.check()
    if solver.agent.asked.mode.uses_memory:
        _ = solver.agent.memory  # Opened here, so that two threads never race to do it.
    return solver


def _in_background(work: Callable[[], T]) -> Future[T]:
    """Uses a daemon thread, which an executor does not, so that leaving never waits for a download."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _wait(future: Future[T]) -> T:
    if future.done() or not err.is_terminal:
        return future.result()
    with err.status("Loading"):
        return future.result()

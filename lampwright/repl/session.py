"""What the REPL holds between lines: an agent that loads in the background, and the last problem."""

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
    from lampwright.agent.agent import Agent
    from lampwright.agent.nodes.record import Recorded

T = TypeVar("T")

_LATEST_EXCHANGES = 3


class Session:
    def __init__(self, values: dict[str, Any], *, as_json: bool = False) -> None:
        self.values, self.as_json = values, as_json
        self.solved = 0
        self.conversation: tuple[Turn, ...] = ()
        self._last: Recorded | None = None
        self._backbones: dict[Any, Any] = {}
        self._opened = _in_background(lambda: self._open(values))
        self._loaded = _in_background(self._load)

    @property
    def agent(self) -> Agent:
        """This agent's memory can be used, though its weights may still be loading."""
        return _wait(self._opened)

    @property
    def loaded_agent(self) -> Agent:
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
    def last(self) -> Recorded:
        if self._last is None:
            raise InputError("There is no earlier problem. Type one first.")
        return self._last

    def history_for(self, line: str) -> tuple[Turn, ...]:
        """Empty for a problem that stands alone, which can then be remembered and recalled like any other."""
        is_itemwise = self.agent.settings.spec.labels or not self.agent.card.follows_instructions
        is_opening = self.conversation and self.conversation[0].content == line
        return () if is_itemwise or is_opening or not is_follow_up(line) else self.conversation

    def remember(self, recorded: Recorded) -> None:
        problem, self._last = recorded.attempt.problem, recorded
        if not (recorded.result.error or is_small_talk(problem.question)):
            turns = (
                *problem.history,
                Turn("user", problem.question),
                Turn("assistant", recorded.result.reply),
            )
            # The opening has the facts that the rest builds on, so it is the middle that is forgotten.
            self.conversation = (*turns[:2], *turns[2:][-2 * _LATEST_EXCHANGES :])

    def change(self, values: dict[str, Any]) -> None:
        """Switches to other settings. If they are refused, the old ones stay."""
        agent = self._open(values)
        with err.status("Waiting for the model that is loading"):
            self._loaded.exception()
        self.close()
        self.values, self._opened = values, _in_background(lambda: agent)
        self._loaded = _in_background(self._load)

    def close(self) -> None:
        if self._opened.done() and not self._opened.exception():
            self.agent.close()

    def _open(self, values: dict[str, Any]) -> Agent:
        from lampwright.agent.agent import Agent

        agent = Agent(Settings.of(values), notice, backbones=self._backbones)
        if agent.settings.mode.uses_memory:
            _ = agent.memory  # Opened here, so that two threads never race to do it.
        return agent

    def _load(self) -> Agent:
        agent = self._opened.result()
        agent.load()
        return agent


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

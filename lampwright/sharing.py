"""One agent for many threads. Calls that wait for it at the same time are solved as one wave."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from lampwright.agent.agent import Agent
from lampwright.agent.events import Event, Listener
from lampwright.agent.result import Result
from lampwright.tasks.problem import Item

_LARGEST_WAVE = 64


@dataclass(eq=False)
class Call:
    item: Item
    listener: Listener | None = None
    outcome: Future[Result] = field(default_factory=Future)


class SharedAgent:
    """There is no thread of its own. A caller solves the wave, so that Ctrl-C still stops a lone one."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._solved = agent, 0
        self._waiting: list[Call] = []
        self._changed = threading.Condition()
        self._is_busy = False

    def submit(self, item: Item, listener: Listener | None = None) -> Call:
        self._agent.refuse_unsolvable(item)
        with self._changed:
            self._waiting.append(call := Call(item, listener))
        return call

    def withdraw(self, call: Call) -> None:
        """A call whose wave has not begun is dropped."""
        with self._changed:
            if call in self._waiting:
                self._waiting.remove(call)
                call.outcome.cancel()
                self._changed.notify_all()

    def result(self, call: Call) -> Result:
        try:
            while wave := self._next_wave(call):
                self._solve(wave)
        finally:
            self.withdraw(call)
        return call.outcome.result()

    def _next_wave(self, call: Call) -> list[Call]:
        """Waits until the call is answered, and is then empty, or until this thread has to solve a wave."""
        with self._changed:
            self._changed.wait_for(lambda: call.outcome.done() or not self._is_busy)
            if call.outcome.done():
                return []
            size, self._is_busy = self._agent.settings.batch_size or _LARGEST_WAVE, True
            wave, self._waiting = self._waiting[:size], self._waiting[size:]
            return wave

    def _solve(self, wave: list[Call]) -> None:
        numbered = {str(number): call for number, call in enumerate(wave, self._solved + 1)}
        items = [
            replace(call.item, problem=replace(call.item.problem, id=id_)) for id_, call in numbered.items()
        ]

        def listen(problem: str, event: Event) -> None:
            if listener := numbered[problem].listener:
                listener(problem, event)

        try:
            is_watched = any(call.listener for call in wave)
            results = self._agent.results(items, self._solved, listener=listen if is_watched else None)
            self._solved += len(wave)
            for call, result in zip(wave, results, strict=True):
                call.outcome.set_result(result)
        except Exception as error:
            for call in wave:
                call.outcome.set_exception(error)
        finally:
            with self._changed:  # After Ctrl-C on this thread, another takes up the rest of the wave.
                self._waiting[:0] = [call for call in wave if not call.outcome.done()]
                self._is_busy = False
                self._changed.notify_all()

"""Runs coroutines for callers that are not asynchronous themselves."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

from lampwright.agent.caller import current_caller
from lampwright.tasks.errors import LampwrightError

T = TypeVar("T")

_CLOSED = "The connection to the server is closed."

_callers_queue: ContextVar[SimpleQueue[Callable[[], None] | None]] = ContextVar("callers_queue")


class Background:
    """An event loop on its own thread. Unlike a blocked thread, its requests can be cancelled at once."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        self._stopping = False
        threading.Thread(target=self._serve, name="lampwright-server", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Waits for the work, and abandons it on Ctrl-C or if one of its callbacks raises."""
        callbacks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        _callers_queue.set(callbacks)  # The task inherits it.
        with self._lock:
            if self._stopping:
                work.close()
                raise LampwrightError(_CLOSED)
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(lambda _: callbacks.put(None))
        if caller := current_caller.get(None):  # A node's thread sees no Ctrl-C of its own.
            caller.stopped.add_done_callback(lambda _: future.cancel())
        try:
            while callback := callbacks.get():
                callback()
            if future.cancelled():
                raise LampwrightError(_CLOSED)
            return future.result()
        finally:
            future.cancel()

    def stop(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        """Cancels all work, from whichever thread, and ends the loop."""

        async def finish() -> None:
            await _cancel(asyncio.all_tasks() - {asyncio.current_task()})
            await clean_up()
            await self._loop.shutdown_asyncgens()
            self._loop.stop()

        with self._lock:
            self._stopping = True
            asyncio.run_coroutine_threadsafe(finish(), self._loop)

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()


def tell_caller(callback: Callable[[], None]) -> None:
    """The work uses this to have the waiting thread make a call, so that callbacks need no locks."""
    _callers_queue.get().put(callback)


async def all_or_none(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Returns the results in order. The first error cancels the other jobs, and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await _cancel(tasks)


async def _cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)

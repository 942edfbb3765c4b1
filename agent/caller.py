"""Keeping the graph's work on the thread that asked for it.

LangGraph runs the nodes of a streamed graph on threads of its own, which Ctrl-C cannot stop. A local model,
the memory and a user's checker all do best on one thread. So nodes hand their work back to the caller.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

current_caller: ContextVar["Caller"] = ContextVar("current_caller")


class Caller:
    def __init__(self) -> None:
        self.stopped: Future[Any] = Future()
        """Holds the first error on any thread, which ends the work on all of them."""
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def serve(self, run_graph: Callable[[], None]) -> None:
        """Run the graph on another thread, and do the jobs that it hands back until it ends."""

        def run() -> None:
            current_caller.set(self)
            with suppress(BaseException):  # The first error is raised below.
                self.guard(run_graph)
            self._jobs.put(None)

        # An empty context hides the checkpointer and the tracer of any graph that is calling ours.
        thread = Thread(target=Context().run, args=[run], daemon=True)
        try:
            thread.start()
            while job := self._jobs.get():
                self.guard(job)
        except BaseException as error:
            self._stop(error)
        thread.join()
        if self.stopped.done():
            self.stopped.result()

    def call(self, work: Callable[[], T]) -> T:
        """From a node: have the caller do the work, and wait for it."""
        outcome, context = Future[T](), copy_context()
        self._jobs.put(lambda: outcome.set_result(context.run(work)))
        wait([outcome, self.stopped], return_when=FIRST_COMPLETED)
        return self.guard(outcome.result)

    def guard(self, work: Callable[[], T]) -> T:
        """Do the work here, unless the run has stopped. If the work fails, so does the run."""
        if self.stopped.done():
            raise CancelledError
        try:
            return work()
        except BaseException as error:
            self._stop(error)
            raise

    def _stop(self, error: BaseException) -> None:
        with suppress(InvalidStateError):
            self.stopped.set_exception(error)

"""Keeping the graph's work on the thread that asked for it.

LangGraph runs the nodes of a streamed graph on threads of its own, which Ctrl-C cannot stop. A local model,
the memory and a user's checker all do best on one thread. So nodes hand their work back to the caller.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from itertools import count
from queue import PriorityQueue
from threading import Thread
from typing import Any, Self, TypeVar

T = TypeVar("T")
Job = Callable[[], None]

current_caller: ContextVar["Caller"] = ContextVar("current_caller")


class Caller:
    """One run of a graph's link to the calling thread."""

    def __init__(self, hand_over: Callable[[Job, int], None]) -> None:
        self.stopped: Future[Any] = Future()
        """Holds the first error on any thread, which ends the work on all of them."""
        self._hand_over = hand_over

    def call(self, work: Callable[[], T], position: int) -> T:
        """From a node: have the caller do the work, and wait for it.

        Earlier problems go first, so that their requests do not wait for all later ones to get ready.
        """
        outcome, context = Future[T](), copy_context()
        self._hand_over(partial(self.guard, lambda: outcome.set_result(context.run(work))), position)
        wait([outcome, self.stopped], return_when=FIRST_COMPLETED)
        return self.guard(outcome.result)

    def guard(self, work: Callable[[], T]) -> T:
        """Do the work here, unless the run has stopped. If the work fails, so does the run."""
        if self.stopped.done():
            raise CancelledError
        try:
            return work()
        except BaseException as error:
            self.stop(error)
            raise

    def stop(self, error: BaseException) -> None:
        with suppress(InvalidStateError):
            self.stopped.set_exception(error)


class Runs:
    """Runs of graphs, each on a thread of its own. Leaving the block stops those that have not ended."""

    def __init__(self) -> None:
        self._jobs: PriorityQueue[tuple[int, int, Job | Caller]] = PriorityQueue()
        self._arrivals = count()
        self._threads: dict[Caller, Thread] = {}

    def __len__(self) -> int:
        return len(self._threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for caller in self._threads:
            caller.stop(CancelledError())
        for thread in self._threads.values():
            thread.join()

    def start(self, run_graph: Callable[[], None]) -> None:
        def run() -> None:
            current_caller.set(caller)
            with suppress(BaseException):  # `serve` raises the first error.
                caller.guard(run_graph)
            self._hand_over(caller, -1)

        # An empty context hides the checkpointer and the tracer of any graph that is calling ours.
        caller, thread = Caller(self._hand_over), Thread(target=Context().run, args=[run], daemon=True)
        thread.start()
        self._threads[caller] = thread

    def serve(self) -> None:
        """Does the jobs that the runs hand back, until one of them ends."""
        while not isinstance(job := self._jobs.get()[-1], Caller):
            with suppress(CancelledError):  # Its run has failed on another thread, and is about to end.
                job()
        self._threads.pop(job).join()
        if job.stopped.done():
            job.stopped.result()

    def _hand_over(self, job: Job | Caller, position: int) -> None:
        self._jobs.put((position, next(self._arrivals), job))

"""The one thread that runs the model. Jobs that wait for it at the same time share a batch."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

# Clients that were answered together come back together, but not in the same instant. If the first one back
# ran alone, they would take turns in two batches for ever. So the others get a moment, unless all are in.
_LINGER_SHARE = 0.2
"""The wait is this share of the time that the last batches took."""
_MOST_LINGER_SECONDS = 0.1


class AbandonedError(Exception):
    """Nobody waits for this batch any more."""


@dataclass(eq=False)
class Job(Generic[In]):
    given: In
    listener: Callable[..., None] | None = None
    """The work calls this with its progress, on the model's thread."""
    outcome: Future[Any] = field(default_factory=Future)

    @property
    def is_abandoned(self) -> bool:
        return self.outcome.cancelled()


def stop_if_abandoned(jobs: Sequence[Job[In]]) -> None:
    if all(job.is_abandoned for job in jobs):
        raise AbandonedError


@dataclass(frozen=True)
class _BatchKey:
    work: Callable[..., Sequence[Any]]
    shared: Hashable
    most: int | None


class Scheduler:
    def __init__(self) -> None:
        self.jobs = self.batches = 0
        self._backlog = 0
        """This many jobs were waiting when the last batch ended, before any of its clients could be back."""
        self._waiting: queue.SimpleQueue[tuple[_BatchKey, Job[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="model", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._waiting.qsize()

    async def batched(
        self, work: Callable[..., Sequence[Out]], job: Job[Any], shared: Hashable, most: int | None = None
    ) -> Out:
        """Returns this job's part of `work(jobs, shared)`, in a batch of up to `most`. Cancel to drop it."""
        self._waiting.put((_BatchKey(work, shared, most), job))
        outcome: Out = await asyncio.wrap_future(job.outcome)
        return outcome

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _serve(self) -> None:
        expected, linger = 0, 0.0
        while groups := self._gather(expected, linger):
            taken, started = sum(map(len, groups.values())), time.monotonic()
            self._run_all(groups)
            expected = taken + self._backlog
            linger = min(_LINGER_SHARE * (time.monotonic() - started), _MOST_LINGER_SECONDS)

    def _gather(self, expected: int, linger: float) -> dict[_BatchKey, list[Job[Any]]]:
        """Waits for a job, and takes all that come with it. Returns none once the scheduler is closed."""
        groups: dict[_BatchKey, list[Job[Any]]] = {}
        deadline = time.monotonic() + linger
        arrival = self._waiting.get()
        while arrival is not None:
            groups.setdefault(arrival[0], []).append(arrival[1])
            expected -= 1
            timeout = max(0, deadline - time.monotonic()) if expected > 0 else 0
            try:
                arrival = self._waiting.get(timeout=timeout)
            except queue.Empty:
                return groups
        return {}

    def _run_all(self, groups: dict[_BatchKey, list[Job[Any]]]) -> None:
        for key in list(groups):
            jobs = groups.pop(key)  # Or they would keep their latents alive while the host is idle.
            while jobs := [job for job in jobs if not job.is_abandoned]:
                size = key.most or len(jobs)
                self._run(key, jobs[:size])
                jobs = jobs[size:]

    def _run(self, key: _BatchKey, jobs: list[Job[Any]]) -> None:
        self.jobs, self.batches = self.jobs + len(jobs), self.batches + 1
        try:
            outcomes = key.work(jobs, key.shared)
        except AbandonedError:
            return
        except Exception as error:
            if len(jobs) == 1:
                with suppress(InvalidStateError):
                    jobs[0].outcome.set_exception(error)
                return
        else:
            self._backlog = self.waiting
            for job, outcome in zip(jobs, outcomes, strict=True):
                with suppress(InvalidStateError):  # Its client has left.
                    job.outcome.set_result(outcome)
            return
        for job in jobs:  # One client's fault must not fail the others.
            if not job.is_abandoned:
                self._run(key, [job])

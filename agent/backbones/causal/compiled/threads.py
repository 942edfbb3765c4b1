"""Threads that share a machine with other programs.

Work comes in phases of independent items. A thread takes the next item whenever it is free, so one that has
lost its core holds nothing up but the item in its hands. A thread that must wait for long sleeps, and the
system can then give its core to the one that it is waiting for.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from lampwright.agent.backbones.causal.compiled.jit import Array, kernel
from lampwright.agent.backbones.causal.compiled.vectors import advance_from, pause, read_counter

ITEMS_IN_A_TURN = 1024
"""After so many items a thread returns to Python, which is when Ctrl-C is noticed."""

_SPINS = 4000  # About a tenth of a millisecond.
_NAP_SECONDS = 5e-5


class Schedule(NamedTuple):
    starts: Array
    """How many items come before each phase, and then how many there are in all."""
    taken: Array
    finished: Array


@kernel
def claim(schedule: Schedule) -> tuple[int, int, int]:
    """The next item's phase, its place in that phase, and the phase's size. Zeros if none can be had now."""
    starts = schedule.starts
    for _ in range(_SPINS):
        ticket, finished = read_counter(schedule.taken), read_counter(schedule.finished)
        if finished >= starts[-1]:
            break
        phase = np.searchsorted(starts, ticket, side="right") - 1
        if ticket < starts[-1] and finished >= starts[phase] and advance_from(schedule.taken, ticket):
            return phase, ticket - starts[phase], starts[phase + 1] - starts[phase]
        pause()
    return 0, 0, 0


class Team:
    def __init__(self, size: int) -> None:
        self.size, self._helpers = size, ThreadPoolExecutor(size, "lampwright-kernels")

    def run(self, phases: Sequence[int], turn: Callable[[Schedule], bool]) -> None:
        """Has all threads take turns until the phases, given by their sizes, are done.

        A `turn` returns False when it finds nothing to do.
        """
        counters = np.zeros((2, 16), np.int64)  # Each has a cache line of its own.
        schedule = Schedule(np.cumsum([0, *phases]), *counters)

        def work() -> None:
            while True:
                was_busy = turn(schedule)
                if schedule.finished[0] >= schedule.starts[-1]:
                    return
                if not was_busy:
                    time.sleep(_NAP_SECONDS)

        helping: list[Future[None]] = []
        try:
            helping += (self._helpers.submit(work) for _ in range(self.size - 1))
            work()
        except BaseException:
            # Helpers write to the caller's memory, so they must have stopped before it moves on.
            schedule.finished[0] = schedule.starts[-1]
            wait(helping)
            raise

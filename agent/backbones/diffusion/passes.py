"""What one row's sampler can ask of the network. The engine runs many rows' passes together."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from lampwright.agent.backbones.diffusion.canvas import Canvas, Floats, Guess, Integers

T = TypeVar("T")


@dataclass(frozen=True)
class Read:
    """Computes the keys and values of these positions, and is answered with how many were not known."""

    canvas: Canvas
    positions: range
    is_final: bool = False
    """Whether they are worth keeping for other rows, because they will not change."""


@dataclass(frozen=True)
class Pass:
    """Runs a window of the canvas against the keys and values around it, and is answered with a `Guess`."""

    canvas: Canvas
    window: range
    horizon: int
    """The window sees the positions before this."""
    slots: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    noise: Floats | float = 0.0
    """For each slot, the number from 0 to 1 that draws its token."""


Sampling = Generator[Read | Pass, Any, T]
"""A row's sampler. It yields what it needs, is sent the answer, and returns its result."""


def predict(canvas: Canvas, block: range, slots: Integers, noise: Floats | float = 0.0) -> Sampling[Guess]:
    """One denoising pass for some slots of a block, after whatever the cache needs first."""
    schedule, window = canvas.schedule, range(len(canvas.tokens))
    horizon = window.stop
    if schedule.attention == "blocks":
        yield from cache_finished_blocks(canvas, block.start)
        window, horizon = block, block.stop
    elif schedule.cache != "none":  # Fast-dLLM's approximation: the rest is seen as it was on entering.
        if canvas.cached != block.start:
            yield Read(canvas, window)
            canvas.cached = block.start
        window = range(
            block.start - canvas.model.family.shift, block.stop if schedule.cache == "dual" else horizon
        )
    canvas.passes += 1
    guess: Guess = yield Pass(canvas, window, horizon, slots, noise)
    return guess


def cache_finished_blocks(canvas: Canvas, stop: int) -> Sampling[None]:
    """No block sees a later one, so these keys and values are exact for good."""
    finished = range(canvas.cached, stop)
    if canvas.cached and 0 < len(finished) <= canvas.block_length:
        yield Pass(canvas, finished, stop)  # It has a step's shape, so it goes with the other rows' steps.
    elif finished:
        yield Read(canvas, finished, is_final=not canvas.cached)
    canvas.cached = stop

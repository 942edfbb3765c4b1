"""Products of int8 weights and int16 activations.

Both are first rotated in the same way. That leaves the product as it is, and spreads a few huge channels over
many, so that one scale can serve a whole row.
"""

from typing import NamedTuple

import numpy as np

from lampwright.agent.backbones.causal.compiled.jit import Array, entry_point, kernel
from lampwright.agent.backbones.causal.compiled.threads import ITEMS_IN_A_TURN, Schedule, claim
from lampwright.agent.backbones.causal.compiled.vectors import (
    LINE,
    PANEL,
    STREAMS,
    advance,
    integer_tile,
    larger,
)

ROTATED = 64
"""How many channels the rotation mixes. A layer's inputs must be a multiple of it."""
GROUP = 12
"""The tokens whose activations are stored together. A tile's height divides it."""


class Linear(NamedTuple):
    """The same linear layer of each of a model's blocks."""

    panels: Array
    """Int8 [blocks, STREAMS, outputs / PANEL, inputs * PANEL / STREAMS], as `integer_tile` reads them."""
    scales: Array
    """[blocks, outputs]"""
    bias: Array
    """[blocks, outputs]"""


class Levels(NamedTuple):
    """Activations as integers."""

    levels: Array
    """Int16 [tokens / GROUP, inputs / LINE, GROUP, LINE]"""
    units: Array
    """[tokens]: what one level is worth."""


class Tiling(NamedTuple):
    """A way to run a product. All of them give the same numbers."""

    tokens: int
    """How many tokens share one reading of the weights."""
    ahead: int
    """How many bytes early the weights are asked for."""


def empty_linear(blocks: int, outputs: int, inputs: int) -> Linear:
    panels = -(-outputs // PANEL)
    scales, bias = np.zeros((2, blocks, panels * PANEL), np.float32)
    return Linear(np.zeros((blocks, STREAMS, panels, inputs * PANEL // STREAMS), np.int8), scales, bias)


def empty_levels(tokens: int, inputs: int) -> Levels:
    levels = np.empty((-(-tokens // GROUP), inputs // LINE, GROUP, LINE), np.int16)
    return Levels(levels, np.empty(tokens, np.float32))


@kernel
def _rotate(row: Array) -> np.float32:
    """A Walsh-Hadamard transform in place, which also scales by 8. Returns the largest magnitude."""
    half = len(row) // ROTATED  # Channels that are mixed lie this far apart, so that the loops use vectors.
    while half < len(row):
        for start in range(0, len(row), 2 * half):
            low, high = row[start : start + half], row[start + half : start + 2 * half]
            for index in range(half):
                low[index], high[index] = low[index] + high[index], low[index] - high[index]
        half *= 2
    peak = np.float32(1e-12)
    for index in range(len(row)):
        peak = larger(peak, abs(row[index]))
    return peak


@entry_point
def pack_weights(weights: Array, panels: Array, scales: Array, first: int) -> None:
    """Rounds the float32 weights of the outputs from `first` on, and overwrites them on the way."""
    for output in range(first, first + len(weights)):
        row, panel = weights[output - first], panels[:, output // PANEL, 2 * (output % PANEL) :]
        unit = _rotate(row) / np.float32(127)
        scales[output] = unit / ROTATED  # This undoes the scaling of both rotations.
        for index in range(len(row)):
            row[index] = np.rint(row[index] / unit)
        for turn in range(len(row) // 4):
            four, line = row[4 * turn :], panel[turn % STREAMS, turn // STREAMS * 4 * PANEL :]
            line[0], line[1], line[2 * PANEL], line[2 * PANEL + 1] = four[0], four[1], four[2], four[3]


@kernel
def round_token(row: Array, into: Levels, token: int) -> None:
    """Rounds one token's activations, and overwrites them on the way."""
    # These are as many levels as can never overflow a 32-bit sum: 8,256 for 2,048 inputs.
    most = np.float32(min(2**15 - 1, (2**31 - 1) // (127 * len(row))))
    per_unit = most / _rotate(row)
    into.units[token] = 1 / per_unit
    for line in range(len(row) // LINE):
        given, levels = row[line * LINE :], into.levels[token // GROUP, line, token % GROUP]
        for index in range(len(levels)):
            levels[index] = np.int32(np.rint(given[index] * per_unit))


@kernel
def multiply(
    out: Array, x: Levels, linear: Linear, block: int, part: int, parts: int, tiling: Tiling
) -> None:
    """One part of the outputs, for every token. Later parts are smaller, so that threads finish together."""
    _, _, count, length = linear.panels.shape
    first = count - count * (parts - part) ** 2 // parts**2
    last = count - count * (parts - part - 1) ** 2 // parts**2
    for panel in range(first, last):
        weights, column = linear.panels[block, :, panel], panel * PANEL
        scales, bias = linear.scales[block, column:], linear.bias[block, column:]
        for token in range(0, len(out), tiling.tokens):
            tile = out[token : token + tiling.tokens, column:]
            levels = x.levels[token // GROUP, : length * STREAMS // (PANEL * LINE), token % GROUP :]
            integer_tile(tile, levels, x.units[token:], weights, scales, bias, tiling.ahead)


@entry_point
def run_linear(
    schedule: Schedule, out: Array, rows: Array, x: Levels, linear: Linear, tiling: Tiling
) -> bool:
    """A thread's turn at one product, whose phases are rounding and multiplying."""
    for _ in range(ITEMS_IN_A_TURN):
        phase, item, items = claim(schedule)
        if not items:
            return False
        if phase == 0:
            round_token(rows[item], x, item)
        else:
            multiply(out, x, linear, phase - 1, item, items, tiling)
        advance(schedule.finished)
    return True

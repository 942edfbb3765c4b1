"""Continuous batching: rows join when there is room, share what they have in common, and leave when done."""

import itertools
import operator
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from lampwright.agent.backbones.batching import ShrinkingBatches
from lampwright.agent.backbones.causal.model import CausalModel
from lampwright.agent.backbones.causal.pages import Cache
from lampwright.agent.backbones.precision import memory_bytes

_TOKENS_PER_PASS = 512
# Finished rows' caches are kept for later prompts while all caches take less than this share of the memory.
_KEPT_SHARE = 0.25
# A row waits for another to compute a common prefix only if that saves at least this many tokens.
_WORTH_WAITING = 8


@dataclass(eq=False)
class Row:
    tokens: list[int]
    reusable: int | None = None
    """How many of its first tokens a later row may begin with, if not all."""
    passes: int = 0
    done: bool = False
    cache: Cache = field(init=False)


class Engine:
    def __init__(self, model: CausalModel, batches: ShrinkingBatches) -> None:
        self.model, self._batches = model, batches
        self._kept: deque[Cache] = deque()
        self._most_kept = _KEPT_SHARE * memory_bytes(model.precision.device)

    def run(self, rows: Sequence[Row]) -> Iterator[tuple[list[Row], Tensor]]:
        """After each pass, yield the rows whose tokens are all computed, and their last hidden states.

        The caller gives each of them another token, or marks it done.
        """
        waiting, running = list(rows), list[Row]()
        while waiting or running:
            try:
                self._admit(waiting, running)
                ready, hidden = self._advance(running)
            except torch.OutOfMemoryError:
                self._make_room(waiting, running)
                continue
            if ready:
                yield ready, hidden
            for row in ready:
                if row.done:
                    running.remove(row)
                    row.cache.truncate(row.reusable)
                    self._keep(row.cache)
                    del row.cache

    def cache_of(self, tokens: list[int]) -> Cache:
        """A kept cache that begins with these tokens."""
        while not (kept := [cache for cache in self._kept if cache.tokens[: len(tokens)] == tokens]):
            for [row], _ in self.run([Row(tokens)]):
                row.done = True
        return kept[0]

    def forget(self) -> None:
        self._kept.clear()

    def _admit(self, waiting: list[Row], running: list[Row]) -> None:
        for row in list(waiting):
            if len(running) >= self._batches.size:
                return
            wanted = row.tokens[:-1]  # The last token's hidden state is needed, so it is always run.
            caches = [*self._kept, *(other.cache for other in running)]
            source = max(caches, key=lambda cache: _shared(cache.tokens, wanted), default=None)
            known = _shared(source.tokens, wanted) if source else 0
            if any(_shared(other.tokens, wanted) >= known + _WORTH_WAITING for other in running):
                continue
            row.cache = self.model.pool.fork(source or Cache(), known)
            waiting.remove(row)
            running.append(row)

    @torch.inference_mode()
    def _advance(self, running: list[Row]) -> tuple[list[Row], Tensor]:
        room, work = _TOKENS_PER_PASS, dict[Row, list[int]]()
        for row in running:
            done = len(row.cache.tokens)
            if new := row.tokens[done : done + room]:
                work[row], room = new, room - len(new)
        hidden = self.model.extend([(row.cache, new) for row, new in work.items()])
        ready, last, position = [], [], -1
        for row, new in work.items():
            row.passes += 1
            position += len(new)
            if len(row.cache.tokens) == len(row.tokens):
                ready.append(row)
                last.append(position)
        return ready, hidden[last]

    def _keep(self, cache: Cache) -> None:
        self._kept = deque(kept for kept in self._kept if kept.tokens != cache.tokens[: len(kept.tokens)])
        self._kept.append(cache)
        while len(self._kept) > 1 and self.model.pool.bytes_in_use > self._most_kept:
            self._kept.popleft()

    def _make_room(self, waiting: list[Row], running: list[Row]) -> None:
        if self._kept:
            self.forget()
            return
        self._batches.shrink(max(len(running), 1))
        while len(running) > self._batches.size:
            waiting.insert(0, running.pop())
            del waiting[0].cache


def _shared(first: list[int], second: list[int]) -> int:
    differences = itertools.compress(itertools.count(), map(operator.ne, first, second))
    return next(differences, min(len(first), len(second)))

"""Attention over a packed batch: many sequences side by side in one row, each with its own cache.

There is no padding, and a cache is written in place and never copied between steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "lampwright_packed"


@dataclass(eq=False)
class Cache:
    """The keys and values of `tokens`, with room for `capacity`."""

    capacity: int
    dtype: torch.dtype
    tokens: list[int] = field(default_factory=list)
    layers: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # [1, kv_heads, capacity, size]

    def layer(self, index: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if index not in self.layers:
            self.layers[index] = self._room_for(key), self._room_for(value)
        return self.layers[index]

    def copy_from(self, other: "Cache", length: int) -> None:
        self.tokens = other.tokens[:length]
        for index, theirs in other.layers.items():
            for ours, source in zip(self.layer(index, *theirs), theirs, strict=True):
                ours[:, :, :length] = source[:, :, :length]

    @property
    def bytes(self) -> int:
        """Of the part in use. On a CPU, the rest is never touched and takes no memory."""
        whole = sum(keys.nbytes + values.nbytes for keys, values in self.layers.values())
        return whole * len(self.tokens) // self.capacity

    def _room_for(self, like: Tensor) -> Tensor:
        return like.new_empty((1, like.shape[1], self.capacity, like.shape[3]), dtype=self.dtype)


Packed = Sequence[tuple[Cache, int]]
"""Each sequence's cache and its number of new tokens, in the order in which they lie in the row."""


def packed_attention(
    module: nn.Module,
    query: Tensor,  # [1, heads, packed tokens, size]
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packed: Packed,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    layer: Any = module.layer_idx
    counts = [count for _, count in packed]
    queries = query.to(packed[0][0].dtype).split(counts, 2)
    grouped = query.shape[1] != key.shape[1]
    mixed = []
    for (cache, count), q, k, v in zip(
        packed, queries, key.split(counts, 2), value.split(counts, 2), strict=True
    ):
        start = len(cache.tokens)
        keys, values = (kept.narrow(2, 0, start + count) for kept in cache.layer(layer, k, v))
        keys.narrow(2, start, count).copy_(k)
        values.narrow(2, start, count).copy_(v)
        mask = _visible(start, count, sliding_window, q.device)
        mixed.append(scaled_dot_product_attention(q, keys, values, mask, scale=scaling, enable_gqa=grouped))
    return torch.cat(mixed, 2).transpose(1, 2).to(query.dtype), None


def _visible(start: int, count: int, window: int | None, device: torch.device) -> Tensor | None:
    window = window or start + count
    if count == 1 and start < window:
        return None
    distance = torch.arange(start, start + count, device=device)[:, None] - torch.arange(
        start + count, device=device
    )
    return (distance >= 0) & (distance < window)


AttentionInterface.register(NAME, packed_attention)

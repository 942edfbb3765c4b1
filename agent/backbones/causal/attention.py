"""Attention over a packed batch: many sequences side by side in one row, each with its own cache.

There is no padding, and no cache is copied between steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from lampwright.agent.backbones.causal.stores import PagedStore, Store

NAME = "lampwright_packed"


@dataclass(eq=False)
class Cache:
    """The keys and values of `tokens`, with room for `capacity`."""

    capacity: int
    dtype: torch.dtype
    tokens: list[int] = field(default_factory=list)
    layers: dict[int, Store] = field(default_factory=dict)

    def layer(self, index: int, like: Tensor) -> Store:
        if index not in self.layers:
            self.layers[index] = (PagedStore if like.is_cpu else Store)(like, self.capacity, self.dtype)
        return self.layers[index]

    def copy_from(self, other: "Cache", length: int) -> None:
        self.tokens = other.tokens[:length]
        for index, theirs in other.layers.items():
            self.layer(index, theirs.values).copy_from(theirs, length)

    @property
    def bytes(self) -> int:
        """Of the part in use. On a CPU, the rest is never touched and takes no memory."""
        return sum(2 * store.values[:, : len(self.tokens)].nbytes for store in self.layers.values())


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
    counts, scale = [count for _, count in packed], scaling or query.shape[-1] ** -0.5
    mixed = []
    for (cache, count), q, k, v in zip(
        packed, *(x[0].split(counts, 1) for x in (query, key, value)), strict=True
    ):
        store = cache.layer(layer, v)
        store.write(len(cache.tokens), k, v)
        mixed.append(store.attend(q, len(cache.tokens) + count, scale, sliding_window))
    return torch.cat(mixed, 1).transpose(0, 1)[None], None


AttentionInterface.register(NAME, packed_attention)

"""One layer's keys and values for one sequence, and attention over them. They are written in place."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

_PAGE = 64


class Store:
    """For the fused attention kernels. Tensors are [heads, tokens, size]."""

    def __init__(self, like: Tensor, capacity: int, dtype: torch.dtype) -> None:
        self.values = like.new_empty((len(like), capacity, like.shape[-1]), dtype=dtype)
        self.keys = torch.empty_like(self.values)

    def copy_from(self, other: "Store", length: int) -> None:
        self.keys[:, :length], self.values[:, :length] = other.keys[:, :length], other.values[:, :length]

    def write(self, start: int, keys: Tensor, values: Tensor) -> None:
        self.keys[:, start : start + keys.shape[1]], self.values[:, start : start + keys.shape[1]] = (
            keys,
            values,
        )

    def attend(self, queries: Tensor, end: int, scale: float, window: int | None) -> Tensor:
        """The queries are those of the last tokens before `end`."""
        start, mask = end - queries.shape[1], None
        if end - start > 1 or (window and end > window):
            positions = torch.arange(end, device=queries.device)
            distance = positions[start:, None] - positions
            mask = (distance >= 0) & (distance < (window or end))
        keys, values = (kept[None].to(queries.dtype) for kept in (self._keys(end), self.values[:, :end]))
        grouped = len(queries) != len(self.values)
        return scaled_dot_product_attention(
            queries[None], keys, values, mask, scale=scale, enable_gqa=grouped
        )[0]

    def _keys(self, end: int) -> Tensor:
        return self.keys[:, :end]


class PagedStore(Store):
    """For a CPU, where fused attention reads a cache several times slower than memory allows for one query.

    Both of attention's products are then weighted sums of rows, which `embedding_bag` does at memory speed,
    in float16 too. For the scores the rows are channels, so keys are kept transposed, a page at a time.
    """

    def __init__(self, like: Tensor, capacity: int, dtype: torch.dtype) -> None:
        pages = math.ceil(capacity / _PAGE)
        super().__init__(like, pages * _PAGE, dtype)
        self.keys = self.keys.view(len(like), pages, like.shape[-1], _PAGE)

    def copy_from(self, other: Store, length: int) -> None:
        pages = math.ceil(length / _PAGE)
        self.keys[:, :pages], self.values[:, :length] = other.keys[:, :pages], other.values[:, :length]

    def write(self, start: int, keys: Tensor, values: Tensor) -> None:
        end = start + keys.shape[1]
        self.values[:, start:end] = values
        for page in range(start // _PAGE, math.ceil(end / _PAGE)):
            first, last = max(start, page * _PAGE), min(end, (page + 1) * _PAGE)
            self.keys[:, page, :, first % _PAGE : last - page * _PAGE] = keys[
                :, first - start : last - start
            ].mT

    def attend(self, queries: Tensor, end: int, scale: float, window: int | None) -> Tensor:
        if queries.shape[1] > 1 or (window and end > window):
            return super().attend(queries, end, scale, window)
        heads, _, size = queries.shape
        key_rows, value_rows = _rows(heads, self.keys.shape, end)
        weights = (queries * scale).to(self.keys.dtype).expand(heads, len(key_rows.offsets) // heads, size)
        scores = _weighted_sums(self.keys.view(-1, _PAGE), key_rows, weights).view(heads, -1)[:, :end]
        mixed = _weighted_sums(self.values.view(-1, size), value_rows, scores.softmax(-1))
        return mixed[:, None].to(queries.dtype)

    def _keys(self, end: int) -> Tensor:
        return self.keys[:, : math.ceil(end / _PAGE)].mT.flatten(1, 2)[:, :end]


class _Bags:
    def __init__(self, rows: Tensor) -> None:
        self.rows, self.offsets = rows.flatten(), torch.arange(0, rows.numel(), rows.shape[-1])


def _weighted_sums(table: Tensor, bags: _Bags, weights: Tensor) -> Tensor:
    return embedding_bag(bags.rows, table, bags.offsets, mode="sum", per_sample_weights=weights.flatten())


@lru_cache(maxsize=64)  # Every layer of a pass asks for the same ones.
def _rows(heads: int, keys: torch.Size, end: int) -> tuple[_Bags, _Bags]:
    """The rows of keys for each query head and page, and the rows of values for each query head."""
    kv_heads, pages, size, _ = keys
    kv_head = torch.arange(heads)[:, None] // (heads // kv_heads)
    page = kv_head * pages + torch.arange(math.ceil(end / _PAGE))
    return _Bags(page[..., None] * size + torch.arange(size)), _Bags(
        kv_head * pages * _PAGE + torch.arange(end)
    )

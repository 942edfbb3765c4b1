"""A transformers decoder's weights in the compiled kernels' arrays, and passes over them."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lampwright.agent.backbones.causal.compiled.blocks import Batch, Blocks, Buffers, phases, run_blocks
from lampwright.agent.backbones.causal.compiled.jit import Array
from lampwright.agent.backbones.causal.compiled.products import (
    NEXT_PANEL,
    Linear,
    Tiling,
    aligned,
    empty_levels,
    empty_linear,
    pack_weights,
    run_linear,
)
from lampwright.agent.backbones.causal.compiled.threads import Schedule, Team
from lampwright.agent.backbones.causal.compiled.tuning import BATCH_SIZES, fastest_tilings
from lampwright.agent.backbones.causal.compiled.vectors import LANES, PANEL, QUERIES, TALLEST
from lampwright.agent.backbones.causal.pages import PAGE, Cache, Pool

_LINEARS = ("self_attn.q_proj", "self_attn.o_proj", "mlp.gate_proj", "mlp.down_proj")
_PARTS_FOR_A_THREAD = 8
_ROWS_PACKED_AT_ONCE = 8 * PANEL


class CompiledDecoder:
    def __init__(self, decoder: Any, stored: Mapping[str, Sequence[nn.Linear]], bits: int) -> None:
        """Makes room for the `stored` layers. Call `pack` next, or else fill in `tensors`.

        Activations are rounded to `bits`, which must be one of `activation_bits()`.
        """
        self._bits = bits
        self._team, self._vocabulary = Team(torch.get_num_threads()), stored["head"][0].out_features
        self._places: dict[str, tuple[Linear, int]] = {}
        self._head = self._make_room(stored, ["head"])
        blocks = range(len(decoder.layers))
        linears = [self._make_room(stored, [f"layers.{n}.{name}" for n in blocks]) for name in _LINEARS]
        self._blocks = _describe(decoder, tuple(linears))
        self._speeds, self._rope_scale = (
            _floats(decoder.rotary_emb.inv_freq),
            decoder.rotary_emb.attention_scaling,
        )
        self._tilings = np.array([Tiling(TALLEST, NEXT_PANEL)] * len(BATCH_SIZES))

    @property
    def full_batch(self) -> int:
        """The rows at which arithmetic takes as long as reading the weights.

        It is not timed, because it decides the drafts, and so the forward passes that a result records.
        """
        return 8 * LANES // self._bits

    @property
    def tensors(self) -> dict[str, Tensor]:
        """What `pack` and `tune` compute, in the memory that the kernels read."""
        arrays = {"tilings": self._tilings}
        for name, (linear, block) in self._places.items():
            arrays |= {name: linear.panels[block], f"{name}.scales": linear.scales[block]}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def pack(
        self, stored: Mapping[str, Sequence[nn.Linear]], advance: Callable[[Sequence[nn.Linear]], None]
    ) -> None:
        """Quantises the stored layers, and tells `advance` of each."""

        def pack_one(name: str) -> Sequence[nn.Linear]:
            (linear, block), output = self._places[name], 0
            for rows in (rows for each in stored[name] for rows in each.weight.split(_ROWS_PACKED_AT_ONCE)):
                floats = rows.to(torch.float32, copy=True).numpy()
                pack_weights(floats, linear.panels[block], linear.scales[block], output, self._bits)
                output += len(rows)
            return stored[name]

        with ThreadPoolExecutor(self._team.size) as packers:
            for linears in packers.map(pack_one, self._places):
                advance(linears)

    def tune(self) -> None:
        widest, blocks = self._blocks.linears[2], itertools.cycle(range(len(self._blocks.windows)))

        def run(tokens: int, tiling: Tiling) -> None:
            block = next(blocks)
            rows = np.ones((tokens, self._blocks.norms.shape[1]), np.float32)
            self._multiply(rows, Linear(*(array[block : block + 1] for array in widest)), tiling)

        self._tilings[:] = fastest_tilings(run)

    def head(self, hidden: Tensor) -> Tensor:
        logits = self._multiply(np.array(hidden.numpy(), order="C"), self._head, self._tiling(len(hidden)))
        return torch.from_numpy(logits[:, : self._vocabulary])

    def run(self, pool: Pool, work: Sequence[tuple[Cache, int]], embedded: Tensor) -> Tensor:
        """The final hidden states of embeddings [tokens, width], of which each cache takes its count."""
        blocks, batch, (tokens, width) = self._blocks, self._batch(pool, work), embedded.shape
        inputs = max(width, blocks.inner, blocks.heads * blocks.size)
        buffers = Buffers(
            np.zeros((tokens, width), np.float32),
            aligned((tokens, inputs), "float32"),
            empty_levels(tokens, inputs, self._bits),
            aligned((tokens, max(linear.scales.shape[1] for linear in blocks.linears)), "float32"),
            aligned((blocks.kv_heads, tokens * blocks.heads // blocks.kv_heads, blocks.size), "float32"),
        )
        buffers.outputs[:, :width] = embedded.numpy()
        tiling = self._tiling(tokens)

        def turn(schedule: Schedule) -> bool:
            scores = aligned((QUERIES, batch.pages.shape[1] * PAGE), "float32")
            return run_blocks(schedule, scores, blocks, batch, buffers, tiling)

        self._team.run(phases(blocks, batch, _PARTS_FOR_A_THREAD * self._team.size), turn)
        return torch.from_numpy(buffers.inputs[:, :width].copy())

    def _batch(self, pool: Pool, work: Sequence[tuple[Cache, int]]) -> Batch:
        blocks, counts = self._blocks, [count for _, count in work]
        for cache, count in work:
            pool.reserve(cache, count)
        pages = np.zeros((len(work), max(len(cache.pages) for cache, _ in work)), np.int64)
        for row, (cache, _) in zip(pages, work, strict=True):
            row[: len(cache.pages)] = [page.index for page in cache.pages]
        like, needed = torch.empty(blocks.kv_heads, blocks.size), int(pages.max()) + 1
        pools = [
            [each.data_ptr() for each in pool.layer(n, like, needed)] for n in range(len(blocks.windows))
        ]
        keys, values = np.array(pools).T.copy()
        positions = np.concatenate([len(cache.tokens) + np.arange(count) for cache, count in work])
        angles = positions[:, None] * self._speeds.astype(np.float64)
        rope = (np.stack([np.cos(angles), np.sin(angles)], 1) * self._rope_scale).astype(np.float32)
        ends = np.cumsum([0, *counts]) * (blocks.heads // blocks.kv_heads)
        tiles = [
            (first, min(first + QUERIES, end))
            for start, end in itertools.pairwise(ends.tolist())
            for first in range(start, end, QUERIES)
        ]
        return Batch(
            positions, np.repeat(range(len(work)), counts), pages, keys, values, rope, np.array(tiles)
        )

    def _multiply(self, rows: Array, linear: Linear, tiling: Tiling) -> Array:
        out = aligned((len(rows), linear.scales.shape[1]), "float32")
        levels = empty_levels(len(rows), rows.shape[1], self._bits)
        self._team.run(
            [len(rows), _PARTS_FOR_A_THREAD * self._team.size],
            lambda schedule: run_linear(schedule, out, rows, levels, linear, tiling),
        )
        return out

    def _tiling(self, tokens: int) -> Tiling:
        return Tiling(*self._tilings[bisect.bisect_left(BATCH_SIZES[:-1], tokens)].tolist())

    def _make_room(self, stored: Mapping[str, Sequence[nn.Linear]], names: list[str]) -> Linear:
        first = stored[names[0]]
        linear = empty_linear(len(names), sum(each.out_features for each in first), first[0].in_features)
        for block, name in enumerate(names):
            self._places[name], output = (linear, block), 0
            for each in stored[name]:
                if each.bias is not None:
                    linear.bias[block, output : output + each.out_features] = _floats(each.bias)
                output += each.out_features
        return linear


def _describe(decoder: Any, linears: tuple[Linear, ...]) -> Blocks:
    config, attentions = decoder.config, [layer.self_attn for layer in decoder.layers]
    size = attentions[0].head_dim
    norms = [
        norm for layer in decoder.layers for norm in (layer.input_layernorm, layer.post_attention_layernorm)
    ]
    head_norms = [
        [
            _floats(getattr(attention, name).weight)
            for name in ("q_norm", "k_norm")
            if hasattr(attention, name)
        ]
        for attention in attentions
    ]
    window = config.sliding_window if config.model_type == "mistral" else None
    return Blocks(
        linears,
        np.array([_floats(norm.weight) for norm in (*norms, decoder.norm)]),
        np.array(head_norms, np.float32).reshape(len(attentions), len(head_norms[0]), size),
        np.array([getattr(attention, "use_rope", True) for attention in attentions], bool),
        np.array([getattr(attention, "sliding_window", window) or 2**31 for attention in attentions]),
        config.num_attention_heads,
        config.num_key_value_heads,
        size,
        config.intermediate_size,
        float(config.rms_norm_eps),
    )


def _floats(tensor: Tensor) -> Array:
    return tensor.detach().float().numpy()

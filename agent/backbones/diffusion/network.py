"""The Llama-style transformer that the diffusion families share. Each gives it an attention mask."""

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from lampwright.agent.backbones.diffusion.families.family import Shape

KeysAndValues = tuple[Tensor, Tensor]  # each [batch, kv_heads, canvas, head_size]
Rope = tuple[Tensor, Tensor]  # the cosines and signed sines, each [positions, 1, head_size]


class RMSNorm(nn.Module):
    def __init__(self, width: int, eps: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        # The publishers round to the model's dtype before the weight, which torch's RMSNorm does not.
        return rms_norm(x.float(), x.shape[-1:], eps=self.eps).to(x.dtype) * self.weight


def rotate(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    """Rotary embedding that pairs channel j with j + head_size / 2."""
    wide = x.to(cos.dtype)
    return torch.addcmul(wide * cos, wide.roll(x.shape[-1] // 2, -1), signed_sin).to(x.dtype)


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.attention_norm = RMSNorm(shape.width, shape.norm_eps)
        self.qkv = nn.Linear(shape.width, sum(shape.qkv_widths), bias=shape.qkv_bias)
        if shape.qk_norm:
            self.q_norm = RMSNorm(shape.head_size, shape.norm_eps)
            self.k_norm = RMSNorm(shape.head_size, shape.norm_eps)
        self.attention_out = nn.Linear(shape.qkv_widths[0], shape.width, bias=False)
        self.mlp_norm = RMSNorm(shape.width, shape.norm_eps)
        self.gate_up = nn.Linear(shape.width, 2 * shape.mlp_width, bias=False)
        self.down = nn.Linear(shape.mlp_width, shape.width, bias=False)

    def forward(
        self, x: Tensor, rope: Rope, mask: Tensor | None, kept: KeysAndValues | None, start: int, rows: slice
    ) -> Tensor:
        shape = self.shape
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (-1, shape.head_size))
        qk, v = qkv.split([shape.heads + shape.kv_heads, shape.kv_heads], dim=2)  # [batch, rows, heads, size]
        if shape.qk_norm:
            qk = torch.cat([self.q_norm(qk[:, :, : shape.heads]), self.k_norm(qk[:, :, shape.heads :])], 2)
        q, k = rotate(qk, *rope).transpose(1, 2).split([shape.heads, shape.kv_heads], dim=1)
        v = v.transpose(1, 2)
        if kept is not None:
            fresh = slice(start, start + x.shape[1])
            kept[0][:, :, fresh], kept[1][:, :, fresh] = k, v
            k, v = kept
        grouped = shape.kv_heads != shape.heads
        mixed = scaled_dot_product_attention(q[:, :, rows], k, v, attn_mask=mask, enable_gqa=grouped)
        x = x[:, rows] + self.attention_out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=-1)
        return x + self.down(silu(gate) * up)  # type: ignore[no-any-return]


class Network(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.norm = RMSNorm(shape.width, shape.norm_eps)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)

    def forward(
        self,
        tokens: Tensor,
        visible: Tensor | None = None,
        *,
        cache: list[KeysAndValues] | None = None,
        start: int = 0,
        origin: int = 0,
        wanted: slice = slice(None),
    ) -> Tensor:
        """Final hidden states [batch, wanted, width] of `tokens`, which stand at `start` on the canvas.

        `visible` is the attention mask. With a `cache`, these rows' keys and values replace the kept
        ones, and the rest of the canvas is seen as it was kept. The last layer computes only `wanted`.
        Rope counts from `origin`, which matters only to keys that are carried to another canvas.
        """
        x = self.embedding(tokens)
        rope = self._rope(torch.arange(tokens.shape[1], device=x.device) + (start - origin), x.dtype)
        for index, layer in enumerate(self.layers):
            rows = wanted if index == len(self.layers) - 1 else slice(None)
            x = layer(x, rope, visible, cache[index] if cache else None, start, rows)
        return self.norm(x)  # type: ignore[no-any-return]

    def new_cache(self, batch: int, canvas: int) -> list[KeysAndValues]:
        size = (batch, self.shape.kv_heads, canvas, self.shape.head_size)
        like = self.embedding.weight
        return [(like.new_zeros(size), like.new_zeros(size)) for _ in self.layers]

    def _rope(self, positions: Tensor, dtype: torch.dtype) -> Rope:
        size = self.shape.head_size
        speeds = 1 / self.shape.rope_theta ** (torch.arange(0, size, 2, device=positions.device) / size)
        angles = (positions[:, None] * speeds)[:, None]  # [rows, 1, size / 2]
        cos, sin = angles.cos(), angles.sin()
        dtype = torch.float32 if self.shape.rope_in_float32 else dtype
        return torch.cat([cos, cos], -1).to(dtype), torch.cat([-sin, sin], -1).to(dtype)

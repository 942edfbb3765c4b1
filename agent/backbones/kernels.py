"""Linear layers for the CPU whose weights are laid out once for oneDNN. They give no gradients."""

import math

import torch
from torch import Tensor, nn

ROTATION_BLOCK = 64


class PackedLinear(nn.Module):
    """The same products as `nn.Linear`, without repacking the weights at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, 32), bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, self._weight, self._bias, "none", [], "")
        return y


def hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(size)


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Rotated int8 weights [out, in], and a scale for each output."""
    rotated = (weight.float().reshape(-1, ROTATION_BLOCK) @ hadamard(ROTATION_BLOCK)).view(weight.shape)
    scales = rotated.abs().amax(-1).clamp_min(1e-12) / 127
    return rotated.div_(scales[:, None]).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    """Int8 weights times int8 activations, with a scale for each token.

    A few huge channels would leave no levels for the rest. The same orthogonal rotation of weights and
    activations spreads them over their block without changing the product, and needs no calibration.
    """

    def __init__(self, weight: Tensor, scales: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.onednn.qlinear_prepack(weight, [8, weight.shape[1]])
        self._zero_points = torch.zeros(len(scales), dtype=torch.long)
        self._bias = None if bias is None else bias.float()
        self._rotate = PackedLinear(hadamard(ROTATION_BLOCK), None)
        # Without VNNI, products are summed in pairs in 16 bits, which 8-bit activations would overflow.
        self._levels = 127 if torch.cpu._is_vnni_supported() else 63
        self._scales = scales / self._levels
        # The zero point, and a half so that truncating rounds.
        self._offset = torch.tensor(self._levels + 1.5)

    def forward(self, x: Tensor) -> Tensor:
        rotated = self._rotate.forward(x.reshape(-1, ROTATION_BLOCK)).view(-1, x.shape[-1])
        peak = rotated.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
        levels = torch.addcdiv(self._offset, rotated, peak, value=self._levels).to(torch.uint8)
        y: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1.0, self._levels + 1, self._weight, self._scales, self._zero_points,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        y = y.mul_(peak) if self._bias is None else torch.addcmul(self._bias, y, peak)
        return y.view(*x.shape[:-1], -1)

"""The two ways to run a causal model in int8 on a CPU: our compiled decoder, or torch's own products."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from lampwright.agent.backbones.causal.compiled import activation_bits, can_compile, instruction_set
from lampwright.agent.backbones.causal.model import CausalModel, joined, joined_bias
from lampwright.agent.backbones.kernels import ROTATION_BLOCK, Int8Linear, has_vnni, quantise

Advance = Callable[[Sequence[nn.Linear]], None]
"""Told of the layers that have just been quantised."""

_LAYOUT = 2  # A change to the compiled decoder's weights or arithmetic needs a new number.


class Int8Kernels(Protocol):
    @property
    def recipe(self) -> tuple[object, ...]:
        """What the prepared weights and their check depend on, besides the checkpoint."""

    @property
    def cache_dtype(self) -> torch.dtype:
        """Of keys and values."""

    def quantise(self, model: CausalModel, advance: Advance) -> dict[str, Tensor]:
        """Switches the model to int8, and returns the tensors that `restore` needs."""

    def restore(self, model: CausalModel, read: Callable[[str], Tensor]) -> None: ...


def kernels_for(model: CausalModel) -> list[Int8Kernels]:
    """The fastest come first. Each later one rounds less, for a model that the one before it damages."""
    if can_compile(model.decoder):
        return [_Compiled(bits) for bits in activation_bits()]
    # In a batch, float32 caches take as long to read as the weights, but some models' scores need them.
    return [_Torch(torch.float16), _Torch(torch.float32)]


class _Compiled:
    cache_dtype = torch.float16

    def __init__(self, bits: int) -> None:
        self._bits, self.recipe = bits, (instruction_set(), bits, _LAYOUT)

    def quantise(self, model: CausalModel, advance: Advance) -> dict[str, Tensor]:
        decoder = model.use_compiled(self._bits)
        decoder.pack(model.stored, advance)
        decoder.tune()
        return decoder.tensors

    def restore(self, model: CausalModel, read: Callable[[str], Tensor]) -> None:
        for name, tensor in model.use_compiled(self._bits).tensors.items():
            tensor.copy_(read(name))


class _Torch:
    def __init__(self, cache_dtype: torch.dtype) -> None:
        self.cache_dtype, self.recipe = cache_dtype, (ROTATION_BLOCK, has_vnni(), cache_dtype)

    def quantise(self, model: CausalModel, advance: Advance) -> dict[str, Tensor]:
        tensors = {}
        for name, linears in model.stored.items():
            if linears[0].in_features % ROTATION_BLOCK == 0:
                tensors[name], tensors[f"{name}.scales"] = quantise(joined(linears)[0])
            advance(linears)
        self.restore(model, tensors.__getitem__)
        return tensors

    def restore(self, model: CausalModel, read: Callable[[str], Tensor]) -> None:
        def make(name: str, linears: Sequence[nn.Linear]) -> nn.Module:
            if linears[0].in_features % ROTATION_BLOCK:
                return model.precision.linear(*joined(linears))
            return Int8Linear(read(name), read(f"{name}.scales"), joined_bias(linears))

        model.use(make)

"""Which device and number format a model runs in, and the linear layers that go with them."""

import importlib.util
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch
from torch import Tensor, nn

from lampwright.agent.backbones.kernels import (
    ROTATION_BLOCK,
    Int8Linear,
    PackedLinear,
    has_int8_kernels,
    has_onednn,
    has_vnni,
    quantise,
)
from lampwright.tasks.errors import InputError

# Below this width oneDNN's overhead for each call costs more than packing saves.
_NARROWEST_PACKED = 128
# Below this many parameters a model is quick in float32, and rounding hurts it most.
_SMALLEST_REDUCED = 50e6
# The share of a card that weights may take, leaving the rest for activations and caches.
WEIGHTS_SHARE = 0.8
# A container's limit on memory, under cgroups 2 and 1.
_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@dataclass(frozen=True)
class Precision:
    device: torch.device
    name: str
    """float32, bfloat16, int8 or int4."""
    packed: bool = True
    """Whether float weights on a CPU may be laid out for oneDNN, which torch.compile cannot trace."""

    @property
    def dtype(self) -> torch.dtype:
        """Of activations, and of whatever is not a converted linear layer."""
        reduced = self.name != "float32" and (self.name == "bfloat16" or self.device.type != "cpu")
        return torch.bfloat16 if reduced or self.name == "int4" else torch.float32

    @property
    def weight_bytes(self) -> float:
        return {"float32": 4, "bfloat16": 2, "int8": 1, "int4": 0.5}[self.name]

    @property
    def is_cpu_int8(self) -> bool:
        return (self.device.type, self.name) == ("cpu", "int8")

    @property
    def full_batch(self) -> int:
        """About how many tokens make a pass's arithmetic take as long as reading its weights does."""
        if self.device.type != "cpu":
            return 32
        return 4 if self.is_cpu_int8 and not has_vnni() else 8

    def convert(self, module: nn.Module) -> None:
        """Replace each linear child by the fastest one at this precision."""
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, self.linear(child.weight.data, child.bias))

    def linear(self, weight: Tensor, bias: Tensor | None) -> nn.Module:
        if self.is_cpu_int8 and weight.shape[1] % ROTATION_BLOCK == 0:
            return Int8Linear(*quantise(weight), bias)
        weight = weight.to(self.device, self.dtype)
        bias = None if bias is None else bias.detach().to(weight)
        if self.name in ("int8", "int4") and not self.is_cpu_int8:
            return self._bitsandbytes(weight, bias)
        may_pack = self.packed and self.device.type == "cpu" and _can_pack(self.dtype)
        if may_pack and weight.shape[1] >= _NARROWEST_PACKED:
            return PackedLinear(weight, bias)
        return _holding(
            nn.Linear(weight.shape[1], len(weight), device="meta"), nn.Parameter(weight, False), bias
        )

    def _bitsandbytes(self, weight: Tensor, bias: Tensor | None) -> nn.Module:
        bnb = importlib.import_module("bitsandbytes.nn")

        # These parameters quantise themselves when they move from the host to their device.
        layer: nn.Linear
        if self.name == "int8":
            layer = bnb.Linear8bitLt(
                weight.shape[1], len(weight), has_fp16_weights=False, threshold=6.0, device="meta"
            )
            _holding(layer, bnb.Int8Params(weight.cpu(), requires_grad=False), bias)
        else:
            layer = bnb.Linear4bit(
                weight.shape[1], len(weight), compute_dtype=self.dtype, quant_type="nf4", device="meta"
            )
            _holding(layer, bnb.Params4bit(weight.cpu(), quant_type="nf4", module=layer), bias)
        moved: nn.Module = layer.to(self.device)
        return moved


def _holding(layer: nn.Linear, weight: nn.Parameter, bias: Tensor | None) -> nn.Linear:
    layer.weight = weight
    layer.register_parameter("bias", None if bias is None else nn.Parameter(bias, False))
    return layer


def _can_pack(dtype: torch.dtype) -> bool:
    return has_onednn() and (dtype == torch.float32 or has_native_bfloat16())


def has_native_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def has_bitsandbytes() -> bool:
    return importlib.util.find_spec("bitsandbytes") is not None


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return torch.device(name)


def card_bytes(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).total_memory) if device.type == "cuda" else 0


def memory_bytes(device: torch.device) -> int:
    limits = [int(psutil.virtual_memory().total)]
    for file in _LIMITS:
        with suppress(OSError, ValueError):  # The file is missing, or says "max".
            limits.append(int(file.read_text()))
    return card_bytes(device) or min(limits)


def choose_precision(name: str, device: torch.device, parameters: float, *, checks_int8: bool) -> Precision:
    """`auto` picks int8 on a CPU only for a loader that `checks_int8` against float32."""
    if name == "auto":
        name = fastest_safe(device, parameters, checks_int8)
    precision = Precision(device, name)
    if precision.is_cpu_int8:
        if not has_int8_kernels():
            raise InputError("This torch has no int8 kernels for this processor. Use --precision float32.")
    elif name in ("int8", "int4") and not has_bitsandbytes():
        raise InputError(f"{name} on {device} needs bitsandbytes. In the checkout: pip install '.[quantise]'")
    return precision


def fastest_safe(device: torch.device, parameters: float, checks_int8: bool) -> str:
    if parameters < _SMALLEST_REDUCED:
        return "float32"
    if device.type == "cuda":
        room = WEIGHTS_SHARE * card_bytes(device) / parameters  # in bytes for each parameter
        return "bfloat16" if room >= 2 else "int8" if room >= 1.15 else "int4"
    if device.type == "cpu" and checks_int8 and has_int8_kernels():
        return "int8"
    return "bfloat16" if device.type == "cpu" and has_native_bfloat16() else "float32"

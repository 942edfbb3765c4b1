"""The int8 decoder for x86 processors, which numba compiles for the one that it runs on.

A token's arithmetic never depends on the other tokens of its pass, on the threads or on the tuning. So
drafts, batches and kept prefixes change no bit of a result.
"""

import importlib
from functools import cache
from typing import Any

import torch

_FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
_FIXED_ROPES = ("default", "linear", "llama3", "yarn")
_MULTIPLE = 64  # The rotation and attention's tiles take so many channels at a time.


def can_compile(decoder: Any) -> bool:
    """Whether a transformers decoder does just what the compiled one does, and this machine can run that."""
    config = decoder.config
    if config.model_type not in _FAMILIES:
        return False
    size, rope = decoder.layers[0].self_attn.head_dim, decoder.rotary_emb
    return (
        config.hidden_act == "silu"
        and rope.rope_type in _FIXED_ROPES
        and 2 * len(rope.inv_freq) == size
        and all(width % _MULTIPLE == 0 for width in (size, config.hidden_size, config.intermediate_size))
        and instruction_set() is not None
    )


def activation_bits() -> tuple[int, ...]:
    """The sizes that activations may be rounded to here, the fastest first."""
    return (8, 16) if "VNNI" in str(instruction_set()) else (16,)


@cache
def instruction_set() -> str | None:
    """The vector instructions that the decoder uses here, or None where it cannot run."""
    if not torch.cpu._is_avx2_supported():
        return None
    try:
        name: str | None = importlib.import_module(f"{__name__}.vectors").INSTRUCTION_SET
    except (ImportError, OSError):  # Numba is missing, or refuses this numpy, or may not make code.
        return None
    return name

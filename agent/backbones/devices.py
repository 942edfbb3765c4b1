"""Choosing a device, and what it has room and kernels for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from lampwright.tasks.errors import InputError, LampwrightError

# A container's limit on memory, under cgroups 2 and 1.
_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_FIRST_WITH_BFLOAT16 = (8, 0)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether it is native. Older cards and most processors only emulate it, slowly."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _FIRST_WITH_BFLOAT16
    return device.type != "cpu" or torch.cpu._is_avx512_bf16_supported()


def free_bytes(device: torch.device) -> int:
    """What a card has left. For a CPU it is the whole memory, since a system gives back its caches."""
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    limits = [int(psutil.virtual_memory().total)]
    for file in _LIMITS:
        with suppress(OSError, ValueError):  # The file is missing, or says "max".
            limits.append(int(file.read_text()))
    return min(limits)


@contextmanager
def explaining_no_room(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise LampwrightError(f"The device ran out of memory {what}. {advice}") from None

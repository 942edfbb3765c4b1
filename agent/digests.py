"""Digests of what a run is made with, so that a resumed run notices an edit and does not mind a move."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from lampwright.agent.backbones.card import ModelCard
from lampwright.memory.store import Memory

# Training changes every tensor, so a part of each file of weights tells models apart.
_SAMPLED_BYTES = 2**20
_DIGEST_OF_SECRET = re.compile("sha256:[0-9a-f]{16}")


def of_checker(check: str | Callable[..., object]) -> str | None:
    """Of its file, or of a callable's source. Other files that it imports or reads are not seen."""
    with suppress(OSError, TypeError):
        if not isinstance(check, str):
            return _digest([inspect.getsource(check).encode()])
        file, _, function = check.rpartition(":")
        return _digest([*Path(file).expanduser().read_bytes().splitlines(), function.encode()])
    return None


def of_model(card: ModelCard | None) -> str | None:
    """None unless it is a folder. A model of the hub has its revision instead."""
    if card is None or card.folder is None or card.revision:
        return None
    parts = [(card.folder / "config.json").read_bytes()]
    for path in sorted(card.folder.glob("*.safetensors")):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _SAMPLED_BYTES))
            parts.append(file.read())
    return _digest(parts)


def of_secret(value: object) -> str:
    """A digest stays as it is, so that what an earlier release recorded in full can be compared."""
    if isinstance(value, str) and _DIGEST_OF_SECRET.fullmatch(value):
        return value
    return f"sha256:{_digest([json.dumps(value, sort_keys=True).encode()])}"


def of_memory(memory: Memory) -> str:
    with memory.frozen_view():
        entries = (ascii((e.id, e.text, e.evidence, e.helped, e.harmed)).encode() for e in memory.entries())
        return _digest([_digest(entries).encode(), str(memory.stats().episodes).encode()])


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part + b"\n")
    return digest.hexdigest()[:16]

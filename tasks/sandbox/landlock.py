"""Landlock rules, which decide the files that a Linux process may open. See landlock(7)."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntFlag
from pathlib import Path

from lampwright.tasks.sandbox.child import call_libc

_CREATE_RULESET = 444
_ADD_RULE = 445
_ASK_VERSION = 1
_PATH_BENEATH = 1

# How many kinds of file access each version knows. A kind that a ruleset does not name stays allowed.
_RIGHTS_KNOWN = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16}


class _Right(IntFlag):
    WRITE_FILE = 1 << 1
    READ_FILE = 1 << 2
    READ_DIR = 1 << 3
    REMOVE_DIR = 1 << 4
    REMOVE_FILE = 1 << 5
    MAKE_DIR = 1 << 7
    MAKE_FILE = 1 << 8
    MOVE = 1 << 13
    TRUNCATE = 1 << 14


@contextmanager
def ruleset(readable: Iterable[str], scratch: Path) -> Iterator[int]:
    """Yields a descriptor for rules that allow these paths alone. Raises OSError without Landlock."""
    version = call_libc("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION)
    known = (1 << _RIGHTS_KNOWN[min(version, max(_RIGHTS_KNOWN))]) - 1
    descriptor = call_libc("syscall", _CREATE_RULESET, struct.pack("=Q", known), 8, 0)
    try:
        for path in readable:
            _allow(descriptor, path, _Right.READ_FILE | (_Right.READ_DIR if Path(path).is_dir() else 0))
        _allow(descriptor, os.devnull, _Right.READ_FILE | _Right.WRITE_FILE)
        _allow(descriptor, str(scratch), sum(_Right) & known)
        yield descriptor
    finally:
        os.close(descriptor)


def _allow(descriptor: int, path: str, rights: int) -> None:
    target = os.open(path, os.O_PATH)
    try:
        call_libc("syscall", _ADD_RULE, descriptor, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
    finally:
        os.close(target)

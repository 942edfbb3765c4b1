"""Writing a file so that it is either whole or as it was."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, EIO, ENOSPC
from pathlib import Path

from lampwright.tasks.errors import InputError, LampwrightError


@contextmanager
def replacing(path: Path, *, memory: Path) -> Iterator[Path]:
    """Yields a new file beside `path`, which takes its place once it is safely on disk."""
    target = path.resolve()
    partial = target.with_name(f".lampwright-{secrets.token_hex(4)}.partial")
    try:
        refuse_to_replace(target, memory)
        partial.touch(target.stat().st_mode & 0o777 | 0o600 if target.exists() else 0o666, exist_ok=False)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        failure = LampwrightError if error.errno in (ENOSPC, EDQUOT, EFBIG, EIO) else InputError
        raise failure(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def opening_of(path: Path) -> bytes:
    """The file's first bytes, by which a command knows its own output. There are none if it is missing."""
    try:
        with path.open("rb") as file:
            return file.read(512)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b""
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def refuse_to_replace(target: Path, memory: Path) -> None:
    if target == memory.resolve() or (target.exists() and memory.exists() and target.samefile(memory)):
        raise InputError(f"{target} is the memory itself. Name another file.")
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not a file.")
    # SQLite would apply the old database's log to the new file.
    if Path(f"{target}-wal").exists():
        raise InputError(f"{target} is a database that is in use. Name another file.")

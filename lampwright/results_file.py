"""A results file: one JSON result a line, written as they come."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lampwright.agent.result import Result, dotted
from lampwright.tasks.errors import InputError, LampwrightError

SPEED_SETTINGS = ("concurrency", "compile", "speculate", "device", "ray", "workers", "tracing")
"""These leave results as they are, so a run may be continued with other values."""

_OPENING = b'{"format":'
_FORMAT = Result.model_fields["format"].default


def read_results(path: Path) -> Iterator[Result]:
    """Every whole result. A last line that a kill cut short is passed over."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    with file:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(b"\xef\xbb\xbf")
            if not line.strip() or _is_torn(line):
                continue
            try:
                result = Result.model_validate_json(line)
            except ValidationError:
                raise InputError(f"{path}, line {number}: this is not a Lampwright result.") from None
            if result.format > _FORMAT:
                raise InputError(f"{path} was written by a newer Lampwright (format {result.format}).")
            yield result


def _is_torn(line: bytes) -> bool:
    if line.endswith(b"\n") or not _OPENING.startswith(line[: len(_OPENING)]):
        return False
    try:
        json.JSONDecoder().raw_decode(line.decode(errors="replace"))
    except ValueError:
        return True
    return False


def recorded_settings(run: Mapping[str, Any]) -> dict[str, Any]:
    """A result's settings under their dotted names, and the model's revision."""
    settings = run.get("settings")
    return {"model_revision": run.get("model_revision")} | dotted(
        settings if isinstance(settings, dict) else {}
    )


class ResultsWriter:
    """Appends to a file that `read_results` has accepted, and keeps other runs out of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = path.open("a+b", buffering=0)
        except OSError as error:
            raise InputError(f"Cannot write to {path}: {error.strerror}.") from error
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise InputError(f"Another run is writing to {path}.") from None

    def mend(self) -> None:
        """Leave the file ending in a whole line."""
        with self._path.open("rb") as lines:
            last = b"".join(line for line in lines if not line.endswith(b"\n"))
        if last and _is_torn(last):
            self._file.truncate(self._path.stat().st_size - len(last))
        elif last:
            self._file.write(b"\n")

    def append(self, results: Iterable[Result]) -> None:
        unwritten = memoryview("".join(result.model_dump_json() + "\n" for result in results).encode())
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise LampwrightError(
                f"Cannot write to {self._path}: {error.strerror}. The same command continues the run."
            ) from error

    def close(self) -> None:
        self._file.close()

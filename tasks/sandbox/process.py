"""Runs one program: starts its process, holds it to its limits, and cleans up after it."""

import marshal
import math
import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, cast

from lampwright.tasks.sandbox import interpreter
from lampwright.tasks.sandbox.child import OUT_OF_MEMORY
from lampwright.tasks.sandbox.confinement import Confinement, Launch
from lampwright.tasks.sandbox.disk import exceeds_allowance

Status = Literal["ok", "error", "timeout", "memory", "output-limit"]
_Ending = tuple[Status, str]
"""The text is a remark to add to the program's output, and may be empty."""

_CHECK_EVERY_SECONDS = 0.02

# Reads the program's process id, waits for its input to close, then kills the program and cleans up. That
# input closes however we end, so a normal run, Ctrl-C and kill -9 all take this one path.
_WATCHDOG = """
exec 2>/dev/null
read group; read _
kill -s KILL -- "-$group"
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
"""


@dataclass(frozen=True)
class Limits:
    seconds: float = 10
    memory_bytes: int = 10**9
    output_bytes: int = 10**6
    disk_bytes: int = 64 * 10**6


@dataclass(frozen=True)
class Execution:
    output: str
    """This is what the program printed, then its traceback or the limit that stopped it."""
    status: Status


def execute(code: str, confinement: Confinement, limits: Limits) -> Execution:
    printed = bytearray()
    with _started(code, confinement, limits) as (process, scratch):
        status, remark = _watch(process, scratch, limits, printed)
    output = interpreter.without_paths(printed[: limits.output_bytes].decode(errors="replace"), scratch)
    return Execution(f"{output.rstrip()}\n{remark}".lstrip("\n") if remark else output, status)


@contextmanager
def _started(
    code: str, confinement: Confinement, limits: Limits
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    scratch = Path(tempfile.mkdtemp(prefix="lampwright-")).resolve()
    with (
        _spawn(["/bin/sh", "-c", _WATCHDOG, "sh", str(scratch)], {"PATH": os.defpath}, Path("/")) as watchdog,
        confinement(scratch, limits.disk_bytes) as launch,
        _spawn(
            [*launch.wrapper, *interpreter.COMMAND], interpreter.environment(scratch), scratch, launch.ruleset
        ) as process,
    ):
        to_watchdog, job = cast(IO[bytes], watchdog.stdin), cast(IO[bytes], process.stdin)
        try:
            # The watchdog hears of the process before the process gets any code to run.
            to_watchdog.write(b"%d\n" % process.pid)
            to_watchdog.flush()
            with suppress(BrokenPipeError), job:
                job.write(_job(code, launch, limits))
            yield process, scratch
        finally:
            watchdog.communicate()


def _spawn(
    command: list[str], environment: dict[str, str], folder: Path, descriptor: int | None = None
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        cwd=folder,
        pass_fds=() if descriptor is None else (descriptor,),
        start_new_session=True,
    )


def _job(code: str, launch: Launch, limits: Limits) -> bytes:
    rlimits = {
        "RLIMIT_CORE": 0,
        "RLIMIT_NOFILE": 64,
        "RLIMIT_FSIZE": limits.disk_bytes,
        # The clock comes first. This ends a program while we are suspended and cannot watch it.
        "RLIMIT_CPU": math.ceil(limits.seconds) + 1,
    }
    if sys.platform != "darwin":  # macOS refuses a limit below the address space that it maps at start.
        rlimits["RLIMIT_AS"] = limits.memory_bytes
    return marshal.dumps(
        {
            "code": code,
            "packages": interpreter.packages(),
            "rlimits": rlimits,
            "ruleset": launch.ruleset,
            "syscall_filter": launch.syscall_filter,
        }
    )


def _watch(process: subprocess.Popen[bytes], scratch: Path, limits: Limits, printed: bytearray) -> _Ending:
    """Collects output until the program ends or passes a limit."""
    deadline = time.monotonic() + limits.seconds
    with selectors.DefaultSelector() as selector:
        output = selector.register(cast(IO[bytes], process.stdout), selectors.EVENT_READ).fd
        while True:
            ended = process.poll() is not None
            if selector.select(0 if ended else _CHECK_EVERY_SECONDS):
                if chunk := os.read(output, 1 << 16):
                    printed += chunk
                elif ended:
                    return _ending(process.returncode, limits)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_CHECK_EVERY_SECONDS)
            elif ended:
                return _ending(process.returncode, limits)
            if len(printed) > limits.output_bytes:
                return "output-limit", f"Stopped: the program printed over {limits.output_bytes:,} bytes."
            if time.monotonic() > deadline:
                return "timeout", f"Stopped: the program ran for over {limits.seconds:g} s."
            if exceeds_allowance(scratch, process.pid, limits.disk_bytes + len(printed)):
                return (
                    "output-limit",
                    f"Stopped: the program wrote over {limits.disk_bytes:,} bytes of files.",
                )


def _ending(exit_code: int, limits: Limits) -> _Ending:
    if exit_code == OUT_OF_MEMORY:
        return "memory", f"Stopped: the program needed over {limits.memory_bytes:,} bytes of memory."
    if exit_code in (0, 1):
        return ("error" if exit_code else "ok"), ""
    return "error", f"The program crashed with exit code {exit_code}."

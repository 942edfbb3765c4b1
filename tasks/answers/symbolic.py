"""Computer algebra in a child process, so that its time bound holds in any thread.

math-verify's own time-outs are signals, which reach only the main thread and cannot stop a long
multiplication. The child ends itself at the limit, and the next comparison starts another. The limit is
on processor time, so a busy machine gives the same verdicts as an idle one.
"""

import atexit
import contextlib
import functools
import json
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

from lampwright.tasks.errors import LampwrightError, ProblemError

SECONDS = 5


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: list[str]) -> bytes:
        """The child's reply, which is empty if it ended without one."""
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                reply = self._exchange(request)
            finally:
                if not reply:  # It ran out of time, or we were interrupted with a reply still to come.
                    self.stop()
            return reply

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        self.stop()
        script = Path(__file__).with_name("symbolic_worker.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", script, str(SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        # Without this, a broken installation would mark every expression wrong.
        if self._exchange(["equivalent", "x + 1", "1 + x"]).strip() != b"true":
            raise LampwrightError("math-verify did not start. Try `python -c 'import math_verify'`.")

    def _exchange(self, request: list[str]) -> bytes:
        assert self._process and self._process.stdin and self._process.stdout  # noqa: PT018
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        return self._process.stdout.readline()


_worker = _Worker()
atexit.register(_worker.stop)


def equivalent(target: str, answer: str) -> bool:
    """Whether two pieces of LaTeX are equal. Raises ProblemError if that is not decided in time."""
    return _result("equivalent", target, answer) is True


def value_of(latex: str) -> Fraction | None:
    """The first 30 digits of an expression that is one real number."""
    digits = _result("value_of", latex)
    return Fraction(digits) if isinstance(digits, str) else None


def _result(*request: str) -> object:
    if reply := _reply(request):
        return json.loads(reply)
    raise ProblemError(
        f"The answer could not be compared with the target within {SECONDS} seconds of processor time."
    )


@functools.lru_cache(maxsize=4096)
def _reply(request: tuple[str, ...]) -> bytes:
    return _worker.ask(list(request))

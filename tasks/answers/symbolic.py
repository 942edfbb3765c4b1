"""Computer algebra in a child process, so that its time bound holds in any thread.

math-verify's own time-outs are signals, which reach only the main thread and cannot stop a long
multiplication. The child ends itself at the deadline, and the next comparison starts another.
"""

import atexit
import contextlib
import functools
import json
import subprocess
import sys
import threading
from pathlib import Path

from lampwright.tasks.errors import LampwrightError

SECONDS = 5


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, target: str, answer: str) -> bool | None:
        with self._lock:
            reply = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                reply = self._exchange([target, answer])
            finally:
                if not reply:  # out of time, or interrupted with a reply still to come
                    self.stop()
            return reply.strip() == b"true" if reply else None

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
        if self._exchange(["x + 1", "1 + x"]).strip() != b"true":
            raise LampwrightError("math-verify did not start. Try `python -c 'import math_verify'`.")

    def _exchange(self, request: list[str]) -> bytes:
        assert self._process and self._process.stdin and self._process.stdout  # noqa: PT018
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        return self._process.stdout.readline()


_worker = _Worker()
atexit.register(_worker.stop)


@functools.lru_cache(maxsize=4096)
def equivalent(target: str, answer: str) -> bool | None:
    """Whether two pieces of LaTeX are equal, or None if that was not decided in time."""
    return _worker.ask(target, answer)

"""Progress told through notices, which suit a log and a waiting prompt alike."""

from collections.abc import Callable

_STEPS = 10


class ProgressNotice(str):
    """A notice that brings the one before it up to date, so a terminal may draw it in that one's place."""


class ProgressBar:
    def __init__(self, label: str, total: float, notify: Callable[[str], None], done: float = 0) -> None:
        self._label, self._total, self._notify, self._done, self._shown = label, total, notify, done, -1
        self.advance(0)

    def advance(self, amount: float) -> None:
        self._done += amount
        if (steps := min(_STEPS, int(_STEPS * self._done // self._total))) > self._shown:
            text = f"  [{'##' * steps:.<{2 * _STEPS}}] {steps / _STEPS:4.0%} {self._label}"
            self._notify(ProgressNotice(text) if self._shown >= 0 else text)
            self._shown = steps

    def finish(self) -> None:
        self.advance(self._total)

"""Progress bars, read through a terminal emulator."""

import io
from contextlib import nullcontext

import pyte
import pytest
from rich.console import Console

from lampwright import terminal
from lampwright.agent.backbones import hub
from lampwright.agent.backbones.progress import ProgressBar

FULL = "  [####################] 100%"


def written(monkeypatch, *, is_terminal, width=60):
    console = Console(file=io.StringIO(), force_terminal=is_terminal, width=width, _environ={"TERM": "xterm"})
    monkeypatch.setattr(terminal, "err", console)

    def lines():
        screen = pyte.Screen(width, 30)
        pyte.Stream(screen).feed(console.file.getvalue().replace("\n", "\r\n"))
        return [line.rstrip() for line in screen.display if line.strip()]

    return lines


def fill(bar, steps):
    for _ in range(steps):
        bar.advance(1)


@pytest.mark.parametrize("has_spinner", [False, True])
@pytest.mark.parametrize("width", [60, 31])
def test_a_bar_is_drawn_in_place_and_erases_nothing_else(monkeypatch, has_spinner, width):
    lines = written(monkeypatch, is_terminal=True, width=width)
    with terminal.err.status("Loading") if has_spinner else nullcontext():
        terminal.notice("Before.")
        fill(ProgressBar("of one", 20, terminal.notice), 20)
        fill(bar := ProgressBar("of two", 20, terminal.notice), 10)
        terminal.notice("Between.")
        fill(bar, 10)
    half = "  [##########..........]  50% of two"
    expected = ["Before.", f"{FULL} of one", half, "Between.", f"{FULL} of two"]
    assert lines() == [line[:width] for line in expected]


def test_a_log_gets_a_line_for_each_tenth_of_a_download(monkeypatch):
    lines = written(monkeypatch, is_terminal=False)
    download = hub._progress(terminal.notice)(desc="weights", total=2e9, initial=1e9)
    for _ in range(100):
        download.update(1e7)
    assert (len(lines()), lines()[-1]) == (6, f"{FULL} of weights (2.00 GB)")
    assert "\x1b" not in terminal.err.file.getvalue()

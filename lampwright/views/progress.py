"""A batch as it runs, and its summary."""

import time
from collections.abc import Iterable

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.text import Text

from lampwright.agent.result import Result
from lampwright.statistics import Summary
from lampwright.terminal import err, notice, out, plain
from lampwright.views.result import result_view, row

_SECONDS_BETWEEN_LOG_LINES = 10


def follow(results: Iterable[Result], total: int | None, *, show: bool = False) -> Summary:
    """Consumes the results under a live bar, or with a line now and then where stderr is a log."""
    summary, logged = Summary(), time.monotonic()
    progress = Progress(
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TextColumn("{task.fields[left]}", markup=False),
        TextColumn("{task.description}", markup=False),
        console=err,
        transient=True,
        disable=not err.is_terminal,
        redirect_stdout=out.is_terminal,
    )
    bar = progress.add_task("", total=total, left="")
    with progress:
        for result in results:
            summary.add(result)
            state = _state(summary)
            progress.update(bar, advance=1, description=state, left=_time_left(summary, total))
            if show:
                shown = Text("\n").join([plain(result.question, "bold"), result_view(result), Text()])
                (err if err.is_terminal and out.is_terminal else out).print(shown, soft_wrap=True)
            elif result.error:
                err.print(plain(f"Problem {result.id}: {result.error}", "red"), soft_wrap=True)
            ends_wave = summary.total % result.run["settings"]["batch_size"] == 0
            if progress.disable and ends_wave and time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                notice(f"{summary.total:,}/{total or '?'} {_time_left(summary, total)} {state}")
    return summary


def _time_left(summary: Summary, total: int | None) -> str:
    """Uses the results' own times, which unlike the clock are right for waves and for resumed runs."""
    if total is None:
        return ""
    minutes, seconds = divmod(round(summary.seconds / summary.total * (total - summary.total)), 60)
    return f"{minutes}:{seconds:02} left"


def _state(summary: Summary) -> str:
    right = f"{summary.correct / summary.graded:.1%} right, " if summary.graded else ""
    return f"{right}memory {summary.memory_size:,}, errors {summary.errors:,}"


def summary_view(summary: Summary) -> Text:
    calls = f"{summary.model_calls:,} model calls, {summary.forward_passes:,} forward passes"
    lines = [
        row("Accuracy", plain(summary.accuracy, "bold")),
        row("Problems", f"{summary.total:,}, with {summary.errors:,} errors"),
        row("Memory", f"{summary.learned:,} entries learned, {summary.memory_size:,} in all"),
        row("Cost", f"{calls}, {summary.seconds:,.1f} s"),
    ]
    if summary.score.has_partial_credit:
        lines.insert(1, row("Score", f"{summary.score} on average"))
    return Text("\n").join([*lines, *(Text(caveat, "yellow") for caveat in summary.caveats)])

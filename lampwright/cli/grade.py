"""`lampwright grade`: verdicts on replies that already exist."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from lampwright.cli.options import Json
from lampwright.cli.source_options import with_source_options
from lampwright.tasks import grading
from lampwright.tasks.checkers import load_checker
from lampwright.tasks.errors import LampwrightError, ProblemError
from lampwright.tasks.options import SourceOptions
from lampwright.tasks.problem import Verdict
from lampwright.tasks.replies import Replies
from lampwright.terminal import notice, out, plain, print_json

_OUTCOMES = {True: "correct", False: "wrong", None: "unscored"}
_STYLES = {"correct": "green", "wrong": "red", "unscored": "dim", "error": "yellow"}


@with_source_options
def grade(
    file: Annotated[
        str, typer.Argument(help="Rows of reply, target, question and task; - for standard input.")
    ],
    check: Annotated[
        str | None, typer.Option("--check", metavar="FILE.py:FUNCTION", help="Judge with your own function.")
    ] = None,
    reply_column: Annotated[str | None, typer.Option("--reply-column", help="The replies' column.")] = None,
    as_json: Json = False,
    *,
    reading: SourceOptions,
) -> None:
    """Grade existing replies. Loads no model."""
    checker = load_checker(check) if check is not None else None
    replies = Replies(file, reading, reply_column)
    for note in replies.notes:
        notice(note)
    counts: Counter[str] = Counter()
    for item, text, finished in replies:
        try:
            verdict = grading.grade(item.problem, text, item.target, finished=finished, checker=checker)
            outcome = _OUTCOMES[verdict.correct]
        except ProblemError as error:
            verdict, outcome = Verdict(None, None, str(error)), "error"
        counts[outcome] += 1
        if as_json:
            print_json({"id": item.problem.id, **asdict(verdict)})
        else:
            _show(item.problem.id, outcome, verdict)
    (notice if as_json else out.print)(_summary(counts))
    if counts["error"]:
        raise LampwrightError(f"{counts['error']:,} of the replies could not be judged.")


def _show(name: str, outcome: str, verdict: Verdict) -> None:
    answer = " ".join((verdict.answer or "-").split())
    reason = "" if verdict.correct else verdict.reason
    out.print(
        plain(f"{outcome:8}", _STYLES[outcome]),
        plain(f"{name}  {answer} "),
        plain(reason, "dim"),
        soft_wrap=True,
    )


def _summary(counts: Counter[str]) -> str:
    judged = counts["correct"] + counts["wrong"]
    score = (
        f"{counts['correct']:,} of {judged:,} correct ({counts['correct'] / judged:.1%})"
        if judged
        else "None judged"
    )
    return score + (f"; {counts['unscored']:,} had no target or checker." if counts["unscored"] else ".")

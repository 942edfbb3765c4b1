"""`lampwright grade`: verdicts on replies that already exist."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

import typer

from lampwright.cli.options import Json, option_group
from lampwright.cli.source_options import with_source_options
from lampwright.tasks.checkers import CHECKER_SECONDS, load_checker
from lampwright.tasks.errors import LampwrightError, ProblemError
from lampwright.tasks.given import make_spec, text_or_file
from lampwright.tasks.grading import grade_item
from lampwright.tasks.options import SourceOptions
from lampwright.tasks.problem import TaskSpec, Verdict
from lampwright.tasks.replies import Replies
from lampwright.terminal import notice, out, plain, print_json

_LONGEST_ANSWER = 200
_OUTCOMES = {True: "correct", False: "wrong", None: "unscored"}
_STYLES = {"correct": "green", "wrong": "red", "unscored": "dim", "error": "yellow"}
_SPEC_OPTIONS = {
    "labels": Annotated[str | None, typer.Option(help="The closed set of answers: a,b,c or @FILE.")],
    "multi_label": Annotated[bool | None, typer.Option("--multi-label", help="Allow several labels.")],
    "ordered": Annotated[bool | None, typer.Option("--ordered", help="Compare several labels in order.")],
    "tolerance": Annotated[float | None, typer.Option(help="How near a number must be to the key.")],
    "decimals": Annotated[int | None, typer.Option(help="Compare numbers to so many decimal places.")],
    "json_schema": Annotated[str | None, typer.Option(help="The answers' JSON schema, or @FILE.")],
}


@with_source_options
@option_group("spec", _SPEC_OPTIONS, make_spec)
def grade(
    file: Annotated[
        str, typer.Argument(help="Rows of reply, target, question and task; - for standard input.")
    ],
    check: Annotated[
        str | None, typer.Option("--check", metavar="FILE.py:FUNCTION", help="Judge with your own function.")
    ] = None,
    check_timeout: Annotated[
        float, typer.Option(help="Seconds for one call of that function.")
    ] = CHECKER_SECONDS,
    template: Annotated[
        str | None, typer.Option(help="Builds each question from its row's {columns}.")
    ] = None,
    reply_column: Annotated[str | None, typer.Option("--reply-column", help="The replies' column.")] = None,
    as_json: Json = False,
    *,
    reading: SourceOptions,
    spec: TaskSpec,
) -> None:
    """Grade existing replies. Loads no model."""
    checker = load_checker(check, seconds=check_timeout) if check is not None else None
    reading = replace(
        reading,
        spec=spec,
        template=template and text_or_file(template),
        checker_reads_row=checker is not None and checker.reads_row,
    )
    replies = Replies(file, reading, reply_column)
    for note in replies.notes:
        notice(note)
    counts: Counter[str] = Counter()
    credit, has_scores = 0.0, False
    for item, text, finished in replies:
        try:
            verdict = grade_item(item, text, finished=finished, checker=checker)
            outcome = _OUTCOMES[verdict.correct]
        except ProblemError as error:
            verdict, outcome = Verdict(None, None, str(error)), "error"
        counts[outcome] += 1
        credit, has_scores = credit + verdict.credit, has_scores or verdict.score is not None
        if as_json:
            print_json(_record(item.problem.id, verdict))
        else:
            _show(item.problem.id, outcome, verdict)
    (notice if as_json else out.print)(_summary(counts, credit if has_scores else None))
    if counts["error"]:
        raise LampwrightError(f"{counts['error']:,} of the replies could not be judged.")


def _record(name: str, verdict: Verdict) -> dict[str, Any]:
    """A score and a message appear only where there is one."""
    record = {"id": name, "answer": verdict.answer, "correct": verdict.correct, "reason": verdict.reason}
    extras = {"score": verdict.score, "message": verdict.message or None}
    return record | {key: value for key, value in extras.items() if value is not None}


def _show(name: str, outcome: str, verdict: Verdict) -> None:
    answer = " ".join((verdict.answer or "-").split())
    answer = answer if len(answer) <= _LONGEST_ANSWER else f"{answer[:_LONGEST_ANSWER]}…"
    reason = "" if verdict.correct else verdict.reason
    out.print(
        plain(f"{outcome:8}", _STYLES[outcome]),
        plain(f"{name}  {answer} "),
        plain(reason, "dim"),
        soft_wrap=True,
    )


def _summary(counts: Counter[str], credit: float | None) -> str:
    judged = counts["correct"] + counts["wrong"]
    score = (
        f"{counts['correct']:,} of {judged:,} correct ({counts['correct'] / judged:.1%})"
        if judged
        else "None judged"
    )
    if credit is not None:
        score += f", mean score {credit / judged:.3f}"
    return score + (f"; {counts['unscored']:,} had no target or checker." if counts["unscored"] else ".")

"""The argument and options of every command that reads problems."""

from typing import Annotated

import typer

from lampwright.tasks.options import AnswerIs, DecimalMark, SourceOptions
from lampwright.tasks.problem import Task
from lampwright.tasks.sources import Source, open_source
from lampwright.terminal import notice

SourceName = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help="A file, a folder, a built-in task, or - for standard input."),
]
TaskKind = Annotated[Task | None, typer.Option("--task", help="The kind of problem. Default: detected.")]
Limit = Annotated[int | None, typer.Option("--limit", min=1, help="Take only the first so many problems.")]
Seed = Annotated[int, typer.Option("--seed", help="Decides generated puzzles and all sampling.")]
QuestionColumn = Annotated[
    str | None,
    typer.Option("--question-column", help="The questions' column; its number if there is no header."),
]
AnswerColumn = Annotated[str | None, typer.Option("--answer-column", help="The answer key's column.")]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook.")]
Decimal = Annotated[
    DecimalMark | None,
    typer.Option("--decimal", help="The answers' decimal mark, where the file leaves doubt."),
]
AnswerMeaning = Annotated[
    AnswerIs | None,
    typer.Option("--answer-is", help="Whether an answer of 2 is an option's text, or its index from 0 or 1."),
]


def open_with_notices(source: str, options: SourceOptions) -> Source:
    """Opens a source, and tells the user whatever its reader skipped or assumed."""
    opened = open_source(source, options)
    for note in opened.notes:
        notice(note)
    return opened

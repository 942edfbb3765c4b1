"""The argument and options of every command that reads problems."""

from typing import Annotated

import typer

from lampwright.cli.options import option_group
from lampwright.tasks.kinds import KINDS
from lampwright.tasks.options import AnswerIs, DecimalMark, SourceOptions
from lampwright.tasks.sources import Source, open_source
from lampwright.terminal import notice

SourceName = Annotated[
    str,
    typer.Argument(metavar="SOURCE", help="A file, a folder, a built-in task, or - for standard input."),
]
TaskName = Annotated[
    str | None, typer.Option("--task", help=f"One of {', '.join(KINDS)}. Default: detected.")
]
_OPTIONS = {
    "task": TaskName,
    "limit": Annotated[int | None, typer.Option(min=1, help="Take only the first so many problems.")],
    "question_column": Annotated[
        str | None, typer.Option(help="The questions' column; its number if there is no header.")
    ],
    "answer_column": Annotated[str | None, typer.Option(help="The answer key's column.")],
    "sheet": Annotated[str | None, typer.Option(help="The sheet of a workbook.")],
    "decimal": Annotated[
        DecimalMark | None, typer.Option(help="The answers' decimal mark, where the file leaves doubt.")
    ],
    "answer_is": Annotated[
        AnswerIs | None,
        typer.Option(help="Whether an answer of 2 is an option's text, or its index from 0 or 1."),
    ],
}

with_source_options = option_group("reading", _OPTIONS, SourceOptions)


def open_with_notices(source: str, options: SourceOptions) -> Source:
    """Opens a source, and tells the user whatever its reader skipped or assumed."""
    opened = open_source(source, options)
    for note in opened.notes:
        notice(note)
    return opened

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout, one object a line.")]
MemoryFile = Annotated[
    Path | None,
    typer.Option("--memory", help="The memory database. Default: in your data folder, or LAMPWRIGHT_HOME."),
]

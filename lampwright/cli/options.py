"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout, one object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite a file that this command did not write.")]
Show = Annotated[bool, typer.Option("--show", help="Print each result in full as it comes.")]
SourceName = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A file, a folder, a built-in task, or - for standard input.")
]
Limit = Annotated[int | None, typer.Option("--limit", min=1, help="Take only the first so many problems.")]
MemoryFile = Annotated[
    Path | None,
    typer.Option("--memory", help="The memory database. Default: in your data folder, or LAMPWRIGHT_HOME."),
]


def option_group(
    argument: str, options: Mapping[str, Any], gather: Callable[..., object]
) -> Callable[[Command], Command]:
    """Adds annotated options to a command, which receives `gather(**given)` as `argument`."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {name: value for name in options if (value := arguments.pop(name)) is not None}
            command(**arguments, **{argument: gather(**given)})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != argument]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return wrapper

    return decorate

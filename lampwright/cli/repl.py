"""`lampwright` with no subcommand."""

from importlib.metadata import version
from typing import Annotated

import typer

from lampwright.cli.options import Json
from lampwright.cli.solver_options import with_settings
from lampwright.config import Values
from lampwright.tasks.errors import InputError


@with_settings
def repl(
    context: typer.Context,
    as_json: Json = False,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    *,
    values: Values,
) -> None:
    """Solve problems, and get better at it. With no command, this starts the REPL."""
    if show_version:
        print(version("lampwright"))
        raise typer.Exit
    if (name := context.invoked_subcommand) is not None:
        if values or as_json:
            raise InputError(f"Options follow the command: lampwright {name} [OPTIONS].")
        return
    from lampwright.repl.loop import run_repl

    raise typer.Exit(run_repl(values, as_json=as_json))

"""The `lampwright` command. Each subcommand has its own module and imports heavy libraries when it runs."""

import os
import sys

import typer

from lampwright.cli import grade, memory, run, solve, tasks
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.terminal import err, plain

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(solve.solve)
app.command()(run.run)
app.command()(grade.grade)
app.add_typer(tasks.app, name="tasks")
app.add_typer(memory.app, name="memory")


def main() -> None:
    try:
        app(prog_name="lampwright")
    except LampwrightError as error:
        err.print(plain(f"Error: {error}", "red"), soft_wrap=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Keep the final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

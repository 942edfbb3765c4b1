"""`lampwright feedback`."""

from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.options import Json
from lampwright.cli.solver_options import with_settings
from lampwright.config import Values
from lampwright.tasks.errors import InputError
from lampwright.terminal import notice, out, plain, print_json


@with_settings
def feedback(
    uid: Annotated[str, typer.Argument(metavar="UID", help="The result's uid.")],
    right: Annotated[bool | None, typer.Option("--right/--wrong", help="Your verdict on its answer.")] = None,
    answer: Annotated[str | None, typer.Option("--answer", help="The true answer.")] = None,
    comment: Annotated[
        str | None, typer.Option("--comment", help="A note for problems like this one.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option("--results", help="The results file, if its memory was frozen or off.")
    ] = None,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Teach the memory from your verdict on an earlier result."""
    from lampwright.agent.settings import Settings
    from lampwright.runs.results_file import read_results
    from lampwright.solver import Solver
    from lampwright.views.memory import feedback_view

    settings = Settings.of(values)
    uid = uid.removeprefix("chatcmpl-")
    found = next((each for each in read_results(results) if each.uid == uid), None) if results else None
    if results and found is None:
        raise InputError(f"{results} has no result {uid[:80]!r}.")
    if not (found or settings.memory.expanduser().exists()):
        raise InputError(f"There is no memory at {settings.memory}. Name the result's own with --memory.")

    with Solver.of(settings, notice) as solver:
        done = solver.feedback(found or uid, right=right, answer=answer, comment=comment)
        undo = f" `lampwright memory undo {done.change}` takes it back." if done.change else ""
        if as_json:
            print_json(vars(done))
        else:
            out.print(plain(feedback_view(done, solver.agent.memory) + undo), soft_wrap=True)

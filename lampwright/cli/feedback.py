"""`lampwright feedback`."""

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
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Teach the memory from your verdict on an earlier result."""
    from lampwright.agent.settings import Settings
    from lampwright.solver import Solver
    from lampwright.views.memory import feedback_view

    settings = Settings.of(values)
    if not settings.memory.expanduser().exists():
        raise InputError(f"There is no memory at {settings.memory}. Name the result's own with --memory.")

    with Solver.of(settings, notice) as solver:
        done = solver.feedback(uid.removeprefix("chatcmpl-"), right=right, answer=answer, comment=comment)
        undo = f" `lampwright memory undo {done.change}` takes it back." if done.change else ""
        if as_json:
            print_json(vars(done))
        else:
            out.print(plain(feedback_view(done, solver.agent.memory) + undo), soft_wrap=True)

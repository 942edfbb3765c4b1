"""`lampwright run`."""

from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.options import Json, Limit, Show, SourceName
from lampwright.cli.solver_options import with_batch_settings
from lampwright.config import Values
from lampwright.tasks.errors import InputError
from lampwright.terminal import notice, out, print_json


@with_batch_settings
def run(
    source: SourceName,
    results: Annotated[
        Path | None,
        typer.Option("--out", help="A .jsonl, or your rows as .csv or .xlsx. An unfinished run continues."),
    ] = None,
    retry_errors: Annotated[
        bool, typer.Option("--retry-errors", help="Solve the problems again that are errors in that file.")
    ] = False,
    limit: Limit = None,
    show: Show = False,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Solve a stream of problems, learning along the way."""
    from lampwright.agent.settings import Settings
    from lampwright.solver import Solver
    from lampwright.tasks.sources import open_source
    from lampwright.views.progress import follow, summary_view

    if retry_errors and results is None:
        raise InputError("--retry-errors needs --out, the results file that has the errors.")
    with Solver.of(Settings.of(values), notice) as solver:
        problems = open_source(source, solver.agent.asked.source_options(limit), notice)
        solving = solver.run_items(
            problems, results, is_live=problems.total is None, retry_errors=retry_errors
        )
        summary = follow(solving, problems.total, show=show and not as_json)
    if as_json:
        print_json(summary.record())
    else:
        out.print(summary_view(summary), soft_wrap=True)
    if summary.errors == summary.total > 0:
        raise typer.Exit(1)

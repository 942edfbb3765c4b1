"""`lampwright run`."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.options import Json, Show
from lampwright.cli.solver_options import Values, with_batch_settings
from lampwright.cli.source_options import SourceName, open_with_notices, with_source_options
from lampwright.tasks.options import SourceOptions
from lampwright.terminal import notice, out, print_json


@with_batch_settings
@with_source_options
def run(
    source: SourceName,
    results: Annotated[
        Path | None,
        typer.Option("--out", help="Write results here as they come. An unfinished file is continued."),
    ] = None,
    show: Show = False,
    as_json: Json = False,
    *,
    reading: SourceOptions,
    values: Values,
) -> None:
    """Solve a stream of problems, learning along the way."""
    from lampwright.agent.agent import Agent
    from lampwright.agent.settings import Settings
    from lampwright.batch import run_batch
    from lampwright.views.progress import follow, summary_view

    settings = Settings.of(values)
    problems = open_with_notices(source, replace(reading, seed=settings.seed))
    with closing(Agent(settings, notice)) as agent:
        summary = follow(run_batch(agent, problems, results), problems.total, show=show and not as_json)
    if as_json:
        print_json(summary.record())
    else:
        out.print(summary_view(summary), soft_wrap=True)
    if summary.errors == summary.total > 0:
        raise typer.Exit(1)

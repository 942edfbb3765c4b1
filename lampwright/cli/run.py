"""`lampwright run`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.config import Values
from lampwright.cli.options import Json, Limit, Show, SourceName
from lampwright.cli.solver_options import with_batch_settings
from lampwright.terminal import notice, out, print_json


@with_batch_settings
def run(
    source: SourceName,
    results: Annotated[
        Path | None,
        typer.Option("--out", help="Write results here as they come. An unfinished file is continued."),
    ] = None,
    limit: Limit = None,
    show: Show = False,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Solve a stream of problems, learning along the way."""
    from lampwright.agent.agent import Agent
    from lampwright.agent.settings import Settings
    from lampwright.batch import run_batch
    from lampwright.tasks.sources import open_source
    from lampwright.views.progress import follow, summary_view

    settings = Settings.of(values)
    problems = open_source(source, settings.source_options(limit), notice)
    with closing(Agent(settings, notice)) as agent:
        summary = follow(run_batch(agent, problems, results), problems.total, show=show and not as_json)
    if as_json:
        print_json(summary.record())
    else:
        out.print(summary_view(summary), soft_wrap=True)
    if summary.errors == summary.total > 0:
        raise typer.Exit(1)

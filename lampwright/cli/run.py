"""`lampwright run`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli import source_options as source_option
from lampwright.cli.options import Json
from lampwright.cli.solver_options import Values, with_settings
from lampwright.tasks.options import SourceOptions
from lampwright.terminal import notice, out, print_json


@with_settings
def run(
    source: source_option.SourceName,
    results: Annotated[
        Path | None,
        typer.Option("--out", help="Write results here as they come. An unfinished file is continued."),
    ] = None,
    limit: source_option.Limit = None,
    task: source_option.TaskKind = None,
    question_column: source_option.QuestionColumn = None,
    answer_column: source_option.AnswerColumn = None,
    sheet: source_option.Sheet = None,
    decimal: source_option.Decimal = None,
    answer_is: source_option.AnswerMeaning = None,
    ray: Annotated[
        str | None, typer.Option("--ray", help="Spread the waves over a Ray cluster: its address, or local.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option("--workers", help="With --ray: how many model replicas.")
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print each result in full as it comes.")] = False,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Solve a stream of problems, learning along the way."""
    from lampwright.agent.opening import open_agent
    from lampwright.agent.settings import Settings
    from lampwright.batch import run_batch
    from lampwright.views.progress import follow, summary_view

    settings = Settings.of(
        values | {k: v for k, v in {"ray": ray, "workers": workers}.items() if v is not None}
    )
    options = SourceOptions(
        task=task,
        limit=limit,
        seed=settings.seed,
        question_column=question_column,
        answer_column=answer_column,
        sheet=sheet,
        decimal=decimal,
        answer_is=answer_is,
    )
    problems = source_option.open_with_notices(source, options)
    with closing(open_agent(settings, notice)) as agent:
        summary = follow(run_batch(agent, problems, results), problems.total, show=show and not as_json)
    if as_json:
        print_json(summary.record())
    else:
        out.print(summary_view(summary), soft_wrap=True)
    if summary.errors == summary.total > 0:
        raise typer.Exit(1)

"""`lampwright tasks`: the built-in tasks, and any source's problems exactly as they are read."""

import typer

from lampwright.cli.options import Json, Limit, SourceName
from lampwright.cli.solver_options import with_task_settings
from lampwright.config import Values, task_settings
from lampwright.tasks.published import Published
from lampwright.tasks.sources import BUILT_IN, open_source
from lampwright.terminal import notice, out, plain, print_json

app = typer.Typer(help="List the built-in tasks, or show problems as they are read.", no_args_is_help=True)


@app.command("list")
def list_tasks(as_json: Json = False) -> None:
    """List the built-in tasks."""
    width = max(map(len, BUILT_IN))
    for name, built_in in BUILT_IN.items():
        hub = built_in.repository if isinstance(built_in, Published) else None
        if as_json:
            print_json({"name": name, "task": built_in.task, "description": built_in.description, "hub": hub})
        else:
            download = plain("(download)" if hub else "", "dim")
            out.print(
                plain(f"{name:{width}} ", "bold"), plain(built_in.description), download, soft_wrap=True
            )
    if not as_json:
        family = plain("reasoning-gym:NAME", "bold")
        out.print(family, plain("A hundred generated tasks"), plain("(extra)", "dim"), soft_wrap=True)


@app.command()
@with_task_settings
def show(
    source: SourceName,
    limit: Limit = None,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Show a source's problems exactly as they are read."""
    for item in open_source(source, task_settings(values).source_options(limit), notice):
        problem = item.problem
        if as_json:
            record = {
                "id": problem.id,
                "question": problem.question,
                "target": item.target,
                "task": problem.task,
            }
            print_json(record | ({"system": problem.spec.instructions} if problem.spec.instructions else {}))
            continue
        out.print(plain(problem.id, "bold"), plain(problem.task, "dim"), soft_wrap=True)
        if problem.spec.instructions:
            out.print(plain(f"Instructions: {problem.spec.instructions}", "dim"), soft_wrap=True)
        out.print(plain(problem.question), soft_wrap=True)
        if item.target is not None:
            out.print(plain(f"Target: {item.target}", "green"), soft_wrap=True)
        out.print()

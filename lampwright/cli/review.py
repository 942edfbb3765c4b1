"""`lampwright review`."""

from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.solver_options import with_settings
from lampwright.config import Values
from lampwright.terminal import notice


@with_settings
def review(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="What `run --out` wrote.")],
    *,
    values: Values,
) -> None:
    """Go through a run's doubtful answers, the likeliest to be wrong first. The same command continues."""
    from lampwright.repl.reviewing import review
    from lampwright.runs.results_file import read_results
    from lampwright.solver import Solver
    from lampwright.teaching import settings_for

    found = list(read_results(results))
    with Solver.of(settings_for(found, values, notice), notice) as solver:
        review(found, solver.agent)

"""`lampwright report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lampwright.cli.options import Force, Json
from lampwright.terminal import notice, out, print_json

if TYPE_CHECKING:
    from lampwright.reports.report import Report


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Results files, or a folder that compare wrote.")
    ],
    html: Annotated[
        Path | None, typer.Option("--html", help="Write one self-contained page, with plots and traces.")
    ] = None,
    csv: Annotated[Path | None, typer.Option("--csv", help="Write a row for each result.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Tables and plots from results files. Each file is paired with the first.

    \b
    lampwright report without.jsonl with.jsonl
    lampwright report cmp --html report.html --csv results.csv
    """
    from lampwright.reports.report import Report
    from lampwright.reports.saving import save
    from lampwright.reports.streams import read_streams

    findings = Report(read_streams(paths, notice))
    save(findings, html=html, csv=csv, force=force)
    print_report(findings, as_json=as_json)
    for path in filter(None, (html, csv)):
        notice(f"Wrote {path}.")


def print_report(findings: "Report", *, as_json: bool) -> None:
    from lampwright.reports.console import report_view

    if as_json:
        for arm in findings.arms:
            print_json(arm.record())
    else:
        out.print(report_view(findings))

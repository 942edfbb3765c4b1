"""Writing a report's files: all of them or none, and never over results or a memory."""

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from lampwright.reports.manifest import MANIFEST
from lampwright.reports.report import Report
from lampwright.reports.spreadsheet import csv_text
from lampwright.tasks.errors import InputError

# How a results file and a memory begin.
_PRECIOUS = (b'{"format":', b"SQLite format 3")


def save(report: Report, *, html: Path | None, csv: Path | None) -> None:
    if html and csv and html.resolve() == csv.resolve():
        raise InputError("--html and --csv name the same file.")
    texts = {}
    if html:
        if find_spec("matplotlib") is None:
            raise InputError("--html needs matplotlib. In the checkout: pip install '.[report]'")
        from lampwright.reports.page import page_text

        texts[html] = page_text(report)
    if csv:
        texts[csv] = csv_text(report)
    if texts:
        _write(texts, report)


def _write(texts: dict[Path, str], report: Report) -> None:
    from lampwright.memory.store.connecting import default_path
    from lampwright.memory.store.files import replacing

    with ExitStack() as stack:
        for path, text in texts.items():
            partial = stack.enter_context(replacing(path, memory=default_path()))
            if path.exists() and _is_precious(path, report):
                raise InputError(f"{path} holds results or a memory. Name another file.")
            partial.write_bytes(text.encode())


def _is_precious(path: Path, report: Report) -> bool:
    if path.name == MANIFEST or any(path.samefile(stream.path) for stream in report.streams):
        return True
    with path.open("rb") as file:
        return file.read(16).startswith(_PRECIOUS)

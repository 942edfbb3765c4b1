"""Sources of problems, written from records or text for one test."""

import json

from lampwright.tasks.sources import SourceOptions, open_source


def saved(folder, *rows, name="a.jsonl"):
    """The path of a file with one line for each row. A record is written as JSON."""
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(folder / name)


def opened(folder, *rows, name="a.jsonl", **options):
    return open_source(saved(folder, *rows, name=name), SourceOptions(**options))


def pairs(source):
    return [(item.problem.question, item.target) for item in source]


def targets(source):
    return [item.target for item in source]


def noted(source):
    return "\n".join(source.notes)

"""The commands that move entries between memories."""

from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.memory.common import memory_path, open_memory, report
from lampwright.cli.options import Json, MemoryFile
from lampwright.tasks.errors import InputError
from lampwright.terminal import err


def export_to(
    target: Annotated[Path, typer.Argument(metavar="FILE")], file: MemoryFile = None, json: Json = False
) -> None:
    """Write the memory to a .db, .jsonl or .md file."""
    from lampwright.memory.exchange import export_memory

    if file and not memory_path(file).exists():
        raise InputError(f"There is no memory at {file}.")  # a typing slip must not empty an older export
    with open_memory(file) as memory:
        done = export_memory(memory, target)
    report(json, vars(done), done.summary)


def import_from(
    source: Annotated[Path, typer.Argument(metavar="FILE")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be imported.")] = False,
    file: MemoryFile = None,
    json: Json = False,
) -> None:
    """Merge in an export or another tool's cheatsheet.

    FILE is a Lampwright export, a Dynamic Cheatsheet sheet or results log, or an ACE playbook.
    """
    from lampwright.memory.exchange import check_import, import_memory

    with err.status("Importing"):
        if not memory_path(file).exists():
            check_import(source)  # so that a bad file does not leave a new, empty memory behind
        with open_memory(file, write=not dry_run, create=True) as memory:
            done = import_memory(memory, source, dry_run)
    report(json, vars(done), done.summary)

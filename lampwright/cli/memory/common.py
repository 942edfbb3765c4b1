"""What the memory commands share: their options, opening the file, and printing."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from rich.table import Table

from lampwright.memory.records import Entry, Kind
from lampwright.terminal import notice, out, plain, print_json

if TYPE_CHECKING:
    from lampwright.memory.store import Memory

T = TypeVar("T")

EntryId = Annotated[int, typer.Argument(metavar="ID", help="An entry's id, from `memory list`.")]
Kinds = Annotated[list[Kind] | None, typer.Option("--kind", help="Only entries of this kind. Repeatable.")]
Sheet = Annotated[str | None, typer.Option("--cheatsheet", help="Only this cheatsheet.")]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help="The most to show.")]


def memory_path(file: Path | None) -> Path:
    from lampwright.memory.store import default_path

    return file.expanduser() if file else default_path()


def open_memory(file: Path | None, *, write: bool = False, create: bool = False) -> "Memory":
    from lampwright.memory.store import Memory

    path = memory_path(file)
    return Memory.open(path, read_only=not (write and (create or path.exists())), notify=notice)


def entry_record(entry: Entry) -> dict[str, Any]:
    return {"id": entry.id, **vars(entry)}


def report(json: bool, record: Mapping[str, Any], message: str) -> None:
    if json:
        print_json(record)
    else:
        out.print(plain(message), soft_wrap=True)


def print_all(
    items: Iterable[T],
    json: bool,
    record: Callable[[T], Mapping[str, Any]],
    view: Callable[[Iterable[T]], Table],
    if_empty: str,
) -> None:
    """Prints each item as a line of JSON as it comes, or all of them in one table."""
    if json:
        for item in items:
            print_json(record(item))
    elif (table := view(items)).row_count:
        out.print(table)
    else:
        notice(if_empty)

"""`lampwright memory ...`: reading and editing the cheatsheet."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from rich.console import RenderableType

from lampwright import memory_views as views
from lampwright.cli.options import Json, MemoryFile
from lampwright.memory.records import CONFIRMED_ON, Draft, Entry, Evidence, Kind, counted
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.terminal import err, notice, out, plain, print_json

if TYPE_CHECKING:
    from lampwright.memory.store import ChangeSummary, Memory, Revision

T = TypeVar("T")

app = typer.Typer(help="Read and edit the cheatsheet.", no_args_is_help=True, rich_markup_mode=None)

EntryId = Annotated[int, typer.Argument(metavar="ID", help="An entry's id, from `memory list`.")]
Kinds = Annotated[list[Kind] | None, typer.Option("--kind", help="Only entries of this kind. Repeatable.")]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help="The most to show.")]
Run = Annotated[str | None, typer.Option(help="A run, by its name in the history or by its results file.")]

_ORIGIN = "user"


@app.command("list")
def list_entries(
    kinds: Kinds = None, limit: Limit = None, file: MemoryFile = None, json: Json = False
) -> None:
    """List the entries, oldest first."""
    with _open(file) as memory:
        entries = islice(memory.entries(kinds), limit)
        _print_all(entries, json, _entry_record, views.entries_view, f"No entries in {memory.path}.")


@app.command()
def show(entry_id: EntryId, file: MemoryFile = None, json: Json = False) -> None:
    """Show one entry in full, with its revisions."""
    with _open(file) as memory:
        entry, revisions = memory.get(entry_id), list(memory.revisions(entry_id=entry_id))
    if json:
        print_json({**_entry_record(entry), "revisions": [_dated_record(each) for each in revisions]})
    else:
        out.print(views.entry_view(entry), "", views.revisions_view(revisions))


@app.command()
def search(
    text: str, kinds: Kinds = None, limit: Limit = 10, file: MemoryFile = None, json: Json = False
) -> None:
    """Rank the entries by how near they are in meaning to TEXT."""
    if not text.strip():
        raise InputError("Give some text to search for.")
    # Writable where it can be, so that any vectors the search has to make are kept.
    with _open(file, write=os.access(_path(file), os.W_OK)) as memory:
        _print_all(
            memory.search(text, limit or 10, kinds),
            json,
            lambda match: {**_entry_record(match.item), "score": round(match.score, 4)},
            views.matches_view,
            f"No entries in {memory.path}.",
        )


@app.command()
def add(text: str, file: MemoryFile = None, json: Json = False) -> None:
    """Add a note. With - as TEXT, read it from standard input."""
    from lampwright.memory.store.limits import check_draft

    draft = Draft(kind=Kind.NOTE, text=_given(text).strip(), evidence=Evidence.USER)
    check_draft(draft)
    with _open(file, write=True, create=True) as memory, memory.change(_ORIGIN, embed=False) as change:
        added = change.add(draft)
        entry = added or memory.duplicate_of(draft)
    assert entry is not None
    message = f"Added note {entry.id}." if added else f"Entry {entry.id} already says that."
    _report(json, {**_entry_record(entry), "added": added is not None}, message)


@app.command()
def edit(
    entry_id: EntryId,
    text: Annotated[str | None, typer.Argument(help="The new text. Default: open $EDITOR.")] = None,
    file: MemoryFile = None,
    json: Json = False,
) -> None:
    """Replace an entry's text. With - as TEXT, read it from standard input."""
    with _open(file, write=True) as memory:
        shown = memory.get(entry_id)
        text = _from_editor(shown) if text is None else _given(text)
        with memory.change(_ORIGIN, embed=False) as change:
            entry = memory.get(entry_id)
            if entry.text != shown.text:
                raise InputError(f"Entry {entry_id} was changed by another process meanwhile. Edit it again.")
            is_new = text.strip() != entry.text.strip()
            if is_new:
                draft = _edited(entry, text)
                if (twin := memory.duplicate_of(draft)) and twin.id != entry_id:
                    raise InputError(f"Entry {twin.id} already says that.")
                entry = change.revise(entry_id, draft)
    _report(json, _entry_record(entry), f"Entry {entry_id} is {'revised' if is_new else 'unchanged'}.")


@app.command()
def remove(
    entry_ids: Annotated[list[int], typer.Argument(metavar="ID...")],
    file: MemoryFile = None,
    json: Json = False,
) -> None:
    """Remove entries. `memory undo` brings them back."""
    with _open(file, write=True) as memory:
        entries = [memory.get(entry_id) for entry_id in dict.fromkeys(entry_ids)]
        with memory.change(_ORIGIN) as change:
            for entry in entries:
                change.retire(entry.id)
    for entry in entries:
        message = f"Removed {entry.kind} {entry.id}. `lampwright memory undo {change.id}` brings it back."
        _report(json, {**_entry_record(entry), "change": change.id}, message)


@app.command()
def history(
    change: Annotated[int | None, typer.Argument(help="Show what this one change did.")] = None,
    run: Run = None,
    limit: Limit = None,
    file: MemoryFile = None,
    json: Json = False,
) -> None:
    """List the changes, newest first."""
    _refuse_both(change, run)
    with _open(file) as memory:
        if change is None:
            changes = islice(memory.history(run and _run_name(memory, run)), limit)
            _print_all(changes, json, _dated_record, views.history_view, f"No changes in {memory.path}.")
        else:
            revisions = islice(memory.revisions(change_id=change), limit)
            _print_all(revisions, json, _dated_record, views.revisions_view, "It changed nothing.")


@app.command()
def undo(
    change: Annotated[int | None, typer.Argument(help="From `memory history`. Default: the latest.")] = None,
    run: Run = None,
    file: MemoryFile = None,
    json: Json = False,
) -> None:
    """Reverse one change or a whole run. Undoing an undo does the work again."""
    _refuse_both(change, run)
    with _open(file, write=True) as memory:
        if memory.read_only:
            raise InputError(f"There is nothing to undo: {memory.path} does not exist.")
        if run is not None:
            done = memory.undo_run(_run_name(memory, run))
        else:
            done = memory.undo_last() if change is None else memory.undo(change)
    _report(json, _dated_record(done), f"Change {done.id}, {done.origin}: {views.describe(done)}.")


@app.command()
def stats(file: MemoryFile = None, json: Json = False) -> None:
    """Count what the memory holds."""
    with _open(file) as memory:
        _print_all([memory.stats()], json, vars, lambda only: views.stats_view(*only), "")


@app.command()
def check(file: MemoryFile = None, json: Json = False) -> None:
    """Check the file, and every entry against its history. Exits with 1 if anything is wrong."""
    with _open(file) as memory:
        problems = memory.check()
    sound = (
        f"{memory.path} is sound." if memory.path.exists() else f"There is no memory at {memory.path} yet."
    )
    _report(json, {"ok": not problems, "problems": problems}, "\n".join(problems) or sound)
    if problems:
        raise LampwrightError(f"{memory.path} has {counted(len(problems), 'problem')}.")


@app.command("export")
def export_to(
    target: Annotated[Path, typer.Argument(metavar="FILE")], file: MemoryFile = None, json: Json = False
) -> None:
    """Write the memory to a .db, .jsonl or .md file."""
    from lampwright.memory.exchange import export_memory

    if file and not _path(file).exists():
        raise InputError(f"There is no memory at {file}.")  # a typing slip must not empty an older export
    with _open(file) as memory:
        report = export_memory(memory, target)
    _report(json, vars(report), report.summary)


@app.command("import")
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
        if not _path(file).exists():
            check_import(source)  # so that a bad file does not leave a new, empty memory behind
        with _open(file, write=not dry_run, create=True) as memory:
            report = import_memory(memory, source, dry_run)
    _report(json, vars(report), report.summary)


def _path(file: Path | None) -> Path:
    from lampwright.memory.store import default_path

    return file.expanduser() if file else default_path()


def _open(file: Path | None, *, write: bool = False, create: bool = False) -> "Memory":
    from lampwright.memory.store import Memory

    path = _path(file)
    return Memory.open(path, read_only=not (write and (create or path.exists())), notify=notice)


def _run_name(memory: "Memory", run: str) -> str:
    if memory.run_settings(run) is not None or next(memory.history(run), None):
        return run
    if by_output := memory.latest_run(str(Path(run).resolve())) or memory.latest_run(run):
        return by_output
    raise InputError(
        f"No run is called {run}, or wrote to that file. `lampwright memory history` lists them."
    )


def _refuse_both(change: int | None, run: str | None) -> None:
    if change is not None and run is not None:
        raise InputError("Give a change or --run, not both.")


def _given(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if text == "-" else text


def _from_editor(entry: Entry) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or (sys.stdin.isatty() and "vi")
    if not editor:
        raise InputError("Give the new text, or set EDITOR.")
    with TemporaryDirectory() as folder:
        page = Path(folder, "entry.py" if entry.kind is Kind.SKILL else "entry.txt")
        page.write_text(entry.text, encoding="utf-8")
        if subprocess.run(f"{editor} {shlex.quote(str(page))}", shell=True).returncode:
            raise InputError(f"The editor ({editor}) failed, so entry {entry.id} is unchanged.")
        return page.read_text(encoding="utf-8-sig", errors="replace")


def _edited(entry: Entry, text: str) -> Draft:
    """The user vouches for a lesson. A changed program has to earn its confirmations again."""
    if entry.kind is Kind.SKILL:
        data = {key: value for key, value in entry.data.items() if key != CONFIRMED_ON}
        return replace(entry, text=text, evidence=Evidence.NONE, data=data)
    return replace(
        entry, text=text.strip(), evidence=Evidence.USER if entry.kind.is_lesson else entry.evidence
    )


def _entry_record(entry: Entry) -> dict[str, Any]:
    return {"id": entry.id, **vars(entry)}


def _dated_record(event: "ChangeSummary | Revision") -> dict[str, Any]:
    return {**vars(event), "at": event.at.isoformat()}


def _report(json: bool, record: Mapping[str, Any], message: str) -> None:
    if json:
        print_json(record)
    else:
        out.print(plain(message), soft_wrap=True)


def _print_all(
    items: Iterable[T],
    json: bool,
    record: Callable[[T], Mapping[str, Any]],
    view: Callable[[Iterable[T]], RenderableType],
    if_empty: str,
) -> None:
    remaining = iter(items)
    first = list(islice(remaining, 1))
    if json:
        for item in chain(first, remaining):
            print_json(record(item))
    elif first:
        out.print(view(chain(first, remaining)))
    else:
        notice(if_empty)

"""The commands that look at a memory."""

import os
from itertools import islice

from lampwright.cli.memory.common import (
    EntryId,
    Kinds,
    Limit,
    entry_record,
    memory_path,
    open_memory,
    print_all,
    report,
)
from lampwright.cli.options import Json, MemoryFile
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.tasks.text import counted
from lampwright.terminal import out, print_json
from lampwright.views import memory as views


def list_entries(
    kinds: Kinds = None, limit: Limit = None, file: MemoryFile = None, json: Json = False
) -> None:
    """List the entries, oldest first."""
    with open_memory(file) as memory:
        entries = islice(memory.entries(kinds), limit)
        print_all(entries, json, entry_record, views.entries_view, f"No entries in {memory.path}.")


def show(entry_id: EntryId, file: MemoryFile = None, json: Json = False) -> None:
    """Show one entry in full, with its revisions."""
    with open_memory(file) as memory:
        entry, revisions = memory.get(entry_id), list(memory.revisions(entry_id=entry_id))
    if json:
        print_json({**entry_record(entry), "revisions": [vars(each) for each in revisions]})
    else:
        out.print(views.entry_view(entry), "", views.revisions_view(revisions))


def search(
    text: str, kinds: Kinds = None, limit: Limit = 10, file: MemoryFile = None, json: Json = False
) -> None:
    """Rank the entries by how near they are in meaning to TEXT."""
    if not text.strip():
        raise InputError("Give some text to search for.")
    # Writable where it can be, so that any vectors the search has to make are kept.
    with open_memory(file, write=os.access(memory_path(file), os.W_OK)) as memory:
        print_all(
            memory.search(text, limit or 10, kinds),
            json,
            lambda match: {**entry_record(match.item), "score": round(match.score, 4)},
            views.matches_view,
            f"No entries in {memory.path}.",
        )


def stats(file: MemoryFile = None, json: Json = False) -> None:
    """Count what the memory holds."""
    with open_memory(file) as memory:
        print_all([memory.stats()], json, vars, lambda only: views.stats_view(*only), "")


def check(file: MemoryFile = None, json: Json = False) -> None:
    """Check the file, and every entry against its history. Exits with 1 if anything is wrong."""
    with open_memory(file) as memory:
        problems = memory.check()
    sound = (
        f"{memory.path} is sound." if memory.path.exists() else f"There is no memory at {memory.path} yet."
    )
    report(json, {"ok": not problems, "problems": problems}, "\n".join(problems) or sound)
    if problems:
        raise LampwrightError(f"{memory.path} has {counted(len(problems), 'problem')}.")

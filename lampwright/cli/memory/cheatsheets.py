"""The commands that list and rename a memory's cheatsheets."""

from lampwright.cli.memory.common import open_memory, print_all, report
from lampwright.cli.options import Json, MemoryFile
from lampwright.views import memory as views


def cheatsheets(file: MemoryFile = None, json: Json = False) -> None:
    """List the cheatsheets, one for each task."""
    from lampwright.memory.cheatsheets.catalogue import cheatsheets_in

    with open_memory(file) as memory:
        print_all(
            cheatsheets_in(memory), json, vars, views.cheatsheets_view, f"No cheatsheets in {memory.path}."
        )


def rename(old: str, new: str, file: MemoryFile = None, json: Json = False) -> None:
    """Name a cheatsheet, or carry one over to an edited task."""
    from lampwright.memory.cheatsheets import catalogue

    with open_memory(file, write=True) as memory:
        catalogue.rename(memory, old, new)
    report(json, {"old": old, "new": new}, f"The cheatsheet {old} is now {new}.")

"""The commands that list and rename a memory's cheatsheets."""

from dataclasses import asdict

from lampwright.cli.memory.common import open_memory, print_all, report
from lampwright.cli.options import Json, MemoryFile
from lampwright.terminal import out
from lampwright.views import memory as views


def cheatsheets(file: MemoryFile = None, json: Json = False) -> None:
    """List the cheatsheets, one for each task, and how often their answers were right."""
    from lampwright.memory.cheatsheets.catalogue import cheatsheets_in
    from lampwright.reports.reliability import reliability_tables
    from lampwright.views.table import TableView

    with open_memory(file) as memory:
        listings = cheatsheets_in(memory)
        print_all(listings, json, asdict, views.cheatsheets_view, f"No cheatsheets in {memory.path}.")
    for listing in () if json else listings:
        for table in reliability_tables(listing.name, listing.reliability):
            out.print(TableView(table))


def rename(old: str, new: str, file: MemoryFile = None, json: Json = False) -> None:
    """Name a cheatsheet, or carry one over to an edited task."""
    from lampwright.memory.cheatsheets import catalogue

    with open_memory(file, write=True) as memory:
        catalogue.rename(memory, old, new)
    report(json, {"old": old, "new": new}, f"The cheatsheet {old} is now {new}.")

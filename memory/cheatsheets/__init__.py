"""Cheatsheets. One memory holds many, and all that is learned belongs to the one of its task."""

from lampwright.memory.cheatsheets.finding import Finder, SheetRequest, cheatsheet_of_scope
from lampwright.memory.cheatsheets.view import Cheatsheet

__all__ = ["Cheatsheet", "Finder", "SheetRequest", "cheatsheet_of_scope"]

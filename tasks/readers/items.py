"""Rows become problems. A file is read twice: first to check all of it, then to hand it out."""

import contextlib
import io
import itertools
import shutil
import sqlite3
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import cast

from lampwright.tasks.answers.choices import options_in, with_options
from lampwright.tasks.errors import InputError
from lampwright.tasks.kinds import KINDS, detect_task
from lampwright.tasks.options import DecimalMark, SourceOptions
from lampwright.tasks.problem import Item, Problem
from lampwright.tasks.readers.columns import Entry, has_column, read_entry
from lampwright.tasks.readers.conventions import Conventions
from lampwright.tasks.readers.files import locate, path_rows, text_rows
from lampwright.tasks.readers.rows import Reading, Row, bad_row

STDIN = "-"


class ItemReader:
    """The items of a file, a folder or standard input, each with the row it came from.

    `prepare` may rewrite or drop rows before their columns are read.
    """

    def __init__(
        self,
        source: str,
        options: SourceOptions,
        reading: Reading,
        prepare: Callable[[Iterator[Row]], Iterable[Row]] = iter,
    ) -> None:
        self.name = "standard input" if source == STDIN else source
        self._options, self._reading, self._prepare = options, reading, prepare
        self._conventions = Conventions(options)
        self._own_ids = True
        self._path = None if source == STDIN else self._rereadable(source)
        self.total = None if self._path is None else self._check_all()

    def __iter__(self) -> Iterator[tuple[Item, Row]]:
        with _Ids() as ids:
            for number, entry in enumerate(itertools.islice(self._entries(), self._options.limit), 1):
                name = entry.id if self._own_ids and entry.id else str(number)
                if self._path is None:  # a live stream is checked as it comes
                    self._conventions.observe(entry)
                    self._conventions.settle()
                    while not ids.add(name):
                        name = f"{name}-{number}"
                yield Item(self._problem(entry, name), self._conventions.target(entry)), entry.row

    def _check_all(self) -> int:
        count = answered = named = 0
        with _Ids() as ids:
            for count, entry in enumerate(self._entries(), 1):
                self._problem(entry, str(count), detect=False)
                self._conventions.observe(entry)
                answered += bool(entry.answer)
                named += bool(entry.id)
                self._own_ids = self._own_ids and bool(entry.id) and ids.add(entry.id)
        if not count:
            raise InputError(f"{self.name} has no problems in it.")
        self._conventions.settle()
        if named and not self._own_ids:
            self._reading.note(f"Some ids in {self.name} are missing or repeated, so its rows are numbered.")
        if 0 < answered < count:
            self._reading.note(f"{count - answered:,} of the {count:,} rows in {self.name} have no answer.")
        if self._conventions.decimal is DecimalMark.COMMA and self._options.decimal is None:
            self._reading.note(f"The answers in {self.name} were read with decimal commas.")
        return min(count, self._options.limit or count)

    def _entries(self) -> Iterator[Entry]:
        if self._path is None:
            rows = text_rows(cast(io.BufferedReader, sys.stdin.buffer), self.name, self._reading, live=True)
        else:
            rows = path_rows(self._path, self.name, self._reading)
        answers = self._options.answer_column
        for row in self._prepare(rows):
            if answers and not has_column(row, answers):
                raise bad_row(row.where, f"There is no column {answers!r} among {', '.join(row.fields)}.")
            if (entry := read_entry(row, self._options)) is None:
                raise self._reading.no_key_column(row.where, row.fields)
            yield entry

    def _problem(self, entry: Entry, name: str, *, detect: bool = True) -> Problem:
        """Detection cannot fail, so checking a file goes without it."""
        question = entry.question
        if question and entry.options and list(options_in(question).values()) != list(entry.options.values()):
            question = with_options(question, list(entry.options.values()))
        task = self._options.task or (entry.task if entry.task in KINDS else None)
        try:
            problem = Problem(name, question, task or (detect_task(question) if detect else "math"))
        except InputError as error:
            raise bad_row(entry.row.where, str(error)) from None
        if task and not KINDS[task].fits(question):
            raise bad_row(entry.row.where, f"{question[:60]!r} is not a puzzle of the kind {task}.")
        return problem

    def _rereadable(self, source: str) -> Path:
        """The path itself, or a copy of a pipe such as the shell's `<(command)`."""
        if (path := locate(source)) is None:
            raise InputError(f"There is no file or folder named {source[:200]!r}.")
        if not path.is_fifo():
            return path
        folder = tempfile.mkdtemp(prefix="lampwright-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with path.open("rb") as pipe, (copy := Path(folder, path.name)).open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy


class _Ids(contextlib.AbstractContextManager["_Ids"]):
    """The ids seen so far. They spill to a temporary file, so that memory does not grow with the rows."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def add(self, name: str) -> bool:
        """False if it was there already."""
        return self._database.execute("INSERT OR IGNORE INTO ids VALUES (?)", (name,)).rowcount == 1

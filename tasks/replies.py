"""Files of replies that a model has already written, for grading."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lampwright.tasks.options import SourceOptions
from lampwright.tasks.problem import Item
from lampwright.tasks.readers.cells import text_in
from lampwright.tasks.readers.columns import columns_named, has_column, read_entry
from lampwright.tasks.readers.items import ItemReader
from lampwright.tasks.readers.rows import Reading, Row, bad_row, column_key

_REPLIES = (
    "reply",
    "response completion generation prediction modeloutput modelresponse finaloutput",
    "output",
)
_REPLY = "\0reply"  # where a row keeps its reply, under a name that no file can have
_NO_QUESTION = "(no question)"


class Reply(NamedTuple):
    item: Item
    text: str
    finished: bool


class Replies:
    """Checks the whole file when it is opened, as a source of problems does. Questions are optional."""

    def __init__(self, source: str, options: SourceOptions, reply_column: str | None = None) -> None:
        self._options = options
        self._names = (column_key(reply_column),) if reply_column else _REPLIES
        missing = f"no column {reply_column!r}." if reply_column else "no reply. Name it with --reply-column."
        self._reading = Reading(frozenset(" ".join(self._names).split()), missing, options.sheet)
        self._reader = ItemReader(source, options, self._reading, lambda rows: map(self._prepared, rows))
        self.notes = tuple(self._reading.notes)

    def __iter__(self) -> Iterator[Reply]:
        for item, row in self._reader:
            yield Reply(item, str(row.fields[_REPLY]), row.fields.get("finish_reason") != "length")

    def _prepared(self, row: Row) -> Row:
        """The row with its reply set aside, so that a column such as `output` is not taken for the key."""
        columns = columns_named(row.fields, *self._names)
        if not columns:
            raise self._reading.no_key_column(row.where, row.fields)
        if len(columns) > 1:
            raise bad_row(row.where, f"The reply could be under {' and '.join(columns)}. Use --reply-column.")
        fields = {name: value for name, value in row.fields.items() if name != columns[0]}
        fields[_REPLY] = text_in(row, columns[0])
        row = row._replace(fields=fields)
        if name := self._options.question_column:
            if not has_column(row, name):
                raise bad_row(row.where, f"There is no column {name!r}.")
        elif (entry := read_entry(row, self._options)) is None or not entry.question:
            fields["question"] = _NO_QUESTION
            entry = read_entry(row, self._options)
            if entry and not entry.task and re.fullmatch(r"\(?[A-J]\)?", entry.answer):
                fields["task"] = "multiple-choice"
        return row

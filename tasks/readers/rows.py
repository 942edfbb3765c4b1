"""What every format is read into."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lampwright.tasks.errors import InputError

MAX_ROW_BYTES = 10_000_000
TOO_LARGE = f"The row is larger than the limit of {MAX_ROW_BYTES // 10**6} MB."


class Row(NamedTuple):
    where: str
    """The file and line, as a message names them."""
    fields: Mapping[str, object]
    separator: str | None = None
    """What parted the cells of a text table. It is a hint at the writer's decimal mark."""


@dataclass(frozen=True)
class Unreadable:
    """A cell whose value was lost. It is an error only in a column that is used."""

    reason: str


@dataclass(frozen=True)
class Reading:
    """What a reader is looking for, and its remarks for the user."""

    key_columns: frozenset[str]
    """A header or a record is known by having one of these."""
    missing: str
    """What to tell the user when none of them is there, and what to do about it."""
    sheet: str | None = None
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def by_number(self) -> bool:
        """Whether the user gave a column's number, as for a table without a header."""
        return any(key.isdigit() for key in self.key_columns)

    def is_key(self, name: object) -> bool:
        if self.by_number or not isinstance(name, str) or len(name) > 200:
            return False
        return column_key(name) in self.key_columns

    def no_key_column(self, where: str, names: Iterable[object]) -> InputError:
        found = ", ".join(repr(str(name)[:40]) for name in itertools.islice(filter(None, names), 20))
        return bad_row(where, f"Found {found or 'no columns'}, but {self.missing}")

    def note(self, remark: str) -> None:
        self.notes[remark] = None


@functools.lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`Final Answer`, `final_answer` and `finalAnswer` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def bad_row(where: str, cause: str) -> InputError:
    return InputError(f"{where}: {cause}")


def too_large(text: str) -> bool:
    return len(text) > MAX_ROW_BYTES // 4 and len(text.encode(errors="replace")) > MAX_ROW_BYTES

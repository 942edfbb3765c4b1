"""What one row cannot settle but a whole file can: whether 1,234 is a decimal, and 2 an option's index."""

import re
from string import ascii_uppercase

from lampwright.tasks.options import AnswerIs, DecimalMark, SourceOptions
from lampwright.tasks.readers.columns import Entry
from lampwright.tasks.readers.rows import bad_row

_AMOUNT = re.compile(r"([-−+]?[$€£]? ?)(\d[\d.,\s']*\d)(\s?(?:[eE][-+]?\d+|[^\d.,]*))")
_NUMBER_WITH = {
    DecimalMark.POINT: re.compile(r"(?:[1-9]\d{0,2}(?:[,\s']\d{3})+|\d+)(?:\.\d+)?"),
    DecimalMark.COMMA: re.compile(r"(?:[1-9]\d{0,2}(?:[.\s']\d{3})+|\d+)(?:,\d+)?"),
}


class Conventions:
    """Shown every entry with `observe`, it then gives each one's `target`."""

    def __init__(self, options: SourceOptions) -> None:
        self._options = options
        self._marks: dict[DecimalMark, Entry] = {}
        self._unclear: Entry | None = None
        self._meanings = [options.answer_is] if options.answer_is else list(AnswerIs)
        self._indexed: Entry | None = None

    def observe(self, entry: Entry) -> None:
        if entry.options:
            self._observe_choice(entry)
        elif entry.row.separator and len(marks := _possible_marks(entry.answer)) == 1:
            self._marks.setdefault(marks[0], entry)
        elif entry.row.separator == ";" and marks:
            self._unclear = self._unclear or entry

    def settle(self) -> None:
        """Raises InputError if the entries so far can be read in two ways."""
        if self._indexed and len(self._meanings) > 1 and AnswerIs.TEXT not in self._meanings:
            cause = f"The answer {self._indexed.answer} may count the options from 0 or from 1."
            raise bad_row(self._indexed.row.where, f"{cause} Pass --answer-is index0 or index1.")
        if self._options.decimal is None and (entry := self._doubtful_decimal()):
            cause = f"The answer {entry.answer!r} reads differently with a decimal comma and a decimal point."
            raise bad_row(entry.row.where, f"{cause} Pass --decimal comma or --decimal point.")

    def target(self, entry: Entry) -> str | None:
        if not entry.answer:
            return None
        if entry.options:
            index = _labelled(entry)
            index = _position(entry, self._meanings[0]) if index is None else index
            return entry.answer if index is None else f"({ascii_uppercase[index]})"
        if self.decimal is DecimalMark.COMMA and DecimalMark.COMMA in _possible_marks(entry.answer):
            return _AMOUNT.sub(_with_point, entry.answer)
        return entry.answer

    @property
    def decimal(self) -> DecimalMark:
        only_commas = list(self._marks) == [DecimalMark.COMMA]
        return self._options.decimal or (DecimalMark.COMMA if only_commas else DecimalMark.POINT)

    def _doubtful_decimal(self) -> Entry | None:
        comma = self._marks.get(DecimalMark.COMMA)
        if comma is None:
            return None if self._marks else self._unclear
        # Semicolons suggest decimal commas. Between commas, "3,5" is as likely two roots.
        return comma if comma.row.separator == (";" if DecimalMark.POINT in self._marks else ",") else None

    def _observe_choice(self, entry: Entry) -> None:
        if not entry.answer or _labelled(entry) is not None:
            return
        self._meanings = [meaning for meaning in self._meanings if _position(entry, meaning) is not None]
        if not self._meanings:
            cause = f"The answer {entry.answer[:40]!r} names none of the {len(entry.options)} options"
            raise bad_row(entry.row.where, f"{cause}: not by letter, nor by text or index like other rows.")
        self._indexed = self._indexed or entry


def _possible_marks(answer: str) -> list[DecimalMark]:
    """Which decimal marks could have written this, if it is a number with a comma or a point in it."""
    amount = _AMOUNT.fullmatch(answer) if len(answer) < 100 else None
    if amount is None or not re.search("[.,]", amount[2]):
        return []
    return [mark for mark, number in _NUMBER_WITH.items() if number.fullmatch(amount[2])]


def _with_point(amount: re.Match[str]) -> str:
    return amount[1] + re.sub(r"[.\s']", "", amount[2]).replace(",", ".") + amount[3]


def _labelled(entry: Entry) -> int | None:
    """The position of the option that the answer names by its label, alone or with its text."""
    for index, (label, text) in enumerate(entry.options.items()):
        rest = entry.answer.removesuffix(text) or entry.answer
        if label.casefold() in (entry.answer.strip("(). ").casefold(), rest.strip("().: ").casefold()):
            return index
    return None


def _position(entry: Entry, meaning: AnswerIs) -> int | None:
    if meaning is AnswerIs.TEXT:
        texts = [text.casefold() for text in entry.options.values()]
        exact = list(entry.options.values())
        if entry.answer in exact:
            return exact.index(entry.answer)
        return texts.index(entry.answer.casefold()) if entry.answer.casefold() in texts else None
    if whole := re.fullmatch(r"(\d\d?)(?:\.0)?", entry.answer):
        index = int(whole[1]) - (meaning is AnswerIs.INDEX_FROM_1)
        return index if 0 <= index < len(entry.options) else None
    return None

"""One cell's value, as text or as a list of options."""

import ast
import math
import re
import warnings
from collections.abc import Sequence
from string import ascii_uppercase

from lampwright.tasks.answers.choices import options_in
from lampwright.tasks.readers.rows import Row, Unreadable, bad_row

_SPREADSHEET_ERRORS = frozenset(
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"]
)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def text_in(row: Row, column: str) -> str:
    """Empty for a missing value, but never for 0 or false."""
    value = row.fields.get(column)
    if isinstance(value, str) and value in _SPREADSHEET_ERRORS:
        value = Unreadable(f"is the spreadsheet error {value}")
    if isinstance(value, Unreadable):
        raise bad_row(row.where, f"The cell under {column.strip()!r} {value.reason}.")
    if isinstance(value, list) and value and all(isinstance(part, dict) for part in value):
        value = _user_message(value) or value[0]
    parts = value if isinstance(value, list) else [value]
    if any(isinstance(part, dict | list | bytes) for part in parts):
        raise bad_row(row.where, f"{column.strip()!r} holds nested data, where text or a number is needed.")
    if len(parts) > 1 and column.strip().lower().endswith("s"):
        return f"{' or '.join(map(_text, parts))} (any is accepted)"
    return ", ".join(map(_text, parts))


def options_listed(row: Row, column: str) -> dict[str, str]:
    """The options in one cell, by the label that the file's answers use for them."""
    value = row.fields[column]
    if isinstance(value, str):
        value = _literal(value) or options_in(value, lower_case=True) or _split(value)
    match value:
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            return dict(zip(map(_text, labels), map(_text, texts), strict=True))
        case list() if value and all(isinstance(o, dict) and o.keys() >= {"label", "text"} for o in value):
            return {_text(option["label"]): _text(option["text"]) for option in value}
        case dict():
            return {_text(label): _text(text) for label, text in value.items() if _text(text)}
        case list() if not any(isinstance(option, dict | list) for option in value):
            return lettered(row, [_text(option) for option in value])
        case None:
            return {}
    raise bad_row(row.where, f"The options under {column.strip()!r} must be a list, or lettered from (A).")


def lettered(row: Row, texts: Sequence[str]) -> dict[str, str]:
    """Options that bring their own letters, as in `A) 21`, lose them."""
    if len(texts) > len(ascii_uppercase):
        raise bad_row(row.where, f"The question has {len(texts)} options; the limit is 26.")
    options = dict(zip(ascii_uppercase, texts, strict=False))
    labels = [
        re.match(rf"\(?{letter} ?(?:\)|[.:] )\s*(?=\S)", text, re.I) for letter, text in options.items()
    ]
    if all(labels):
        return {
            letter: label.string[label.end() :]
            for letter, label in zip(options, labels, strict=True)
            if label
        }
    return options


def _text(value: object) -> str:
    match value:
        case str():
            text = value.replace("\r\n", "\n").strip()
            # JSON can escape half of a surrogate pair, which could be neither stored nor tokenised.
            return text if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", text)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if math.isnan(value):
            return ""
    return str(value)


def _user_message(messages: list[dict[str, object]]) -> object:
    return next((m.get("content") for m in reversed(messages) if m.get("role") == "user"), None)


def _literal(text: str) -> object:
    """A list as a data frame writes it into CSV."""
    if not text.lstrip().startswith(("[", "{")) or len(text) > 100_000:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # about LaTeX's backslashes
            # NumPy prints no commas, and Python would join its strings into one.
            return ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", text.strip()))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _split(text: str) -> list[str] | str | None:
    for separator in "\n|;":
        if separator in text.strip():
            return [part for part in text.split(separator) if part.strip()]
    return text.strip() or None

"""The handling of text that several layers share."""

import codecs

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file's first bytes are the byte-order mark of one."""
    return next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)


def well_formed(text: str) -> str:
    """Without lone surrogates. JSON and shells let them in, and SQLite and tokenizers refuse them."""
    return text.encode(errors="replace").decode()


def counted(number: int, noun: str) -> str:
    """Such as "1 entry" and "2 entries"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"

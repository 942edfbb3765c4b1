"""Bytes to lines, whichever encoding and line ending they were saved with."""

import io
import re
from collections.abc import Iterable, Iterator

from lampwright.tasks.readers.rows import MAX_ROW_BYTES, TOO_LARGE, Reading, bad_row, too_large
from lampwright.tasks.text import wide_encoding

_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")


def decoded(stream: io.BufferedReader, name: str, reading: Reading) -> Iterator[str]:
    r"""Lines that end in `\n`. One past the row limit comes in pieces, as minified JSON may need."""
    text = io.TextIOWrapper(stream, _encoding(stream.peek(4)[:4]), errors="surrogateescape")
    number = 1
    try:
        while piece := text.readline(MAX_ROW_BYTES + 1):
            if "\0" in piece:
                raise bad_row(f"{name}, line {number}", "A NUL character: the file is damaged, or not text.")
            if not piece.isascii():
                # Every file that was joined to make this one may have brought its own byte-order mark.
                piece = _repaired(piece, name, number, reading).removeprefix("\ufeff")
            yield piece
            number += piece.endswith("\n")
    except UnicodeError:
        raise bad_row(f"{name}, line {number}", "The text is damaged. Save it again as UTF-8.") from None
    finally:
        if not text.closed:
            text.detach()  # the stream is its opener's to close


def whole_lines(pieces: Iterable[str], name: str) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if too_large(line):
            raise bad_row(f"{name}, line {number}", TOO_LARGE)
        yield line


def _encoding(start: bytes) -> str:
    if encoding := wide_encoding(start):
        return encoding
    match [byte == 0 for byte in start]:
        case [False, True, False, True]:
            return "utf-16-le"
        case [True, False, True, False]:
            return "utf-16-be"
    return "utf-8"


def _repaired(line: str, name: str, number: int, reading: Reading) -> str:
    """A line that is not UTF-8 is Windows-1252, unless part of it is UTF-8: then it is damaged."""
    if not _UNDECODED.search(line):
        return line
    if _DECODED.search(line):
        raise UnicodeError
    reading.note(f"{name} is not UTF-8, and was read as Windows-1252.")
    return line.encode(errors="surrogateescape").decode("cp1252")

"""Bytes to lines, whichever encoding and line ending they were saved with."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial

from lampwright.tasks.readers.rows import MAX_ROW_BYTES, TOO_LARGE, Reading, bad_row, too_large
from lampwright.tasks.text import encoding_of

_UNDECODED = re.compile("[\udc80-\udcff]")
_SAMPLE_BYTES = 2**16


def decoded(stream: io.BufferedReader, name: str, reading: Reading) -> Iterator[str]:
    r"""Lines that end in `\n`. One past the row limit comes in pieces, as minified JSON may need."""
    if (encoding := encoding_of(_sample(stream))) == "cp1252":
        reading.note(f"{name} is not UTF-8, and was read as Windows-1252.")
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    number = 1
    try:
        while piece := text.readline(MAX_ROW_BYTES + 1):
            if "\0" in piece:
                raise bad_row(f"{name}, line {number}", "A NUL character: the file is damaged, or not text.")
            if not piece.isascii() and _UNDECODED.search(piece):
                raise UnicodeError
            # Every file that was joined to make this one may have brought its own byte-order mark.
            yield piece.removeprefix("\ufeff")
            number += piece.endswith("\n")
    except UnicodeError:
        fault = "The text is damaged, or mixes encodings. Save it again as UTF-8."
        raise bad_row(f"{name}, line {number}", fault) from None
    finally:
        if not text.closed:
            text.detach()  # the stream is its opener's to close


def whole_lines(pieces: Iterable[str], name: str) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if too_large(line):
            raise bad_row(f"{name}, line {number}", TOO_LARGE)
        yield line


def _sample(stream: io.BufferedReader) -> bytes:
    """The first line that is not ASCII, however far down. For a pipe or wide characters, the first bytes."""
    start = stream.peek()
    if not stream.seekable() or b"\0" in start:
        return start
    position, lines = stream.tell(), iter(partial(stream.readline, _SAMPLE_BYTES), b"")
    sample = next((line for line in lines if not line.isascii()), start)
    stream.seek(position)
    return sample

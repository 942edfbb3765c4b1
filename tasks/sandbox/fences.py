"""Finds the program in a model's reply."""

import re
import textwrap

_PYTHON_LABELS = {"python", "python3", "py"}
_FENCE = re.compile(r"(?:(?!```).)*(?P<ticks>`{3,})[ \t]*(?P<label>[\w+-]*)")


def split_at_program(reply: str) -> tuple[str | None, str]:
    """The reply's first closed block of Python, and the reply as far as its end.

    The first, because a model that goes on writing invents the output and builds on it. An unlabelled
    block is usually an equation or such an output, and an unclosed one was cut off: neither is run.
    """
    opening = None
    lines: list[str] = []
    written = reply.split("\n")
    for count, line in enumerate(written, 1):
        if opening is None:
            opening, lines = _FENCE.fullmatch(line.rstrip()), []
        elif not line.lstrip().startswith(opening["ticks"]):
            lines.append(line.removesuffix("\r"))
        elif opening["label"].lower() in _PYTHON_LABELS and "".join(lines).strip():
            return textwrap.dedent("\n".join(lines)).strip("\n"), "\n".join(written[:count])
        else:
            opening = None
    return None, reply

r"""LaTeX that was typed into JSON with single backslashes, where `\frac` means a form feed and "rac"."""

import re

# An escape's backslash is one that no other backslash escapes.
_ESCAPE = r"(?<!\\)((?:\\\\)*+)\\"
# No text has a backspace or a form feed before a word. Tabs and line breaks need a telling command.
_TELLING = (
    r"b[a-z]{2}|f(?:rac|orall|box|lat)|t(?:imes|heta|riangle|frac|ilde|herefore|ext(?:bf|it|rm)?\{)"
    r"|r(?:ight|angle|floor|ceil|ho(?![a-z]))|(?<=[ $]\\)n(?:eq|abla|otin)(?![\w(.\[]| ?=)"
)
_UNDOUBLED = re.compile(rf"{_ESCAPE}(?={_TELLING})")
_LIKELY = re.compile(rf"{_ESCAPE}(?={_TELLING}|(?:bf|to|top|tanh?|tau|text|rm|neq|neg|nmid)(?![a-z]))")


def with_backslashes_doubled(record: str) -> str | None:
    """The JSON text as it was meant, or None if it shows no sign of the mistake."""
    if "\\" not in record or not _UNDOUBLED.search(record):
        return None
    return _LIKELY.sub(r"\1\\\\", record)

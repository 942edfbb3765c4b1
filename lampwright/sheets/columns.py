"""The columns that a run adds to the user's own."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from lampwright.agent.result import Result
from lampwright.tasks.readers.names import OUR_PREFIX
from lampwright.tasks.readers.rows import column_key

ANSWER, UID, CORRECTION = "answer", "uid", "correction"
ADDED = (ANSWER, "confidence", "needs_review", "reason", UID, CORRECTION)

# A spreadsheet program would read such a uid as a number, and round it.
_NUMERIC = re.compile(r"\d+(?:e\d+)?")


def cells_of(result: Result) -> dict[str, object]:
    """By the names in `ADDED`."""
    uid = f"#{result.uid}" if _NUMERIC.fullmatch(result.uid) else result.uid
    reason = f"Error: {result.error}" if result.error else result.reason
    if result.agreement_with:
        reason += f" (the confidence is agreement with {result.agreement_with})"
    values = (result.answer, result.confidence, result.needs_review, reason, uid, None)
    return dict(zip(ADDED, values, strict=True))


def fields_of(task: str, answer: str | None) -> dict[str, object]:
    """A JSON object's fields, under names such as `answer.city`. Nested objects are opened out."""

    def opened(value: object, path: str) -> dict[str, object]:
        if not isinstance(value, dict):
            return {path: value}
        return {
            name: cell for key, each in value.items() for name, cell in opened(each, f"{path}.{key}").items()
        }

    with suppress(ValueError):
        if task == "json" and isinstance(value := json.loads(answer or ""), dict):
            return opened(value, ANSWER)
    return {}


def free_name(name: str, taken: Collection[str]) -> str:
    """Where the user has a column of that name, ours gets a prefix."""
    while column_key(name) in map(column_key, taken):
        name = OUR_PREFIX + name
    return name


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Our column of that name, which is the one with most prefixes."""
    pattern = re.compile(f"(?:{column_key(OUR_PREFIX)})*{re.escape(column_key(name))}")
    return max((each for each in columns if pattern.fullmatch(column_key(each))), key=len, default=None)

"""A row for each result."""

import csv
import io
import re

from lampwright.reports.report import Report
from lampwright.terminal import harmless

_FIELDS = (
    *("position", "id", "task", "question", "target", "answer", "correct", "first_correct"),
    *("used_key", "met_before", "status", "error", "reward", "evidence"),
    *("model_calls", "forward_passes", "prompt_tokens", "completion_tokens", "seconds"),
    *("recalled", "learned", "memory_size", "reply", "score", "confidence", "needs_review", "origin"),
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\n]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def csv_text(report: Report) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # Without it, Excel does not read UTF-8.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # Some locales split unquoted text at ";".
    writer.writerow(["arm", *_FIELDS])
    for stream in report.streams:
        for result in stream.results:
            writer.writerow(map(_cell, [stream.label, *(getattr(result, field) for field in _FIELDS)]))
    return text.getvalue()


def _cell(value: object) -> object:
    match value:
        case bool():
            return int(value)
        case list():
            return " ".join(map(str, value))
        case str():
            is_formula = _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value)
            return "'" * bool(is_formula) + harmless(value)
    return value

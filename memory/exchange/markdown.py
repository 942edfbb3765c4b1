"""The Markdown export: a section for each record, to read and to edit. Texts are fenced to stay exact."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from lampwright.memory.exchange.fields import (
    FORMAT,
    VERSION,
    Record,
    check_version,
    fields_of,
    parse_json,
    record_of,
)
from lampwright.memory.exchange.source import BadFile, Found, Lines, Passage
from lampwright.memory.records import Kind

MARKER = re.compile(rf"\s*<!--\s*{FORMAT}\s+(\S+)\s*-->\s*")

_HEADING = re.compile(r"## +(\w+).*")
_PROPERTY = re.compile(r"[-*] +(\w+): *(.*)")
_LABEL = re.compile(r"(\w+):")
_FENCE = re.compile(r"(`{3,}) *(\w*)")
_PROPERTIES = ("name", "scope", "origin", "task", "evidence", "helped", "harmed")
_PLAIN_VALUE = re.compile(r"[\w:./-]+(?: [\w:./-]+)*")
# What an editor would rewrite, or a terminal act on. Such a text is written as a JSON string.
_FRAGILE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]")


def write(records: Iterable[Record], file: TextIO) -> None:
    file.write(f"<!-- {FORMAT} {VERSION} -->\n# Lampwright memory\n")
    for record in records:
        fields = fields_of(record)
        kind = fields.pop("kind")
        file.write(f"\n## {kind.capitalize()} {fields.pop('id')}\n\n")
        for name in _PROPERTIES:
            if name in fields and _PLAIN_VALUE.fullmatch(str(fields[name])):
                file.write(f"- {name}: {fields.pop(name)}\n")
        for name, value in fields.items():
            if value or (value == "" and name != "cue"):
                language = "python" if (kind, name) == (Kind.SKILL, "text") else "text"
                file.write(f"\n{name.capitalize()}:\n{_fenced(value, language)}\n")


def _fenced(value: Any, language: str) -> str:
    if not isinstance(value, str) or _FRAGILE.search(value):
        value, language = json.dumps(value), "json"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", value))])
    return f"{fence}{language}\n{value}\n{fence}"


def read(lines: Lines) -> Iterator[Found]:
    """Text above the first section is free. Below it, a line that would be lost is an error."""
    remaining = iter(lines)
    fields: dict[str, Any] = {}
    place, label = "", "text"
    for number, whole_line in remaining:
        line = whole_line.strip()
        if marker := MARKER.fullmatch(line):
            check_version(marker[1])
        elif heading := _HEADING.fullmatch(line):
            if fields:
                yield record_of(fields, place)
            fields, place, label = {"kind": heading[1].lower()}, f"the section at line {number}", "text"
        elif not fields or not line or line.startswith("# "):
            continue
        elif named := _LABEL.fullmatch(line):
            label = named[1]
        elif listed := _PROPERTY.fullmatch(line):
            _set_once(fields, listed[1], listed[2], number)
        elif fence := _FENCE.fullmatch(line):
            text = _until(fence[1], remaining, number)
            value = parse_json(text, f"the block at line {number}") if fence[2] == "json" else text
            _set_once(fields, label, value, number)
        else:
            raise BadFile(f"line {number} is outside any block. Put an entry's text between ``` lines.")
    if fields:
        yield record_of(fields, place)


def _until(fence: str, lines: Lines, start: int) -> str:
    passage = Passage(start)
    for _, line in lines:
        if line.strip() == fence:
            return passage.text
        passage.append(line)
    raise BadFile(f"the block at line {start} is never closed. Is the file cut short?")


def _set_once(fields: dict[str, Any], name: str, value: Any, number: int) -> None:
    if name.lower() in fields:
        raise BadFile(f'line {number} gives "{name}" a second time in its section.')
    fields[name.lower()] = value

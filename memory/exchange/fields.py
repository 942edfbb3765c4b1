"""Entries and episodes as named fields, which the JSONL and Markdown formats both carry."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, JsonValue, ValidationError

from lampwright.memory.exchange.source import BadFile, Found
from lampwright.memory.records import Entry, Episode, Evidence, Kind

FORMAT = "lampwright-memory"
VERSION = 1
MAX_COUNT = 10**9

_Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
# These describe a record's place in the memory that it came from.
_INFORMATIVE = ("id", "origin", "score")


class _EntryFields(BaseModel, extra="forbid"):
    kind: Kind = Kind.NOTE
    text: str
    cue: str = ""
    evidence: Evidence = Evidence.NONE
    data: dict[str, JsonValue] = {}
    helped: _Count = 0
    harmed: _Count = 0


class _EpisodeFields(BaseModel, extra="forbid"):
    question: str
    task: str
    reply: str
    answer: str | None = None
    evidence: Evidence = Evidence.NONE


def fields_of(record: Entry | Episode) -> dict[str, Any]:
    kind = record.kind if isinstance(record, Entry) else "episode"
    return {"id": record.id, "kind": kind, **vars(record)}


def record_of(fields: Mapping[str, Any], place: str) -> Found:
    given = {name: value for name, value in fields.items() if name not in _INFORMATIVE and value is not None}
    try:
        if given.get("kind") == "episode":
            del given["kind"]
            return Found(place, Episode(**vars(_EpisodeFields.model_validate(given))))
        return Found(place, Entry(id=0, origin="", **vars(_EntryFields.model_validate(given))))
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])[:60] if first["loc"] else "?"
        raise BadFile(f'{place}, field "{field}": {first["msg"]}.') from error


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadFile(f"{place} is not valid JSON ({error.msg}: column {error.colno}).") from error
    except (ValueError, RecursionError) as error:
        raise BadFile(f"{place} has a number too long, or nesting too deep, to read.") from error


def check_version(version: object) -> None:
    if version not in (VERSION, str(VERSION)):
        raise BadFile(
            f"it is an export of version {str(version)[:20]}, and this Lampwright reads version {VERSION}. "
            "A newer Lampwright may read it."
        )

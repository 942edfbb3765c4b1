"""Playbooks that are one JSON document, as Kayba's ACE saves them: lessons with counts, at any depth."""

import json
from collections.abc import Iterator

from lampwright.memory.exchange.source import BadFile, Found, Lines, Passage, Skipped, lesson


def is_skillbook(lines: Lines) -> bool:
    try:
        return any(_items(_document(lines)))
    except BadFile:
        return False


def read(lines: Lines) -> Iterator[Found]:
    for number, (text, helped, harmed, is_active) in enumerate(_items(_document(lines)), 1):
        passage = Passage(number)
        passage.place = f"item {number}"
        passage.append(text)
        if is_active:
            yield from lesson(passage, helped=helped, harmed=harmed)
        else:
            yield Found(passage.place, Skipped.WITHDRAWN)


def _document(lines: Lines) -> object:
    whole, has_begun = Passage(1), False
    for _, line in lines:
        if line.startswith("{") and has_begun:  # JSON Lines, which may be long.
            raise BadFile("it is not one JSON document.")
        whole.append(line)
        has_begun = has_begun or bool(line.strip())
    try:
        return json.loads(whole.text)
    except (ValueError, RecursionError) as error:
        raise BadFile("it is not one JSON document.") from error


def _items(value: object) -> Iterator[tuple[str, int, int, bool]]:
    match value:
        case {"content": str(text), "helpful": int(helped), "harmful": int(harmed), **rest}:
            yield text, helped, harmed, rest.get("status", "active") == "active"
        case dict() | list():
            for each in value.values() if isinstance(value, dict) else value:
                yield from _items(each)

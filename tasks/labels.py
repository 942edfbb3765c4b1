"""Finds the members of a closed set that a text names. Where there is doubt, it finds none."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from lampwright.tasks.answers.marked import marked_answer

NO_LABEL = "[]"
"""The answer where several labels may apply, and none does."""

_MARKS = "\"'`*“”‘’"
_BULLET = r"(?:[-*•]|\d{1,3}[.)]) +"
_BETWEEN = rf"(?:[ \t]*[,;|]?[ \t]*\n\s*(?:{_BULLET})?|[,;]? +(?:and|&) +| *[,;|] *)"
_HEADING = re.compile(
    r"\banswer\** is\b\**:?|<answer>"
    r"""|\b(?:answer|label|tag|categor(?:y|ie)|class(?:ification)?|intent)s?[*"]* ?:(?:\*\*(?=\s))?""",
    re.IGNORECASE,
)
_OPENING = re.compile(rf"\s*(?:{_BULLET}|#+ +)?\[?\s*")
_LEAD_IN = re.compile(
    r"(?:(?:\b(?:is|are|be|as|under|but|choose|pick|say|label|category)|['’]s|:\**)"
    r"(?: +(?:an?|the|\w+ly))* +\[?"
    rf"|(?:^|\n|[.!?] )[ \t]*(?:{_BULLET}|#+ +)?\[?)\Z",
    re.IGNORECASE,
)
_ENDING = re.compile(
    r"[ \t\r]*(?:$|[\]}<(]|[.!:](?!\w)|,? (?:because|since|not)\b| [-–—] )|(?P<comma>[,;] )", re.MULTILINE
)
_DOUBT = re.compile(r"\b(?:not|never|neither|nor|either|whether|if|unless|cannot)\b|n['’]t\b", re.IGNORECASE)
_GOES_ON = re.compile(rf"[,;]?\s+\(?(?:or|nor)\b|\s*\n\s*{_BULLET}", re.IGNORECASE)
_CONTEXT = 200


class LabelSet:
    def __init__(self, labels: tuple[str, ...]) -> None:
        self._labels = frozenset(labels)
        self._by_words: dict[str, list[str]] = {}
        for label in labels:
            self._by_words.setdefault(_words(label), []).append(label)
        # The longest comes first, so that "very good" is not read as "good".
        spellings = "|".join(map(_spellings, sorted(labels, key=len, reverse=True)))
        self._one = re.compile(rf"(?<![\w-])(?:{spellings})(?![\w+#]|-\w)", re.IGNORECASE)
        marked = f"[{_MARKS}]{{0,3}}{self._one.pattern}[{_MARKS}]{{0,3}}"
        self._list = re.compile(f"{marked}(?:{_BETWEEN}{marked})*", re.IGNORECASE)

    def all_in(self, text: str) -> bool:
        """Whether the text names every label."""
        return self._labels <= set(self._one.findall(text))

    def listed(self, text: str) -> list[str] | None:
        """The labels of a text that holds nothing else, as a key or a held reply does."""
        if label := self._member(text):
            return [label]
        with suppress(ValueError, RecursionError):
            if isinstance(values := json.loads(text), list):
                return self._members([v if isinstance(v, str) else json.dumps(v) for v in values])
        found = self._list.fullmatch(text.strip().removeprefix("[").removesuffix("]"))
        return self._members(self._one.findall(found[0])) if found else None

    def stated(self, reply: str, *, several: bool, finished: bool) -> list[str] | None:
        """The labels that a free reply gives as its answer."""
        if finished and (labels := self.listed(reply)):
            return labels
        reply = reply.replace("\\_", "_")
        if "\\boxed" in reply and (box := marked_answer(reply, finished=finished)) and not box.in_prose:
            return self.listed(re.sub(r"\\text\w*\{([^{}]*)\}", r"\1", box.text))
        reply = re.sub(r"^```\w*$", "", reply, flags=re.MULTILINE)
        *before, rest = _HEADING.split(reply)
        if before:
            found = self._list.match(rest, len(rest) - len(_OPENING.sub("", rest, count=1)))
            # At the token cap, a label may be the start of a longer one, and a list may be unfinished.
            is_whole = found and (finished or rest[found.end() :].strip(" ,;\n"))
            return self._read(found, several) if found and is_whole else None
        statements = list(self._statements(reply, several)) if finished else []
        return statements[0] if statements and all(each == statements[0] for each in statements) else None

    def _statements(self, reply: str, several: bool) -> Iterator[list[str] | None]:
        """What each place that puts labels forward says. Labels that are only mentioned are passed over."""
        for found in self._list.finditer(reply):
            before = reply[max(0, found.start() - _CONTEXT) : found.start()]
            clause = re.split(r"[.!?,;\n]|\bbut\b", before)[-1]
            is_put_forward = _is_quoted(found[0]) or (
                _LEAD_IN.search(before) and _ENDING.match(reply, found.end())
            )
            if is_put_forward and not _DOUBT.search(clause):
                yield self._read(found, several)

    def _read(self, found: re.Match[str], several: bool) -> list[str] | None:
        """None if the list goes on with an alternative, or with something that is not a label."""
        ending = _ENDING.match(found.string, found.end())
        if _GOES_ON.match(found.string, found.end()) and (
            several or "\n" not in found.string[found.end() :][:2]
        ):
            return None
        if (several and ending and ending["comma"]) or not (ending or _is_quoted(found[0])):
            return None
        return self._members(self._one.findall(found[0]))

    def _members(self, names: list[str]) -> list[str] | None:
        members = [label for name in names if (label := self._member(name))]
        return members if len(members) == len(names) else None

    def _member(self, name: str) -> str | None:
        if name.strip() in self._labels:
            return name.strip()
        alike = self._by_words.get(_words(name), [])
        return alike[0] if len(alike) == 1 else None


label_set = lru_cache(LabelSet)


def _words(label: str) -> str:
    """The label in lower case, with spaces between its words and no marks around them."""
    bare = label.strip().lstrip(_MARKS).rstrip(_MARKS + ".?!") or label
    return re.sub(r"(?<=\w)-(?=[^\W\d])|[\s_]+", " ", bare).casefold()


def _spellings(label: str) -> str:
    return re.escape(label) + "|" + "[ _-]".join(map(re.escape, _words(label).split(" ")))


def _is_quoted(text: str) -> bool:
    return text[0] in _MARKS and text[-1] in _MARKS

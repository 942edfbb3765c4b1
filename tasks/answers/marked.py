r"""Answers that a reply marks as such: `\boxed`, `<answer>`, `####`, JSON, or "the answer is"."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from lampwright.tasks.answers.notation import undressed
from lampwright.tasks.answers.thinking import own_turn

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{|\\boxed +([^\s${}]+)|(?<!\\)\\[{}]|[{}]")
_BETWEEN_BOXES = re.compile(r"(?:[\s$,]|\\[()\[\],; ]|\\q?quad|\\text\{|\}|(and|or))*")
_TAG = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
# One word only, because Markdown's fourth-level headings start the same way.
_HASHES = re.compile(r"(?<!#)####[ \t]*(\S*\d\S*(?<!:)|\(?[A-J]\)?)[ \t\r]*$", re.MULTILINE)
_JSON_FIELD = re.compile(
    r'"(?:final[ _]?)?answer"\s*:\s*("(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*(?=\s*[,}])|\[[^\[\]]*\])', re.IGNORECASE
)
_PHRASE = re.compile(
    r"(?:\b(?:answer(?: to [^.\n]{1,40}?)?|(?:correct|right|best) (?:option|choice))\**"
    r" (?:is|would be|should be)\b\**:?"
    r"|(?<!\bthe )\banswer\** ?[:=]|\bcorrect (?:option|choice)\**:|^A:|^[#* ]*final answer\**$)"
    r"(?:\*\*(?=\s))?",
    re.IGNORECASE | re.MULTILINE,
)
_EXPLANATION = re.compile(r"(?<=\S)[,;]? \(?(?:because|since|which (?:is|means))\b.*|, (?:as|not)\b.*")
_STATEMENT = re.compile(
    r"\s*(?:\\\[(.+?)\\\]|\$\$(.+?)\$\$|```\w*\n(.+?)```|([^\n]+?)(?:(?<![A-Z])[.!]\s+(?=[A-Z])|\n|(\Z)))",
    re.DOTALL,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|correction|mistake)\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[\s.?…_]*|[<\[(]?(?:your |the )?(?:final )?answer(?: here)?[>\])]?", re.IGNORECASE
)
_LONGEST_STATEMENT = 2_000
_LONGEST_REPLY = 100_000


class Marked(NamedTuple):
    text: str
    end: int
    in_prose: bool = False
    """Whether the rest of a sentence may cling to it, as after "the answer is"."""


def without_drafts(reply: str) -> str:
    """What stands between think tags is not an answer, nor is the empty box of the instructions."""
    return own_turn(reply).replace("\\boxed{}", "")[-_LONGEST_REPLY:]


def marked_answer(reply: str, *, finished: bool = True) -> Marked | None:
    """The last delimited answer, or else the last stated one. A correction in words overrules a box."""
    delimited = max(
        (found for found in _delimited(reply, finished) if not _PLACEHOLDER.fullmatch(found.text)),
        key=lambda found: found.end,
        default=None,
    )
    if delimited is None:
        return _stated(reply, finished)
    if doubt := _SECOND_THOUGHT.search(reply, delimited.end):
        corrected = _stated(reply[doubt.end() :], finished)
        if corrected and re.search(r"\d|\b[A-J]\b", corrected.text):
            return corrected
    return delimited


def _delimited(reply: str, finished: bool) -> Iterator[Marked]:
    yield from _boxes(reply)
    for tag in _TAG.finditer(reply):
        inner = marked_answer(tag[1])
        yield (
            Marked(inner.text, tag.end(), inner.in_prose)
            if inner
            else Marked(tag[1].strip(), tag.end(), True)
        )
    for line in _HASHES.finditer(reply):
        if finished or line.end() < len(reply):
            yield Marked(line[1], line.end())
    for field in _JSON_FIELD.finditer(reply):
        yield Marked(_json_text(field[1]), field.end())


def _boxes(reply: str) -> list[Marked]:
    """Every closed box. Neighbours joined by a comma, "and" or "or" are one answer."""
    boxes: list[Marked] = []
    for start, text, end in _closed_boxes(reply):
        if boxes and start < boxes[-1].end:  # the box around the last one
            continue
        gap = _BETWEEN_BOXES.fullmatch(reply, boxes[-1].end, start) if boxes else None
        if gap and (gap[1] or "," in gap[0].replace("\\,", "")) and text != boxes[-1].text:
            text = boxes.pop().text + (" or " if gap[1] == "or" else ", ") + text
        boxes.append(Marked(text, end))
    return boxes


def _closed_boxes(reply: str) -> Iterator[tuple[int, str, int]]:
    opened: list[re.Match[str]] = []
    for token in _BOX.finditer(reply):
        if token[1]:
            yield token.start(), token[1].rstrip("."), token.end()
        elif token[0] == "}":
            if opened and (opening := opened.pop())[0] != "{":
                yield opening.start(), reply[opening.end() : token.start()].strip(), token.end()
        elif token[0] not in ("\\{", "\\}"):
            opened.append(token)


def _json_text(value: str) -> str:
    if not value.startswith('"'):
        return value
    # Models write LaTeX into JSON without escaping it, and \frac would become a form feed.
    if re.search(r"(?<!\\)\\(?!u[0-9a-fA-F]{4})[a-zA-Z]{2}", value):
        return value[1:-1].strip()
    try:
        return str(json.loads(value, strict=False)).strip()
    except ValueError:
        return value[1:-1].strip()


def _stated(reply: str, finished: bool) -> Marked | None:
    for phrase in reversed(list(_PHRASE.finditer(reply))):
        statement = _STATEMENT.match(reply, phrase.end(), phrase.end() + _LONGEST_STATEMENT)
        # A statement that runs into the token cap may have lost digits.
        if statement is None or (statement[5] is not None and not finished):
            continue
        written = _EXPLANATION.sub("", next(filter(None, statement.groups())))
        text = undressed(written)
        remark = not re.search(r"\d|\\|\b[A-J]\b", text) and len(text.split()) > 4
        if not (remark or _PLACEHOLDER.fullmatch(text) or text.endswith(":") or text.lower() == "<answer>"):
            return Marked(written.strip(), statement.end(), in_prose=True)
    return None

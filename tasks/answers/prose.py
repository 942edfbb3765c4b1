"""Answers that are only implied, as in "So she makes $18 every day."."""

import re

from lampwright.tasks.answers.notation import plain, undressed

_LONGEST_LINE = 2_000
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d+)?(?:e-?\d+)?"
_TERM = rf"[$€£]?(?:(?:{_DIGITS})?(?:sqrt|√) ?(?:\(\d+\)|\d+)|{_DIGITS}(?: ?π| ?pi\b)?)(?:\^\{{?-?\d+\}}?)?"
# Whole, with any arithmetic around it: "it is 2 + 18" does not say 18.
_NUMBER = re.compile(
    r"(?<![\w.^/:])-?(?:\d{1,2}:\d\d(?: ?[ap]\.?m\b)?|\d+ \d+/\d+|"
    rf"(?>{_TERM}(?:(?: ?[+*/] ?| [-x] ){_TERM})*))"
    r"(?: ?%| (?:thousand|million|billion|trillion)\b)?(?![\d^]|[abcnxyzi]\b)"
)
_MATH = re.compile(r"\\\((.{1,500}?)\\\)|\\\[(.{1,500}?)\\\]|(?<!\\)\$\$?([^$\s](?:[^$]*[^$\s\\])?)\$(?!\d)")
_BOLD = re.compile(r"\*\*([^*]*\d[^*]*)\*\*")
_WORD = re.compile(r"(?<![\\A-Za-z{])(?!sqrt|sin|cos|tan|log|exp|inf|and)[A-Za-z]{3,}|\b(?:is|so|it|we)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![ap]\.m\.)(?<!M[rs]\.)(?<!Mrs\.)\s+(?=[A-Z])")
_CLOSED = re.compile(r"[.!][*\"')$\s]*$")
_DANGLING = re.compile(
    r"(?:[,:;=+*/(?-]|\.\.\.|…|\b(?:and|or|then|so|but|we|i|the|an?|to|of|by|is|are|for|with|which|that))$",
    re.IGNORECASE,
)
_NOT_A_CONCLUSION = re.compile(r"#|(?:step|case|trial) \d|(?:let's|let me|next|first)\b", re.IGNORECASE)
_DOUBT = re.compile(r"(?:\bnot|n't|\bcannot)(?: be| equal(?: to)?)? \$?-?\d|\d,? or (?:maybe )?\$?-?\d")


def closing_sentences(reply: str) -> list[str]:
    """The sentences that may hold a conclusion, last first. Empty if the reply breaks off.

    A pleasantry may follow the conclusion, so a reply that ends in a full stop gives two.
    """
    text = re.sub(r"(\\\[|\$\$)\s+|\s+(\\\]|\$\$)", r"\1\2", reply[-2 * _LONGEST_LINE :])
    lines = [line.strip() for line in text.splitlines() if re.search(r"\w", line) and "```" not in line]
    sentences = [sentence for line in lines[-2:] for sentence in _SENTENCE_END.split(line)]
    if not sentences or len(sentences[-1]) > _LONGEST_LINE:
        return []
    last = sentences[-1]
    lone_letter = len(last) == 1 or re.search(r"\b[AI]$", last)
    if _NOT_A_CONCLUSION.match(last) or (_DANGLING.search(last.rstrip("*")) and not lone_letter):
        return []
    if _CLOSED.search(last):
        return sentences[:-3:-1]
    words_after_value = re.split(r"\d|\\[)\]]|\([A-Z]\)|\b[A-Z]$", last)[-1].split()
    return [last] if len(words_after_value) <= 3 else []


def value_in(sentence: str, question: str, *, leading: bool = False) -> str | None:
    """The value that a sentence gives. It comes first after "the answer is", and else last."""
    bare = undressed(sentence)
    if not _WORD.search(bare):
        return bare or None
    if _DOUBT.search(plain(sentence)):
        return None
    if "=" in bare:
        sentence, leading = bare.rpartition("=")[2], True
        if not _WORD.search(sentence):
            return sentence.strip() or None
    if emphasised := _BOLD.findall(sentence):
        return undressed(emphasised[-1])
    values = _values(sentence)
    if leading and values:
        return values[0]
    # In "He runs 540 meters in 3 weeks", the 3 only repeats the question.
    given = {value.lstrip("$€£") for value in _values(question)}
    fresh = [value for value in values if value.lstrip("$€£") not in given]
    return (fresh or values)[-1] if values else None


def is_formula(text: str) -> bool:
    return not _WORD.search(text)


def _values(text: str) -> list[str]:
    """Numbers, and spans of mathematics that hold one, in order."""
    values, position = [], 0
    for span in _MATH.finditer(text):
        values += _NUMBER.findall(undressed(text[position : span.start()]))
        if re.search(r"\d|\\", formula := next(filter(None, span.groups()))):
            values.append(undressed(formula))
        position = span.end()
    return values + _NUMBER.findall(undressed(text[position:]))

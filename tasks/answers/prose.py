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
_MATH = re.compile(
    r"\\\((.{1,500}?)\\\)|\\\[(.{1,500}?)\\\]|(?<!\\)\$\$?([^$\s](?:[^$]*[^$\s\\])?)\$(?!\d)"
    r"|((?<!\S)[^\s$]{0,40}(?<!\\\()\\(?:d?frac|sqrt|pi)\b\S*)"  # LaTeX without its delimiters
    r"|([(\[][-\d./ ]{1,40}(?:, [-\d./ ]{1,40})+[)\]])"  # a point or an interval
)
_BOLD = re.compile(r"\*\*([^*]*\d[^*]*)\*\*")
_WORD = re.compile(
    r"(?<![\\A-Za-z{])(?!(?:sqrt|sin|cos|tan|log|exp|inf|and)\b)[A-Za-z]{3,}|\b(?:is|so|it|we)\b|\w['’]s\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![ap]\.m\.)(?<!M[rs]\.)(?<!Mrs\.)\s+(?=[A-Z])")
_CLOSED = re.compile(r"[.!][*\"')$\s]*$")
_DANGLING = re.compile(
    r"(?:[,:;=+*/(?-]|\.\.\.|…|\b(?:and|or|then|so|but|we|i|the|an?|to|of|by|is|are|for|with|which|that))$",
    re.IGNORECASE,
)
_NEW_CLAUSE = re.compile(r"[,;:]|\b(?:then|so|but|we|I|now|next|which|if|because)\b")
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
    after_value = re.split(r"\d|\\[)\]]|\([A-Z]\)|\b[A-Z]$", last)
    if len(after_value) == 1:
        return [last] if len(last.split()) <= 3 else []
    return [] if _NEW_CLAUSE.search(after_value[-1]) else [last]


def value_in(sentence: str, question: str, *, leading: bool = False) -> str | None:
    """The value that a sentence gives. It comes first after "the answer is", and else last."""
    claim = sentence.partition(" because ")[0]
    sentence = (claim if re.search(r"\d", claim) else sentence).replace(" equals ", " = ")
    bare = undressed(sentence)
    if _is_formula(bare):
        return bare or None
    if _DOUBT.search(plain(sentence)):
        return None
    if "=" in bare:
        sentence, leading = _after_last_equals(sentence), True
        if _is_formula(sentence):
            return undressed(sentence) or None
    if emphasised := _BOLD.findall(sentence):
        return undressed(emphasised[-1])
    values = _values(sentence)
    if leading and values:
        return values[0]
    # In "He runs 540 meters in 3 weeks", the 3 only repeats the question.
    given = {value.lstrip("$€£") for value in _values(question)}
    fresh = [value for value in values if value.lstrip("$€£") not in given]
    return (fresh or values)[-1] if values else None


def name_in(sentence: str) -> str | None:
    """The name that ends a sentence such as "The capital is Paris."."""
    name = re.search(r"\b(?:is|was|be) ([A-Z]\w*(?: [A-Z]\w*)*)$", plain(sentence))
    return name[1] if name else None


def _is_formula(text: str) -> bool:
    return not _WORD.search(text)


def _after_last_equals(sentence: str) -> str:
    """To the end of the formula that holds the sign, or else of the sentence."""
    sign = sentence.rfind("=")
    formula = next((span[0] for span in _MATH.finditer(sentence) if span.start() < sign < span.end()), None)
    return undressed(formula).rpartition("=")[2] if formula else sentence[sign + 1 :]


def _values(text: str) -> list[str]:
    """Numbers, and spans of mathematics that hold one, in order."""
    values, position = [], 0
    for span in _MATH.finditer(text):
        values += _NUMBER.findall(undressed(text[position : span.start()]))
        if re.search(r"\d|\\", formula := next(filter(None, span.groups()))):
            values.append(undressed(formula))
        position = span.end()
    return values + _NUMBER.findall(undressed(text[position:]))

"""Multiple choice: the options in a question, and which of them an answer names."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from lampwright.tasks.answers.compare import MAX_ANSWER_CHARACTERS, compare_plainly
from lampwright.tasks.answers.notation import plain

Options = Mapping[str, str]

_ON_LINES = re.compile(r"^[ \t]*(?:\(([A-Z])\)|([A-Z])[.):](?=\s))", re.MULTILINE)
_INLINE = re.compile(
    r"(?:\\(?:textbf|text|mathrm) ?\{ ?|(?<![\w)]))\(([A-Z])\)(?:[\\ ]*\})?|(?<=\s)([A-Z])\)"
)
# Drawing code names its points (A), (B), (C).
_DIAGRAM = re.compile(
    r"\[asy\].*?(?:\[/asy\]|\Z)|\\begin\{tikzpicture\}.*?(?:\\end\{tikzpicture\}|\Z)", re.DOTALL
)
_LOWER_CASE = re.compile(r"^[ \t]*(?:\(([a-z])\)|([a-z])[.)](?=\s))", re.MULTILINE)
_LETTER_ALONE = re.compile(r"(?:(?:option|choice|letter) )?[(\[]? ?([A-Z]) ?[)\]]?[.:]?", re.IGNORECASE)
_LETTER_FIRST = re.compile(
    r"(?:(?i:option|choice) )?(?:\( ?([A-Z]) ?\)|([A-Z])(?:[.):,]|(?= - ))(?!\w))[ .:,]*(.*)"
)
_LETTER_NAMED = re.compile(
    r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice|letter) ([A-Z])\b|\b(?:is|be|choose|pick) ([A-Z])$"
)
_CLAIM = re.compile(r".*\b(?:is|are|be) ")
_SECOND_LETTER = re.compile(r"(?:(?:or|and|/) ?)?\(?[A-Z]\)?$|(?:or|and) \(?[A-Z]\b")


def options_in(question: str, *, lower_case: bool = False) -> Options:
    """The options by letter, or none. `(a)` and `(b)` usually head the parts of a question instead."""
    question = _DIAGRAM.sub("", question)
    patterns = [(_ON_LINES, 2), (_INLINE, 3), *([(_LOWER_CASE, 2)] if lower_case else [])]
    for pattern, fewest in patterns:
        run: list[re.Match[str]] = []
        longest = run
        for label in pattern.finditer(question):
            letter = (label[1] or label[2]).upper()
            if letter == "A":
                run = [label]
            elif ord(letter) - ord("A") == len(run):
                run.append(label)
            if len(run) >= len(longest):
                longest = run
        if len(longest) >= fewest:
            ends = [*(label.start() for label in longest[1:]), len(question)]
            texts = (question[label.end() : end] for label, end in zip(longest, ends, strict=True))
            return {
                letter: text.strip().partition("\n\n")[0]
                for letter, text in zip(ascii_uppercase, texts, strict=False)
            }
    return {}


def with_options(question: str, options: Sequence[str]) -> str:
    lines = (f"({letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, "Options:", *lines])


def chosen_letter(answer: str, options: Options) -> str | None:
    """The one option that an answer names, by its letter, its text or its value."""
    if len(answer) > MAX_ANSWER_CHARACTERS:
        return None
    text = " ".join(plain(answer).split())
    letters = options.keys() or ascii_uppercase
    if (alone := _LETTER_ALONE.fullmatch(text)) and alone[1].upper() in letters:
        return alone[1].upper()
    if letter := _letter_with_text(text, options):
        return letter
    if (first := _LETTER_FIRST.fullmatch(text)) and (label := first[1] or first[2]) in letters:
        # A dash after the letter is a minus sign or a mere separator.
        rest = first[3], first[3].removeprefix("- ")
        if any(_same(words, options.get(label, "")) for words in rest):
            return label
        hedged_or_contradicted = _SECOND_LETTER.match(rest[1]) or _letter_with_text(rest[0], options)
        return None if hedged_or_contradicted else label
    if text[:1] in options and text[1:2] == " " and _same(text[2:], options[text[0]]):
        return text[0]
    if re.search(r"\b(?:not|incorrect|wrong)\b|n't", text):
        return None
    named = {"".join(groups) for groups in _LETTER_NAMED.findall(text)} & set(letters)
    if not named and (claim := _CLAIM.match(text)):
        return _letter_with_text(text[claim.end() :], options)
    return named.pop() if len(named) == 1 else None


def _letter_with_text(text: str, options: Options) -> str | None:
    # Options copied out of a PDF have lost their superscripts: 1.5 x 1017 stands for 1.5 x 10^17.
    for spelling in (text, re.sub(r"(?<=[x*] 10)\^", "", text)):
        if exact := [letter for letter, option in options.items() if plain(option) == spelling]:
            return exact[0]
    equal = [letter for letter, option in options.items() if _same(text, option)]
    return equal[0] if len(equal) == 1 else None


def _same(text: str, option: str) -> bool:
    comparison = compare_plainly(text, option) if len(option) <= MAX_ANSWER_CHARACTERS else None
    return comparison is not None and comparison.equal

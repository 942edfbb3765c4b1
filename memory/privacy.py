"""Whether a text that is meant for a whole task gives away a detail of one of its problems."""

import re
from collections import Counter
from collections.abc import Iterable

_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|https?://[^\s\"'<>]*[\w/]")
_CODE = re.compile(r"\w*\d(?:[\w/.,-]*\w)?")
_WORD = re.compile(r"[^\W\d_]{3,}")
_WORD_INSIDE_A_SENTENCE = re.compile(r"(?:(?<=[\w,] )|(?<=[\"(]))[^\W\d_]{3,}")
_DIGITS_IN_A_CODE = 4
_WORDS_IN_A_PHRASE = 7
# What this many problems have is the task's vocabulary, such as a field's name, a unit or a year.
_COMMON = 3


class PrivateDetails:
    """Addresses, long numbers, names and phrases, unless the task or many of its problems have them."""

    def __init__(self, problems: Iterable[str], task: str) -> None:
        counts, addresses = Counter[str](), set[str]()
        for text in problems:
            counts.update(_details(text, _WORD_INSIDE_A_SENTENCE))
            addresses.update(_ADDRESS.findall(text))
        rare = {detail for detail, count in counts.items() if count < _COMMON}
        self._private = (rare | addresses) - _details(task, _WORD)

    def are_in(self, text: str) -> bool:
        return not self._private.isdisjoint(_details(text, _WORD))


def _details(text: str, words: re.Pattern[str]) -> set[str]:
    codes = (code for code in _CODE.findall(text) if sum(map(str.isdigit, code)) >= _DIGITS_IN_A_CODE)
    names = (word for word in words.findall(text) if word.istitle())
    spelled = re.findall(r"\w+", text.lower())
    phrases = zip(*(spelled[start:] for start in range(_WORDS_IN_A_PHRASE)), strict=False)
    return {*_ADDRESS.findall(text), *codes, *names, *map(" ".join, phrases)}

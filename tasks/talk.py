"""Telling a problem from the rest of a conversation: small talk, follow-ups, and answers that are none."""

import re

from lampwright.tasks.kinds import detect_task

_PLEASANTRY = re.compile(
    r"(?:\W|\b(?:hi|hello|hey|thanks?|thx|you|so|very|much|a|lot|many|ok|okay|great|good|nice|cool|perfect|yes|no"
    r"|bye|goodbye|cheers|got|it|i|see|that|that's|helps|helped|makes|sense|morning|there|for|the|your|help)\b)*",
    re.IGNORECASE,
)
_DECLINING = re.compile(
    r"\b(?:not enough|insufficient|missing|more|no) (?:\w+ )?(?:information|info|data|context|details)\b"
    r"|\b(?:cannot|can't|can not|unable to|impossible to) (?:be )?"
    r"(?:determin|answer|solv|calculat|comput|tell)"
    r"|\b(?:do not|don't) know\b|\bno idea\b|^\W*(?:text\W*)?(?:unknown|undetermined|n/a)\W*$",
    re.IGNORECASE,
)
_OPENS_FOLLOW_UP = re.compile(
    r"\W*(?:and|but|so|now|then|also|ok|okay|no|yes|actually|instead|same|again|why|wait|sorry|what about"
    r"|how about|what if)\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|this|these|those|they|them|their|he|she|him|her|his|you|your|there|same|again|instead"
    r"|previous|above|earlier|last|first one|now|then|else|more|left|rest|answer|result)\b",
    re.IGNORECASE,
)
_REFERS_TO_A_REPLY = re.compile(
    r"\b(?:(?:that|this|your|previous|last|same) (?:answer|result|number|total|amount|figure|problem|thing)"
    r"|instead|as before|again)\b|\b(?:to|of|by|from|than) (?:it|that|this)\s*(?:[.,?!]|and\b|$)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_OPENING_WORDS = 3
_FEWEST_WORDS = 4


def is_small_talk(text: str) -> bool:
    return _PLEASANTRY.fullmatch(text[:200]) is not None


def declines(answer: str) -> bool:
    """Whether an answer only says that there is none to be had."""
    return _DECLINING.search(answer[:200]) is not None


def is_follow_up(text: str) -> bool:
    """Whether a message leans on the ones before it. In doubt it does, which only costs a longer prompt."""
    if detect_task(text) != "math":
        return False
    numbers, words = len(_NUMBER.findall(text)), text.split()
    if _OPENS_FOLLOW_UP.match(text) or _REFERS_TO_A_REPLY.search(text):
        return True
    if numbers >= 2:  # It brings its own figures, and a later "she" or "it" is likely to be its own too.
        return _POINTS_BACK.search(" ".join(words[:_OPENING_WORDS]).removeprefix("There")) is not None
    asks_amount = re.search(r"\bhow (?:many|much)\b", text, re.IGNORECASE)
    return bool(len(words) < _FEWEST_WORDS or asks_amount or _POINTS_BACK.search(text))

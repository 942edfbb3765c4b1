"""A guess at a whole reply: an example's reply, with the new question's numbers in place of its own."""

import re
from decimal import Decimal
from itertools import pairwise

from lampwright.agent.backbones.base import Conversation
from lampwright.memory.skills.values import mentions

_EXAMPLES = 2
_POWERS = {"%": -2, "percent": -2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALE = re.compile(rf" ?({'|'.join(_POWERS)})")


def likely_replies(messages: Conversation) -> list[str]:
    """One for each of the last examples, which are earlier turns. The nearest comes last."""
    pairs = [(a, b) for a, b in pairwise(messages) if (a.role, b.role) == ("user", "assistant")]
    return [
        _adapted(reply.content, asked.content, messages[-1].content) for asked, reply in pairs[-_EXAMPLES:]
    ]


def _adapted(reply: str, old_question: str, new_question: str) -> str:
    """Numbers are paired in the order of the questions. A reply may write 5% as 5, or as 0.05."""
    swaps: dict[Decimal, Decimal] = {}
    for (old, power), (new, _) in zip(_amounts(old_question), _amounts(new_question), strict=False):
        swaps = {old: new, old.scaleb(-power): new.scaleb(-power)} | swaps
    for mention in reversed(mentions(reply)):
        if (number := swaps.get(mention.value)) is not None:
            grouping = "," * ("," in reply[mention.start : mention.end])
            reply = f"{reply[: mention.start]}{number.normalize():{grouping}f}{reply[mention.end :]}"
    return reply


def _amounts(text: str) -> list[tuple[Decimal, int]]:
    """What each number comes to, and the power of ten that the word after it stands for."""
    scales = [(mention.value, _SCALE.match(text, mention.end)) for mention in mentions(text)]
    powers = [(value, _POWERS[scale[1]] if scale else 0) for value, scale in scales]
    return [(value.scaleb(power), power) for value, power in powers]

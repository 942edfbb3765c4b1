"""A guess at a whole reply: an example's reply, with the new question's numbers in place of its own."""

from itertools import pairwise

from lampwright.agent.backbones.base import Conversation
from lampwright.memory.reuse.templates.analogy import amounts_in, substitutions
from lampwright.memory.reuse.templates.values import mentions

_EXAMPLES = 2


def likely_replies(messages: Conversation) -> list[str]:
    """One for each of the last examples, which are earlier turns. The nearest comes last."""
    pairs = [(a, b) for a, b in pairwise(messages) if (a.role, b.role) == ("user", "assistant")]
    return [
        _adapted(reply.content, asked.content, messages[-1].content) for asked, reply in pairs[-_EXAMPLES:]
    ]


def _adapted(reply: str, old_question: str, new_question: str) -> str:
    """Numbers are paired in the order of the questions."""
    swaps = substitutions(zip(amounts_in(old_question), amounts_in(new_question), strict=False))
    for mention in reversed(mentions(reply)):
        if (number := swaps.get(mention.value)) is not None:
            grouping = "," * ("," in reply[mention.start : mention.end])
            reply = f"{reply[: mention.start]}{number.normalize():{grouping}f}{reply[mention.end :]}"
    return reply

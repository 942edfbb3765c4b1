"""Showing the model what a checker said of its answer, so that the next attempt can mend it."""

from dataclasses import replace

from lampwright.agent.backbones.base import Conversation, Message
from lampwright.agent.context import Context
from lampwright.agent.prompts import feedback_prompt
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import best
from lampwright.agent.state import Attempt


def with_feedback(attempt: Attempt, context: Context) -> Attempt | None:
    """The attempt with this round's message in its conversation. None if there is nothing new to tell."""
    search = context.settings.search
    if not (SOLVERS[search.solver].takes_feedback and context.card.follows_instructions):
        return None
    told = {(c.answer, c.message) for c in attempt.earlier if c.generation and not c.took_other_route}
    own = [c for c in attempt.pending if c.generation and not c.took_other_route]
    news = [c for c in own if c.message and (c.answer, c.message) not in told]
    if not news:
        return None
    failed, room = best(news), attempt.context - search.max_tokens
    turns: Conversation = (
        *attempt.feedback,
        Message("assistant", failed.reply),
        feedback_prompt(failed.message),
    )
    while turns and context.models.backbone.count_tokens(attempt.prompt.messages + turns) > room:
        turns = turns[2:]
    return replace(attempt, feedback=turns) if turns else None

"""Solving a problem once more, for a repair or a replay. It is the same search, wherever that runs."""

from collections.abc import Mapping
from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.formats import prompts_for
from lampwright.agent.state import Attempt, Lesson, Stage
from lampwright.memory.recall import Recall
from lampwright.rewards.candidates import Candidate


def fresh_attempt(lesson: Lesson, context: Context, recalled: Recall | None = None) -> Attempt:
    """An attempt that is ready to generate, with what was recalled before unless something else is given."""
    attempt = context.attempt(lesson.position, stage=Stage.GENERATE)
    prompt, cross_check = prompts_for(attempt, recalled or lesson.prompt.recall, context)
    return replace(attempt, prompt=prompt, cross_check=cross_check)


def search_again(
    attempts: list[Attempt], lessons: Mapping[int, Lesson], context: Context
) -> list[tuple[Lesson, Candidate | None]]:
    """Returns each attempt's lesson, charged for the search, with the candidate that was chosen."""
    searched = context.executor.search(attempts, context) if attempts else []
    return [(lessons[attempt.position].charging(attempt.cost), attempt.chosen) for attempt in searched]

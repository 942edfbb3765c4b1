"""A problem that is typed or passed in as text, instead of read from a source."""

from dataclasses import replace

from lampwright.tasks.errors import InputError
from lampwright.tasks.kinds import detect_task, kind_of
from lampwright.tasks.problem import Item, Problem
from lampwright.tasks.text import well_formed


def make_item(position: int, question: str, target: str | None = None, task: str | None = None) -> Item:
    if not isinstance(question, str):
        raise InputError(f"A problem is text, not {type(question).__name__}.")
    question = well_formed(question).strip()
    problem = Problem(str(position + 1), question, "math" if task is None else task)
    if task is None:  # Only now, since making the problem has checked its length.
        problem = replace(problem, task=detect_task(question))
    elif not kind_of(problem).fits(question):
        raise InputError(
            f"This does not read as a {task} problem. `lampwright tasks show {task}` has examples."
        )
    return Item(problem, None if target is None else str(target))

"""A problem that is typed or passed in as text, instead of read from a source."""

from dataclasses import replace

from lampwright.tasks.errors import InputError
from lampwright.tasks.kinds import detect_task, kind_of
from lampwright.tasks.problem import Item, Problem, TaskSpec
from lampwright.tasks.text import well_formed


def make_item(
    position: int,
    question: str,
    target: str | None = None,
    task: str | None = None,
    spec: TaskSpec | None = None,
) -> Item:
    """Without a `task`, the kind is the one that `spec` implies, or else is detected."""
    if not isinstance(question, str):
        raise InputError(f"A problem is text, not {type(question).__name__}.")
    question, spec = well_formed(question).strip(), spec or TaskSpec()
    task = spec.implied_task if task is None else task
    problem = Problem(str(position + 1), question, "math" if task is None else task, spec)
    if task is None:  # Detection comes only now, since making the problem has checked its length.
        problem = replace(problem, task=detect_task(question))
    elif not kind_of(problem).fits(question):
        raise InputError(
            f"This does not read as a {task} problem. `lampwright tasks show {task}` has examples."
        )
    return Item(problem, None if target is None else str(target))

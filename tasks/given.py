"""A problem that is typed or passed in as text, instead of read from a source."""

from dataclasses import replace

from lampwright.tasks.errors import InputError
from lampwright.tasks.kinds import detect_task, fits
from lampwright.tasks.problem import Item, Problem, Task
from lampwright.tasks.text import well_formed


def make_item(position: int, question: str, target: str | None = None, task: str | None = None) -> Item:
    if not isinstance(question, str):
        raise InputError(f"A problem is text, not {type(question).__name__}.")
    question = well_formed(question).strip()
    problem = Problem(str(position + 1), question, task_named(task) or Task.MATH)
    if task is None:  # Only now, since making the problem has checked its length.
        problem = replace(problem, task=detect_task(question))
    elif not fits(problem.task, question):
        raise InputError(
            f"This does not read as a {task} problem. `lampwright tasks show {task}` has examples."
        )
    return Item(problem, None if target is None else str(target))


def task_named(name: str | None) -> Task | None:
    if name is not None and name not in set(Task):
        raise InputError(f"There is no task {name!r}. The tasks are {', '.join(Task)}.")
    return None if name is None else Task(name)

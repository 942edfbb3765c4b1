"""A user's own checker."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from lampwright.tasks.errors import InputError, ProblemError
from lampwright.tasks.grading import extract_answer
from lampwright.tasks.problem import NO_ANSWER, Checker, Problem, Verdict


def load_checker(spec: str) -> Checker:
    """Wraps the user's `FILE.py:FUNCTION`, which takes a question and an answer and returns a bool."""
    with redirect_stdout(sys.stderr):  # What a user's checker prints is no part of the results.
        function = _load_function(spec)

    def check(problem: Problem, reply: str) -> Verdict:
        # A program's output is one bare line, of whatever shape the user's task asks for.
        answer = extract_answer(problem, reply) or ("" if "\n" in reply.strip() else reply.strip())
        if not answer:
            return NO_ANSWER
        try:
            with redirect_stdout(sys.stderr):
                accepted = function(problem.question, answer)
        except (Exception, SystemExit) as error:
            raise ProblemError(f"The checker {spec} raised {type(error).__name__}: {error}") from error
        # A forgotten return would otherwise fail every answer, and a message would pass them all.
        if accepted not in (True, False):
            raise ProblemError(f"The checker {spec} returned {accepted!r:.80}, not True or False.")
        return Verdict(answer, bool(accepted), f"{spec} {'accepts' if accepted else 'rejects'} the answer.")

    return check


def _load_function(spec: str) -> Callable[[str, str], object]:
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"A checker is written FILE.py:FUNCTION, not {spec!r}.")
    path = Path(file).expanduser()
    module_spec = importlib.util.spec_from_file_location(f"lampwright_checker_{path.stem}", path)
    if not path.is_file() or module_spec is None or module_spec.loader is None:
        raise InputError(f"The checker's file {file} does not exist.")
    # Dataclasses look their module up by name, and a script expects to import its neighbours.
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    sys.path.append(str(path.resolve().parent))
    try:
        module_spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} could not be loaded: {type(error).__name__}: {error}") from error
    function: Callable[[str, str], object] | None = getattr(module, name, None)
    if not callable(function):
        raise InputError(f"{file} has no function named {name}.")
    try:
        inspect.signature(function).bind("question", "answer")
    except TypeError:
        raise InputError(f"{spec} must take two arguments: the question and the answer.") from None
    return function

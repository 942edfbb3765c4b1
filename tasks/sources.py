"""Where problems come from: a built-in task, a file, a folder, or standard input."""

import difflib
import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from lampwright.tasks.errors import InputError
from lampwright.tasks.generated import GENERATED, Generated
from lampwright.tasks.options import SourceOptions
from lampwright.tasks.problem import Item, Problem
from lampwright.tasks.published import PUBLISHED, Published
from lampwright.tasks.readers.columns import looking_for_questions
from lampwright.tasks.readers.files import locate
from lampwright.tasks.readers.items import STDIN, ItemReader
from lampwright.tasks.readers.rows import Row

__all__ = ["BUILT_IN", "Source", "SourceOptions", "open_source"]

BUILT_IN: dict[str, Generated | Published] = {**GENERATED, **PUBLISHED}


@dataclass(frozen=True)
class Source:
    """Problems in order, with ids that stay the same from run to run. All but a live one can be reread."""

    name: str
    total: int | None
    """None for standard input, whose end is not known."""
    _read: Callable[[], Iterator[Item]] = field(repr=False)
    notes: tuple[str, ...] = ()
    """What the reader skipped or assumed. Show these to the user."""

    def __iter__(self) -> Iterator[Item]:
        return self._read()


def open_source(source: str, options: SourceOptions | None = None) -> Source:
    """Checks every row first, so that a broken one is found before a model loads.

    A built-in name comes before a file of that name, which `./NAME` reaches.
    """
    options = options or SourceOptions()
    name = source.lower().replace("_", "-")
    if (built_in := BUILT_IN.get(name)) is None:
        if source != STDIN and locate(source) is None:
            close = difflib.get_close_matches(name, BUILT_IN, n=1)
            hint = (
                f"Did you mean {close[0]}?" if close else "`lampwright tasks list` shows the built-in ones."
            )
            raise InputError(f"There is no file, folder or built-in task named {source[:200]!r}. {hint}")
        return _read(source, source, options)
    if options.task not in (None, built_in.task):
        raise InputError(f"{name} is a {built_in.task} task, and cannot be read as {options.task}.")
    if isinstance(built_in, Generated):
        return _generate(name, built_in, options)
    return _read(name, str(built_in.download()), replace(options, task=built_in.task), built_in.select)


def _read(
    name: str, location: str, options: SourceOptions, select: Callable[[Iterator[Row]], Iterator[Row]] = iter
) -> Source:
    reading = looking_for_questions(options)
    reader = ItemReader(location, options, reading, select)
    return Source(name, reader.total, lambda: (item for item, _ in reader), tuple(reading.notes))


def _generate(name: str, generated: Generated, options: SourceOptions) -> Source:
    # An id follows from the question, so that runs with different seeds are never taken for one another.
    items = [
        Item(Problem(f"{name}-{_digest(question)}", question, generated.task), target)
        for question, target in itertools.islice(generated.draw(options.seed), options.limit)
    ]
    return Source(name, len(items), lambda: iter(items))


def _digest(question: str) -> str:
    return hashlib.sha256(question.encode()).hexdigest()[:10]

"""Learning a skill from a program that worked, and applying it to a new problem."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field, StrictInt, ValidationError

from lampwright.memory.records import MAX_ENTRY_CHARACTERS, Draft, Kind
from lampwright.memory.reuse.templates.lifting import Lifted, lift
from lampwright.memory.reuse.templates.values import literal, mentions, rewrite, shape, values_in

MAX_VALUES = 200
"""Learning runs the program about once for each value, so a question with more teaches no skill."""

Run = Callable[[str], str | None]
"""Runs code in the sandbox, and gives its output, or None if it failed."""
Passes = Callable[[str], bool]
"""Says whether an output answers the source problem."""


class _Signature(BaseModel):
    """A skill's data. It may come from an imported file, so nothing in it is trusted."""

    parameters: dict[Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]*$")], StrictInt]
    values: list[Decimal]
    """These are the source problem's values. One that is no parameter is built in, and must not change."""


def learn_skill(question: str, program: str, run: Run, passes: Passes) -> Draft | None:
    """Generalises a program that solved the question, or gives None if that cannot be done."""
    given = mentions(question)
    if not 0 < len(given) <= MAX_VALUES or len(program) > MAX_ENTRY_CHARACTERS:
        return None
    values = [mention.value for mention in given]
    fixed: set[int] = set()
    while True:
        try:
            lifted = lift(program, given, fixed)
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # The parser's ways to refuse.
            return None
        output = run(_bound(lifted.code, lifted.parameters, values)) if lifted.parameters else None
        if output is None or not passes(output):
            return None
        if fixed or not (fixed := _unused_values(lifted, values, output, run, passes)):
            return _draft(question, lifted, values)


def bind_skill(entry: Draft, question: str) -> str | None:
    """Returns the skill's program for this question, to run in the sandbox, or None if it does not apply."""
    if entry.kind != Kind.SKILL or entry.cue != shape(question):
        return None
    try:
        signature = _Signature.model_validate(entry.data)
    except ValidationError:
        return None
    values = values_in(question)
    free = set(signature.parameters.values())
    if len(signature.values) != len(values) or not free or not free <= set(range(len(values))):
        return None
    if any(value != signature.values[at] for at, value in enumerate(values) if at not in free):
        return None
    return _bound(entry.text, signature.parameters, values)


def _bound(code: str, parameters: Mapping[str, int], values: Sequence[Decimal]) -> str:
    return "".join(f"{name} = {literal(values[position])}\n" for name, position in parameters.items()) + code


def _unused_values(lifted: Lifted, values: list[Decimal], output: str, run: Run, passes: Passes) -> set[int]:
    """Finds the values that do not affect the answer: the program ignores them, or only prints them back."""

    def changes_answer(varied: list[Decimal]) -> bool:
        other = run(_bound(lifted.code, lifted.parameters, varied))
        if other is None:
            return True
        return not _echoes(output, other, set(zip(values, varied, strict=True))) and not passes(other)

    active = [each for each in lifted.inputs if any(map(changes_answer, _variations(values, each)))]
    return set(lifted.parameters.values()).difference(*active)


def _variations(values: list[Decimal], positions: set[int]) -> Iterator[list[Decimal]]:
    """Moves the values by one, then past all others. A list is rotated too, so a median or maximum moves."""
    order = sorted(positions)
    rotated = dict(zip(order, order[1:] + order[:1], strict=True))
    leap = max(values) - min(values) + max(map(abs, values)) + 7
    for step in (Decimal(1), leap, -leap):
        yield [values[rotated[at]] + step if at in rotated else value for at, value in enumerate(values)]


def _echoes(output: str, other: str, changes: set[tuple[Decimal, Decimal]]) -> bool:
    """Is the other output the same, but for new values printed in place of the old ones?"""
    if shape(output).replace("-", "") != shape(other).replace("-", ""):
        return False
    sizes = {(abs(old), abs(new)) for old, new in changes}
    pairs = zip(values_in(output), values_in(other), strict=False)
    return all(old == new or (abs(old), abs(new)) in sizes for old, new in pairs)


def _draft(question: str, lifted: Lifted, values: list[Decimal]) -> Draft | None:
    names = {position: f"{{{name}}}" for name, position in lifted.parameters.items()}
    purpose = textwrap.wrap(f"Solves: {rewrite(question, names.get)}", 100, max_lines=8, placeholder=" ...")
    text = "".join(f"# {line}\n" for line in purpose).replace("\0", "") + lifted.code
    if len(text) > MAX_ENTRY_CHARACTERS:
        return None
    data = _Signature(parameters=lifted.parameters, values=values).model_dump(mode="json")
    return Draft(kind=Kind.SKILL, text=text, cue=shape(question), data=data)

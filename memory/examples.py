"""Worked examples: making one, and finding those that are stored for a problem."""

from dataclasses import replace

from lampwright.memory.records import MAX_ENTRY_CHARACTERS, Draft, Entry, Evidence, Kind
from lampwright.memory.scope import has_scope_of, scope_of
from lampwright.memory.store import Memory
from lampwright.tasks.problem import Problem


def example(problem: Problem, reply: str, evidence: Evidence, *, as_program: bool = False) -> Draft | None:
    """Makes an example of a problem and its reply. None if they are too long to store whole."""
    text = f"{problem.own_text}\n\n{reply.strip()}"
    if len(text) > MAX_ENTRY_CHARACTERS:
        return None
    data = {"task": problem.task} | scope_of(problem) | ({"form": "program"} if as_program else {})
    return Draft(kind=Kind.EXAMPLE, text=text, cue=problem.own_text, evidence=evidence, data=data)


def is_about(entry: Draft, problem: Problem) -> bool:
    """Whether the entry comes from this very problem."""
    return entry.cue in (problem.own_text, problem.question)


def examples_of(memory: Memory, problem: Problem) -> list[Entry]:
    """The stored answers to this very problem, under the same instructions."""
    examples = stored_for(memory, Kind.EXAMPLE, problem.own_text, problem)
    if problem.preamble:  # It may have been solved on its own, and so stored whole.
        examples += stored_for(memory, Kind.EXAMPLE, problem.question, replace(problem, preamble=""))
    return examples


def stored_for(memory: Memory, kind: Kind, cue: str, problem: Problem) -> list[Entry]:
    """The entries with this cue that were learned under the problem's instructions and preamble."""
    return [entry for entry in memory.with_cue(kind, cue) if has_scope_of(entry, problem)]

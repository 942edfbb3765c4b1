"""Keeping what was learned under one task's instructions and preamble from answering another task."""

import hashlib

from lampwright.memory.records import Draft
from lampwright.tasks.problem import Problem

SCOPE = "scope"


def scope_of(problem: Problem) -> dict[str, str]:
    """For an entry's data. It is empty if the question stands alone."""
    if not (words := problem.shared_text.casefold().split()):
        return {}
    return {SCOPE: hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]}


def has_scope_of(entry: Draft, problem: Problem) -> bool:
    return entry.data.get(SCOPE) == scope_of(problem).get(SCOPE)

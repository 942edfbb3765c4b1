"""Keeping what was learned under one task's instructions, preamble or conversation from answering another."""

import hashlib

from lampwright.memory.records import Draft
from lampwright.tasks.problem import Problem

SCOPE = "scope"


def scope_of(problem: Problem) -> dict[str, str]:
    """For an entry's data. It is empty if the question stands alone."""
    words = problem.shared_text.casefold().split() + [
        ascii((t.role, t.content.strip())) for t in problem.history
    ]
    return {SCOPE: hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]} if words else {}


def has_scope_of(entry: Draft, problem: Problem) -> bool:
    return entry.data.get(SCOPE) == scope_of(problem).get(SCOPE)

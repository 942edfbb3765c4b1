"""The stored answer to the very same problem."""

from collections.abc import Iterator

from lampwright.memory.examples import examples_of
from lampwright.memory.reuse.source import Origin, Proposal, Query


class StoredAnswer:
    is_fallback = False

    def propose(self, query: Query) -> Iterator[Proposal]:
        problem, examples = query.problem, examples_of(query.memory, query.problem)
        if problem.task == "json":  # The same question may have been answered in prose before.
            examples = [entry for entry in examples if entry.data.get("task") == problem.task]
        if examples:
            strongest = max(examples, key=lambda entry: (entry.evidence.strength, entry.id))
            yield Proposal(Origin.EXAMPLE, strongest.reply, strongest)

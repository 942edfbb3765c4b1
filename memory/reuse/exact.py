"""The stored answer to the very same problem."""

from collections.abc import Iterator

from lampwright.memory.records import Kind
from lampwright.memory.reuse.source import Origin, Proposal, Query


class StoredAnswer:
    is_fallback = False

    def propose(self, query: Query) -> Iterator[Proposal]:
        sheet, problem = query.sheet, query.problem
        for entry in [e for e in sheet.about(Kind.EXAMPLE, problem) if sheet.fits(e, problem)][:1]:
            yield Proposal(Origin.EXAMPLE, entry.reply, entry)

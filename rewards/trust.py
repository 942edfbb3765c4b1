"""When a proposal from the memory may answer with no model call."""

from lampwright.memory.records import Evidence
from lampwright.memory.reuse.skills import CONFIRMATIONS
from lampwright.memory.reuse.source import Origin, Proposal

_TRUSTED_ACCURACY = 0.9


def trusted_evidence(proposal: Proposal | None, *, trust_memory: bool) -> Evidence:
    """The evidence on which the proposal may answer alone. NONE if it needs a checker or the model."""
    if proposal is None:
        return Evidence.NONE
    record, stored = proposal.record, proposal.entry.evidence if proposal.entry else Evidence.NONE
    match proposal.origin:
        case Origin.EXAMPLE if stored is Evidence.USER or (stored is Evidence.KEY and trust_memory):
            return stored
        case Origin.SKILL if record.right >= CONFIRMATIONS and not record.wrong:
            return Evidence.SKILL
        case Origin.VOTE if trust_memory and record.applies and record.accuracy >= _TRUSTED_ACCURACY:
            return Evidence.AGREEMENT
    return Evidence.NONE

"""Which imported records give way to what was learned, corrected or withdrawn here."""

from lampwright.memory.exchange.sharing import without_source
from lampwright.memory.exchange.source import Skipped
from lampwright.memory.records import Entry, Episode, Kind
from lampwright.memory.scope import SCOPE
from lampwright.memory.store import Memory
from lampwright.memory.store.duplicates import identity
from lampwright.memory.store.schema import key_of


class Precedence:
    """Made inside an import's transaction, before anything is added."""

    def __init__(self, memory: Memory, *, trust: bool) -> None:
        self._memory, self._trust = memory, trust
        self._last_local = memory.last_entry_id()
        self._entries: set[int] = set()
        self._problems: set[tuple[int, str]] = set()
        for draft in memory.withdrawn_entries():
            self._entries |= {key_of(identity(draft)), key_of(identity(without_source(draft)))}
            if draft.kind is Kind.EXAMPLE:
                self._problems.add((key_of(draft.cue), str(draft.data.get(SCOPE))))
        self._episodes = {_episode_key(episode) for episode in memory.withdrawn_episodes()}

    def admitted(self, item: Entry | Episode | Skipped) -> Entry | Episode | Skipped:
        """Returns the record, or the reason to leave it out. A duplicate is left for the merge to count."""
        if isinstance(item, Episode) and _episode_key(item) in self._episodes:
            return Skipped.WITHDRAWN
        if not isinstance(item, Entry):
            return item
        if reason := self._objection(item):
            return self._memory.duplicate_of(item) or reason
        return self._original_of(item) or item

    def _original_of(self, shared: Entry) -> Entry | None:
        """Returns the local skill of which this is the copy without figures."""
        skills = self._memory.with_cue(Kind.SKILL, shared.cue) if shared.kind is Kind.SKILL else []
        others = (skill for skill in skills if identity(skill) != identity(shared))
        return next((skill for skill in others if identity(without_source(skill)) == identity(shared)), None)

    def _objection(self, entry: Entry) -> Skipped | None:
        if key_of(identity(entry)) in self._entries:
            return Skipped.WITHDRAWN
        if entry.kind is not Kind.EXAMPLE:
            return None
        scope = entry.data.get(SCOPE)
        for local in self._memory.with_cue(Kind.EXAMPLE, entry.cue):
            is_rival = local.id <= self._last_local and local.data.get(SCOPE) == scope
            if is_rival and (local.evidence.is_exact or not self._trust):
                return Skipped.ANSWERED
        # In other words, it may be the very answer that was withdrawn.
        is_suspect = not self._trust and (key_of(entry.cue), str(scope)) in self._problems
        return Skipped.WITHDRAWN if is_suspect else None


def _episode_key(episode: Episode) -> tuple[int, int]:
    return key_of(episode.question), key_of(episode.reply)

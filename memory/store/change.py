"""One undoable unit of writes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from sqlalchemy import select

from lampwright.memory.records import Draft, Entry, Episode, Observation
from lampwright.memory.store.database import Database
from lampwright.memory.store.duplicates import find_duplicates
from lampwright.memory.store.journal import Journal
from lampwright.memory.store.limits import check_draft, check_episode
from lampwright.memory.store.lineage import IMPORT_ORIGIN, episode_behind, learned_with
from lampwright.memory.store.rows import IS_ACTIVE_EPISODE, active_entry, entry_row
from lampwright.memory.store.schema import episodes, key_of
from lampwright.memory.store.standing import has_taught
from lampwright.memory.store.vectors import VectorStore
from lampwright.tasks.errors import LampwrightError
from lampwright.tasks.text import well_formed


class Change:
    """`Memory.change` makes one. An operation that raises has done nothing, and the change can go on."""

    def __init__(self, db: Database, journal: Journal, vectors: VectorStore, *, embed: bool) -> None:
        self.id = journal.change_id
        self._db = db
        self._journal = journal
        self._embedder = vectors.embedder
        self._ensure_vectors: Callable[[list[str]], None] = vectors.ensure if embed else lambda texts: None
        self._is_open = True

    def add(self, draft: Draft) -> Entry | None:
        """Returns None if the draft repeats an active entry, which then keeps the stronger evidence."""
        check_draft(draft)
        with self._operation():
            [original] = find_duplicates(self._db, [draft], self._embedder)
            if not isinstance(original, Entry):
                self._ensure_vectors([draft.cue or draft.text])
                return self._journal.add([draft], [(0, 0)])[0]
            if draft.evidence.strength > original.evidence.strength:
                self._journal.revise(original, replace(original, evidence=draft.evidence))
            self._reaffirm(original.id)
            return None

    def reaffirm(self, entry_id: int) -> None:
        """Records that this run also teaches a stored entry, and whatever was learned together with it.

        They then stay until every run that taught them is undone. Outside a run, this does nothing.
        """
        with self._operation():
            for id_ in learned_with(self._db, entry_id):
                self._reaffirm(id_)

    def revise(self, entry_id: int, draft: Draft) -> Entry:
        """Replaces the content. The id, origin and counts stay."""
        check_draft(draft)
        with self._operation():
            entry = active_entry(self._db, entry_id)
            self._ensure_vectors([draft.cue or draft.text])
            return self._journal.revise(entry, draft)

    def retire(self, entry_id: int) -> None:
        """Withdraws the entry alone, as learning does."""
        with self._operation():
            self._journal.retire(active_entry(self._db, entry_id))

    def remove(self, entry_id: int) -> None:
        """Removes the entry for the user, with the episodes of its problem, so that no mode recalls them."""
        with self._operation():
            entry = active_entry(self._db, entry_id)
            self._journal.retire(entry)
            source = select(episodes.c.question).where(episodes.c.id == episode_behind(self._db, entry_id))
            for question in {entry.cue, *self._db.execute(source).scalars()}:
                same = select(episodes.c.id).filter_by(key=key_of(question), question=question)
                for episode_id in self._db.execute(same).scalars().all():
                    self._journal.set_episode_active(episode_id, False)

    def credit(self, entry_id: int, helped: bool) -> None:
        """Does nothing if the entry has been retired since it was recalled."""
        with self._operation():
            if (row := entry_row(self._db, entry_id)) and row.active:
                self._journal.credit(entry_id, helped=int(helped), harmed=int(not helped))

    def observe(self, seen: Sequence[Observation]) -> None:
        with self._operation():
            self._journal.observe(seen)

    def add_episode(self, episode: Episode) -> Episode:
        check_episode(episode)
        with self._operation():
            self._ensure_vectors([episode.question])
            return self._journal.add_episodes([episode])[0]

    def drop_episode(self, episode_id: int) -> None:
        """Does nothing if it has been dropped already."""
        with self._operation():
            self._journal.set_episode_active(episode_id, False)

    def merge_entries(self, others: Sequence[Entry]) -> list[Entry]:
        """Adds a batch from another memory, with its counts. Entries already here stay as they are."""
        for entry in others:
            check_draft(entry)
        with self._operation():
            originals = find_duplicates(self._db, others, self._embedder)
            new = [entry for entry, original in zip(others, originals, strict=True) if original is None]
            self._ensure_vectors([entry.cue or entry.text for entry in new])
            return self._journal.add(new, [(entry.helped, entry.harmed) for entry in new])

    def trust_imported(self, others: Sequence[Entry]) -> int:
        """Gives entries that an import left unchecked what their trusted copies claim, and counts them."""
        upgraded = 0
        with self._operation():
            for other, own in zip(others, find_duplicates(self._db, others, self._embedder), strict=True):
                if not isinstance(own, Entry) or not own.origin.startswith(IMPORT_ORIGIN):
                    continue
                is_same = (own.kind, own.text, own.cue) == (other.kind, other.text, other.cue)
                if not is_same or own.helped or own.harmed or own.evidence.strength > other.evidence.strength:
                    continue
                revised = self._journal.revise(
                    own, replace(own, evidence=other.evidence, data={**other.data, **own.data})
                )
                if has_record := bool(other.helped or other.harmed):
                    self._journal.credit(own.id, other.helped, other.harmed)
                upgraded += has_record or revised != own
        return upgraded

    def merge_episodes(self, others: Sequence[Episode]) -> list[Episode]:
        """Adds a batch from another memory, less those whose question and reply are here already."""
        new: dict[tuple[str, str], Episode] = {}
        for episode in others:
            check_episode(episode)
            new.setdefault((well_formed(episode.question), well_formed(episode.reply)), episode)
        with self._operation():
            keys = [key_of(question) for question, _ in new]
            same_question = select(episodes.c.question, episodes.c.reply).where(episodes.c.key.in_(keys))
            for question, reply in self._db.execute(same_question.where(IS_ACTIVE_EPISODE)):
                new.pop((question, reply), None)
            self._ensure_vectors([question for question, _ in new])
            return self._journal.add_episodes(list(new.values()))

    def close(self) -> None:
        self._is_open = False

    def _reaffirm(self, entry_id: int) -> None:
        run, row = self._journal.run, entry_row(self._db, entry_id)
        if run and row and row.active and not has_taught(self._db, run, entry_id):
            self._journal.reaffirm(entry_id)

    def _operation(self) -> AbstractContextManager[None]:
        if not self._is_open:
            raise LampwrightError(f"Change {self.id} has ended. Start another.")
        return self._db.writing()

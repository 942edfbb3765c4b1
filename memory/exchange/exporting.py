"""Writing a memory to a file, in the format that its extension names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from lampwright.memory.cheatsheets.catalogue import scopes_of
from lampwright.memory.exchange import jsonl, markdown
from lampwright.memory.exchange.fields import FORMAT, Record
from lampwright.memory.exchange.formats import open_import
from lampwright.memory.exchange.sharing import without_source
from lampwright.memory.exchange.source import Skipped
from lampwright.memory.records import SHARED, Entry, Episode, Evidence, Kind, Scope, choices_of
from lampwright.memory.store import Memory
from lampwright.memory.store.files import opening_of, refuse_to_replace, replacing
from lampwright.memory.store.lineage import IMPORT_ORIGIN
from lampwright.memory.store.rows import batched
from lampwright.memory.store.schema import key_of
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.tasks.text import counted

_SNAPSHOT_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_WRITERS = {".jsonl": jsonl.write, ".ndjson": jsonl.write, ".md": markdown.write, ".markdown": markdown.write}
# SQLite's header has a 1 here for a snapshot, and a 2 for a memory that has been written to.
_JOURNAL_MODE = slice(18, 19)


@dataclass(frozen=True)
class Selection:
    """What to export. None is every kind, or any evidence. Episodes go if asked for, or in a backup."""

    kinds: list[Kind] | None = None
    evidence: list[Evidence] | None = None
    episodes: bool | None = None
    cheatsheet: str | None = None

    @classmethod
    def of(
        cls,
        kind: str | Iterable[str] | None,
        evidence: str | Iterable[str] | None,
        episodes: bool | None,
        cheatsheet: str | None = None,
    ) -> Self:
        return cls(
            choices_of(Kind, kind or None), choices_of(Evidence, evidence or None), episodes, cheatsheet
        )

    def entries_of(self, memory: Memory) -> Iterator[Entry]:
        """Whoever picks entries is sharing them, so they then go without the problems that they came from."""
        chosen = (
            e
            for e in memory.entries(self.kinds, scopes_of(memory, self.cheatsheet))
            if self.evidence is None or e.evidence in self.evidence
        )
        return map(without_source, chosen) if self.kinds or self.evidence else chosen

    def episodes_of(self, memory: Memory) -> Iterator[Episode]:
        every = memory.episodes(scopes_of(memory, self.cheatsheet)) if self.episodes else ()
        return (each for each in every if self.evidence is None or each.evidence in self.evidence)

    def records_of(self, memory: Memory) -> Iterator[Record]:
        """Each scope comes just before the first record that belongs to it."""
        declared = {SHARED}
        for record in chain[Entry | Episode](self.entries_of(memory), self.episodes_of(memory)):
            if record.scope not in declared and (scope := memory.scopes.get(record.scope)):
                declared.add(record.scope)
                yield scope
            yield record

    def counts_in(self, memory: Memory) -> tuple[int, int]:
        if self == EVERYTHING:
            return (stats := memory.stats()).entries, stats.episodes
        return sum(1 for _ in self.entries_of(memory)), sum(1 for _ in self.episodes_of(memory))


DEFAULT = Selection()
EVERYTHING = Selection(episodes=True)


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    path: str
    entries: int
    episodes: int

    @property
    def summary(self) -> str:
        entries, episodes = counted(self.entries, "entry"), counted(self.episodes, "episode")
        return f"Exported {entries} and {episodes} to {self.path}."


def export_memory(
    memory: Memory, path: Path | str, selection: Selection = DEFAULT, *, force: bool = False
) -> ExportReport:
    """The file shows one moment of the memory, and replaces an older file only once it is whole."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (*_SNAPSHOT_SUFFIXES, *_WRITERS):
        raise InputError(f"The extension chooses the format. End {path} in .db, .jsonl or .md.")
    if selection == DEFAULT and suffix in _SNAPSHOT_SUFFIXES:
        selection = EVERYTHING
    refuse_to_replace(path.resolve(), memory.path)
    if not force and opening_of(path) and not _is_own_export(path, memory):
        raise InputError(
            f"{path} is not an earlier export of this memory, and was left as it is. Did you mean to import "
            "it? Otherwise name another file, or overwrite it with --force."
        )
    with memory.frozen_view():
        entries, episodes = selection.counts_in(memory)  # The first read fixes the moment.
        if suffix in _WRITERS:
            with (
                replacing(path, memory=memory.path) as partial,
                partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
            ):
                _WRITERS[suffix](selection.records_of(memory), file)
        elif selection != EVERYTHING:
            _copy_selection(memory, selection, path)
        else:
            memory.snapshot(path)
    return ExportReport(path=str(path), entries=entries, episodes=episodes)


def _copy_selection(memory: Memory, selection: Selection, path: Path) -> None:
    """Into a new database, since a snapshot would bring the history and the results with it."""
    with (
        TemporaryDirectory() as folder,
        Memory.open(Path(folder, "part.db"), embedder=memory.embedder) as part,
    ):
        with part.change(f"{IMPORT_ORIGIN}a selection", embed=False) as change:
            ids = {SHARED: SHARED}
            for batch in batched(selection.records_of(memory), 256):
                ids |= {each.id: part.scopes.register(each) for each in batch if isinstance(each, Scope)}
                moved = [
                    replace(each, scope=ids[each.scope]) for each in batch if not isinstance(each, Scope)
                ]
                change.merge_entries([each for each in moved if isinstance(each, Entry)])
                change.merge_episodes([each for each in moved if isinstance(each, Episode)])
        part.snapshot(path)


def _is_own_export(path: Path, memory: Memory) -> bool:
    """Whether it is an export, and has nothing that this memory has not had. Then nothing can be lost."""
    opening = opening_of(path)
    is_snapshot = opening.startswith(b"SQLite format 3") and opening[_JOURNAL_MODE] == b"\x01"
    if not (is_snapshot or FORMAT.encode() in opening.partition(b"\n")[0]):
        return False
    known = {key_of(text.strip()) for text in memory.texts_ever_held()}

    def is_known(item: Record | Skipped) -> bool:
        if isinstance(item, Scope | Skipped):
            return isinstance(item, Scope)
        return key_of((item.question if isinstance(item, Episode) else item.text).strip()) in known

    try:
        with open_import(path) as (_, found):
            return all(is_known(each.item) for each in found)
    except LampwrightError:
        return False

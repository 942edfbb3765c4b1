"""Merging a file into a memory, all or nothing."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from lampwright.memory.exchange.formats import open_import
from lampwright.memory.exchange.vetting import vetted
from lampwright.memory.records import Entry, Episode
from lampwright.memory.store import Memory
from lampwright.memory.store.rows import batched
from lampwright.tasks.errors import LampwrightError
from lampwright.tasks.text import counted

_BATCH = 200


@dataclass(kw_only=True)
class ImportReport:
    path: str
    format: str
    dry_run: bool
    entries: int = 0
    episodes: int = 0
    duplicates: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    change: int | None = None
    """Undoing this change reverses the import. It is None if nothing was added."""
    embedding_error: str | None = None

    @property
    def summary(self) -> str:
        left_out = Counter({"duplicate": self.duplicates}) + self.skipped
        sentences = [
            f"{'Would import' if self.dry_run else 'Imported'} {counted(self.entries, 'entry')} and "
            f"{counted(self.episodes, 'episode')} from {self.path} ({self.format})."
        ]
        if left_out:
            sentences.append(f"Left out: {', '.join(counted(n, what) for what, n in left_out.items())}.")
        if self.embedding_error:
            sentences.append(f"Embedding is left to the next search. {self.embedding_error}")
        return " ".join(sentences)


def import_memory(memory: Memory, path: Path | str, dry_run: bool = False) -> ImportReport:
    """The import is one change. A dry run works on a temporary copy, so `memory` may be read-only."""
    path = Path(path).expanduser()
    if dry_run:
        with TemporaryDirectory() as folder:
            memory.snapshot(Path(folder, "copy.db"))
            with Memory.open(Path(folder, "copy.db"), embedder=memory.embedder) as copy:
                return _merge(copy, path, dry_run=True)
    report = _merge(memory, path, dry_run=False)
    try:
        # Embedding is most of the work. After the commit, it keeps no other writer waiting.
        memory.embed_missing()
    except LampwrightError as error:
        report.embedding_error = str(error)
    return report


def check_import(path: Path | str) -> None:
    """Raises what an import of this file would raise, with no memory involved."""
    with open_import(Path(path).expanduser()) as (_, contents):
        for found in contents:
            vetted(found)


def _merge(memory: Memory, path: Path, *, dry_run: bool) -> ImportReport:
    with open_import(path) as (format_, contents):
        report = ImportReport(path=str(path), format=format_, dry_run=dry_run)
        with memory.change(f"import of {path.name}", embed=False) as change:
            for batch in batched(map(vetted, contents), _BATCH):
                entries = [item for item in batch if isinstance(item, Entry)]
                episodes = [item for item in batch if isinstance(item, Episode)]
                new_entries, new_episodes = change.merge_entries(entries), change.merge_episodes(episodes)
                report.entries += len(new_entries)
                report.episodes += len(new_episodes)
                report.duplicates += len(entries) + len(episodes) - len(new_entries) - len(new_episodes)
                report.skipped.update(str(item) for item in batch if isinstance(item, str))
    if not dry_run and (report.entries or report.episodes):
        report.change = change.id
    return report

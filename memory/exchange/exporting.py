"""Writing a memory to a file, in the format that its extension names."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from lampwright.memory.exchange import jsonl, markdown
from lampwright.memory.store import Memory
from lampwright.memory.store.files import replacing
from lampwright.tasks.errors import InputError
from lampwright.tasks.text import counted

_SNAPSHOT_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_WRITERS = {".jsonl": jsonl.write, ".ndjson": jsonl.write, ".md": markdown.write, ".markdown": markdown.write}


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    path: str
    entries: int
    episodes: int

    @property
    def summary(self) -> str:
        entries, episodes = counted(self.entries, "entry"), counted(self.episodes, "episode")
        return f"Exported {entries} and {episodes} to {self.path}."


def export_memory(memory: Memory, path: Path | str) -> ExportReport:
    """The file shows one moment of the memory, and replaces an older file only once it is whole."""
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (*_SNAPSHOT_SUFFIXES, *_WRITERS):
        raise InputError(f"The extension chooses the format. End {path} in .db, .jsonl or .md.")
    with memory.frozen_view():
        stats = memory.stats()
        if suffix in _SNAPSHOT_SUFFIXES:
            memory.snapshot(path)
        else:
            with (
                replacing(path, memory=memory.path) as partial,
                partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
            ):
                _WRITERS[suffix](chain(memory.entries(), memory.episodes()), file)
    return ExportReport(path=str(path), entries=stats.entries, episodes=stats.episodes)

"""A memory's files are for its owner alone."""

import os

import pytest

from lampwright.memory.exchange import export_memory

from .helpers import add


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture(params=[0o000, 0o022, 0o277], ids=oct)
def umask(request, tmp_path):
    before = os.umask(request.param)
    yield
    os.umask(before)


def test_new_files_and_folders_are_private(tmp_path, open_memory, umask):
    memory = open_memory("a/b/memory.db")
    add(memory, "private")
    for name in ("e.db", "e.jsonl", "e.md"):
        export_memory(memory, tmp_path / "a/b" / name)
    files = {path.name: mode(path) for path in (tmp_path / "a/b").iterdir()}
    assert files.keys() == {"memory.db", "memory.db-wal", "memory.db-shm", "e.db", "e.jsonl", "e.md"}
    assert set(files.values()) == {0o600}
    assert mode(tmp_path / "a") == mode(tmp_path / "a/b") == 0o700


def test_existing_files_and_folders_keep_their_modes(tmp_path, open_memory, umask):
    tmp_path.chmod(0o750)
    for name in ("memory.db", "e.md"):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(0o660)
    export_memory(open_memory(), tmp_path / "e.md")
    assert [mode(tmp_path / name) for name in (".", "memory.db", "e.md")] == [0o750, 0o660, 0o660]

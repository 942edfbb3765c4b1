"""Real processes that are killed, share a file or run out of space."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support.waiting import PATIENCE

from lampwright.memory.exchange import Selection, check_import, export_memory, import_memory

from .helpers import add, found, texts

PARTS = {"writing": 2, "importing": 25}


@contextmanager
def worker(*arguments):
    command = [sys.executable, Path(__file__).with_name("worker.py"), *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):  # It may have ended by itself.
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def killed_afterwards(killer, activity, folder, *, steps):
    """A process keeps at the activity during the block, which begins once it has taken so many steps."""
    print(activity, steps, folder, file=killer.stdin, flush=True)
    assert killer.stdout.readline() == "under way\n"
    yield
    print(file=killer.stdin, flush=True)
    assert int(killer.stdout.readline()) == -signal.SIGKILL


def whole_changes(memory):
    """The labels of the worker's changes, each of which must have all of its parts."""
    parts = Counter(text.split()[0] for text in texts(memory))
    assert all(count == PARTS[label.split(":")[0]] for label, count in parts.items())
    written = {label for label in parts if label.startswith("writing")}
    assert {episode.question for episode in memory.episodes()} == written
    assert memory.stats().helped == len(written)
    return set(parts), written


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.slow)])
def test_kills_lose_no_commit_and_leave_no_half_change(tmp_path, open_memory, kills):
    rng = random.Random(0)
    commits = 0
    with worker("be_killed", tmp_path) as killer:
        for kill in range(kills):
            folder = tmp_path / f"memory-{kill // 12}"  # a new one now and then, so creation is killed too
            activity = ("writing", "importing", "exporting")[kill % 3]
            with killed_afterwards(killer, activity, folder.name, steps=kill // 3 % 2):
                time.sleep(rng.uniform(0, 0.3))  # This only varies the moment. Every moment must pass.
            with open_memory(folder / "memory.db") as memory:
                labels, written = whole_changes(memory)
                log = folder / "acknowledged"
                acknowledged = set(log.read_text().split() if log.exists() else [])
                assert acknowledged <= labels
                assert {result["label"] for result in memory.results("run")} == written
                assert found(memory, limit=10**6) == sorted(texts(memory))
                assert memory.check() == []
            commits += len(acknowledged)
            for export in folder.glob("export.*"):
                with open_memory(f"copy-{kill}{export.suffix}.db") as copy:
                    import_memory(copy, export, trust=True)
                    assert whole_changes(copy)[0] == labels
                export.unlink()
    assert commits > 0


def test_two_processes_create_and_share_one_memory(tmp_path, open_memory):
    with worker("share", tmp_path, "one") as one, worker("share", tmp_path, "two") as two:
        assert one.stdout.readline() == two.stdout.readline() == "ready\n"
        one.stdin.close()
        two.stdin.close()
        assert (one.wait(PATIENCE), two.wait(PATIENCE)) == (0, 0)
    memory = open_memory()
    assert Counter(text.split()[0] for text in texts(memory)) == {"one": 40, "two": 40, "both": 40}
    assert memory.check() == []


def test_an_export_beside_a_writer_has_every_committed_change(tmp_path, open_memory):
    memory = open_memory("shared/memory.db")
    with worker("be_killed", tmp_path) as killer, killed_afterwards(killer, "writing", "shared", steps=1):
        before = set(texts(memory))
        exports = [
            export_memory(memory, tmp_path / name, Selection(episodes=True))
            for name in ("e.db", "e.jsonl", "e.md")
        ]
    for n, export in enumerate(exports):
        copy = open_memory(f"copy-{n}.db")
        assert import_memory(copy, export.path, trust=True).entries == export.entries
        assert whole_changes(copy)
        assert before <= set(texts(copy))


@pytest.mark.parametrize("activity", ["add", "old.db", "old.jsonl"])
def test_running_out_of_space_damages_nothing(tmp_path, open_memory, activity):
    with open_memory() as memory:
        add(memory, *(f"lesson {n} " + "x" * 9000 for n in range(10)))
        for name in ("old.db", "old.jsonl"):
            export_memory(memory, tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with worker("run_out_of_space", tmp_path, activity) as process:
        message = process.stdout.read()
    assert str(tmp_path / ("memory.db" if activity == "add" else activity)) in message
    with open_memory() as memory:
        assert (memory.count(), memory.check()) == (10, [])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    check_import(tmp_path / "old.db")

"""Files that are foreign, damaged, old, new or on a full disk."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from lampwright.memory.records import Kind
from lampwright.memory.store import database, migrations, schema
from lampwright.tasks.errors import InputError, LampwrightError

from .helpers import add, episode, found, texts

RELEASED = Path(__file__).with_name("released")


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def closed(open_memory):
    with open_memory() as memory:
        add(memory, *(f"lesson {n} " + "x" * 500 for n in range(50)))
    return memory.path


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    "content",
    [b"x", b"my notes\n" * 500, "CREATE TABLE entries (id)", "PRAGMA journal_mode = WAL; CREATE TABLE t (a)"],
    ids=["one byte", "text", "database", "database in WAL mode"],
)
def test_a_foreign_file_is_refused_and_left_alone(tmp_path, open_memory, content, read_only):
    (Path.write_bytes if isinstance(content, bytes) else run_sql)(tmp_path / "other", content)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="not a Lampwright memory"):
        open_memory("other", read_only=read_only)
    assert contents(tmp_path) == before


def test_paths_that_cannot_be_a_memory(tmp_path, open_memory):
    (tmp_path / "file").touch()
    for name in (".", "file/memory.db", "x" * 300):
        with pytest.raises(InputError):
            open_memory(name)


def test_odd_characters_in_the_path(tmp_path, open_memory):
    add(open_memory("a b?mode=ro#%41é/m.db"), "kept")
    assert (tmp_path / "a b?mode=ro#%41é/m.db").exists()


def test_read_only_writes_and_creates_nothing(tmp_path, closed, open_memory):
    before = contents(tmp_path)
    for name, count in [("memory.db", 50), ("missing/memory.db", 0)]:
        with open_memory(name, read_only=True) as memory:
            assert (len(found(memory)), memory.stats().entries, memory.check()) == (count, count, [])
            with pytest.raises(LampwrightError, match="reading only"):
                add(memory, "new")
    assert contents(tmp_path) == before


def test_a_reader_follows_a_writer_that_starts_later(closed, open_memory):
    reader = open_memory(read_only=True)
    assert len(found(reader, limit=99)) == 50
    add(open_memory(), "new")
    assert "new" in found(reader, limit=99)


@pytest.mark.parametrize("read_only", [False, True])
def test_a_newer_schema_is_refused(tmp_path, closed, open_memory, read_only):
    run_sql(closed, "UPDATE alembic_version SET version_num = '9999'")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"newer Lampwright \(schema 9999"):
        open_memory(read_only=read_only)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:4096] + b"\xff" * (len(data) - 4096)]
)
def test_a_corrupt_file_is_named_and_not_made_worse(tmp_path, closed, open_memory, damage):
    closed.write_bytes(damage(closed.read_bytes()))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="is damaged"), open_memory() as memory:
        add(memory, "new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        ("UPDATE entries SET text = 'other' WHERE id = 3", "Entry 3 is not what its history says"),
        ("UPDATE entries SET kind = 'spell' WHERE id = 3", "entry 3"),
        ("UPDATE entries SET data = '{' WHERE id = 3", "not JSON"),
        ("DELETE FROM entries WHERE id = 3", "missing"),
        ("DELETE FROM signatures WHERE entry_id = 3", "Entry 3 is filed under the wrong key"),
        ("UPDATE vectors SET vector = zeroblob(64) WHERE id = 3", "Vector 3"),
        ("UPDATE vectors SET vector = 5 WHERE id = 3", "Vector 3"),
        ("DROP TABLE episodes", "no such table"),
    ],
)
def test_check_finds_damage(closed, open_memory, tampering, problem):
    run_sql(closed, tampering)
    assert problem in open_memory().check()[0]


@pytest.mark.parametrize("tampering", ["DELETE FROM vectors", "UPDATE vectors SET vector = 5"])
def test_lost_vectors_are_made_again(closed, open_memory, tampering):
    run_sql(closed, tampering)
    memory = open_memory()
    assert (len(found(memory)), memory.check()) == (50, [])


def test_a_full_disk_loses_only_the_change_that_did_not_fit(memory):
    add(memory, "kept")
    memory._db.sql("PRAGMA max_page_count = 40")
    with pytest.raises(LampwrightError, match="disk is full"):
        add(memory, *(f"lesson {n} " + "x" * 9000 for n in range(50)))
    memory._db.sql("PRAGMA max_page_count = 100000")
    add(memory, "after")
    assert (found(memory), memory.check()) == (["after", "kept"], [])


def test_a_lock_that_is_never_released_gives_a_message(memory, open_memory, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)
    with memory.transaction(), pytest.raises(LampwrightError, match="Another process"):
        add(open_memory(), "blocked")


def test_a_search_does_not_wait_for_a_writer(memory, open_memory):
    with memory.change("test", embed=False) as change:
        change.add_episode(episode("not yet embedded"))
    with memory.transaction():
        assert len(open_memory().search_episodes("query", 1)) == 1


def test_the_migrations_build_the_schema():
    with create_engine("sqlite://", poolclass=NullPool).connect() as connection:
        migrations.upgrade(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.VERSION
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.parametrize("fails", [False, True])
def test_a_later_release_migrates_all_or_nothing(tmp_path, closed, open_memory, monkeypatch, fails):
    later = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "later")
    (later / "versions/next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', {schema.VERSION!r}\n"
        f"def upgrade():\n op.execute('UPDATE entries SET helped = 7')\n assert {not fails}\n"
    )
    before = closed.read_bytes()
    monkeypatch.setattr(migrations, "__file__", str(later / "__init__.py"))
    monkeypatch.setattr(schema, "VERSION", "next")
    if fails:
        with pytest.raises(AssertionError):
            open_memory()
    else:
        with open_memory(read_only=True) as memory:
            assert memory.get(1).helped == 7
    assert closed.read_bytes() == before
    assert fails or open_memory().get(1).helped == 7


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("version", migrations.known_versions())
def test_a_database_of_each_released_schema_still_works(tmp_path, open_memory, version, read_only):
    (tmp_path / "old.db").write_bytes(gzip.decompress((RELEASED / f"{version}.db.gz").read_bytes()))
    memory = open_memory("old.db", read_only=read_only)
    assert texts(memory) == ["Check the units before answering.", "It is 4."]
    assert (len(found(memory)), memory.has_met("2 + 2?"), memory.check()) == (2, True, [])
    assert list(memory.results("first")) == [{"answer": "4"}]
    if not read_only:
        [stored] = memory.entries([Kind.EXAMPLE])
        assert add(memory, "Always check units before you answer") == [None]
        assert memory.duplicate_of(stored, [stored.scope]) == stored
        memory.undo_run("first")
        assert texts(memory) == []

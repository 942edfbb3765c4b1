import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lampwright.memory.records import Evidence
from lampwright.memory.store import Memory, UndoConflict
from lampwright.tasks.errors import InputError

from .helpers import HashedEmbedder, add, episode, found, note, texts


def revise(memory, entry, text, run=None):
    with memory.change("editor", run) as change:
        change.revise(entry.id, note(text))
    return change.id


def retire(memory, entry):
    with memory.change("editor") as change:
        change.retire(entry.id)
    return change.id


def state(memory):
    episodes = sorted(match.item.id for match in memory.search_episodes("x", 99))
    return list(memory.entries()), list(memory.episodes()), found(memory), episodes


operations = st.tuples(st.sampled_from(["add", "revise", "retire", "credit", "episode"]), st.integers(0, 5))


def apply(memory, change, name, n):
    entries = list(memory.entries())
    if name == "episode":
        change.add_episode(episode(f"question {n}"))
    elif name == "add" or not entries:
        change.add(note(f"lesson {n % 3}", evidence=list(Evidence)[n]))
    elif name == "revise":
        change.revise(entries[n % len(entries)].id, note(f"lesson {n}"))
    elif name == "retire":
        change.retire(entries[n % len(entries)].id)
    else:
        change.credit(entries[n % len(entries)].id, helped=n % 2 == 0)


@settings(max_examples=12)
@given(st.lists(st.lists(operations, min_size=1, max_size=5), min_size=1, max_size=5))
def test_any_run_can_be_undone_redone_and_undone_again(changes):
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "m"), embedder=HashedEmbedder()) as memory,
    ):
        add(memory, "lesson 0", "lesson 1")
        start = state(memory)
        for steps in changes:
            with memory.change("test", "run") as change:
                change.add_episode(episode("question"))
                for step in steps:
                    apply(memory, change, *step)
        end = state(memory)
        undone = memory.undo_run("run")
        assert state(memory) == start
        memory.undo(undone.id)
        assert state(memory) == end
        memory.undo_run("run")
        assert state(memory) == start
        assert memory.check() == []


def test_repeated_undo_steps_back(memory):
    [entry] = add(memory, "first")
    revise(memory, entry, "second")
    retire(memory, entry)
    for expected in (["second"], ["first"], []):
        memory.undo_last()
        assert texts(memory) == expected
    with pytest.raises(InputError, match="nothing to undo"):
        memory.undo_last()


def test_a_later_edit_is_never_overwritten(memory):
    entry, _ = add(memory, "learned", "also learned", run="run")
    revise(memory, entry, "refined", run="run")
    edit = revise(memory, entry, "the user's version")
    with pytest.raises(UndoConflict, match=f"change {edit} has edited entry {entry.id}"):
        memory.undo_run("run")
    assert texts(memory) == ["the user's version", "also learned"]
    memory.undo(edit)
    memory.undo_run("run")
    assert texts(memory) == []


def test_later_credits_and_removals_do_not_stand_in_the_way(memory):
    [old] = add(memory, "old")
    [learned] = add(memory, "learned", run="run")
    for run in ("run", None):
        with memory.change("test", run) as change:
            change.credit(old.id, helped=True)
    retire(memory, learned)
    memory.undo_run("run")
    assert [(entry.text, entry.helped) for entry in memory.entries()] == [("old", 1)]


def test_an_undo_does_not_make_a_duplicate(memory):
    [entry] = add(memory, "lesson")
    removal = retire(memory, entry)
    [twin] = add(memory, "Lesson.")
    with pytest.raises(UndoConflict, match=f"as entry {twin.id}"):
        memory.undo(removal)


def test_history_gives_each_change_its_origin(memory):
    [entry] = add(memory, "first", run="run")
    edit = revise(memory, entry, "second")
    undone = memory.undo(edit)
    assert [(c.origin, c.run, c.undone_by, dict(c.actions)) for c in memory.history()] == [
        (f"undo of change {edit}", None, None, {"revise": 1}),
        ("editor", None, undone.id, {"revise": 1}),
        ("test", "run", None, {"add": 1}),
    ]
    assert [r.after["text"] for r in memory.revisions(entry_id=entry.id)] == ["first", "second", "first"]
    assert len(list(memory.history("run"))) == 1
    with pytest.raises(InputError, match="already been undone"):
        memory.undo(edit)
    with pytest.raises(InputError, match="no change"):
        memory.undo(10**30)
    with pytest.raises(InputError, match="no changes"):
        memory.undo_run("another")

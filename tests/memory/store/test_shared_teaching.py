"""Undo takes back what one file taught, and leaves what another also taught."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from lampwright.cli.memory import app
from lampwright.memory.store import Memory, UndoConflict
from lampwright.tasks.errors import InputError

from .helpers import HashedEmbedder, add, episode, example, note, texts


def learn(memory, run, file, questions):
    memory.start_run(run, str(file), {})
    with memory.change("answers", run) as change:
        for question in questions:
            if known := memory.duplicate_of(example(question)):
                change.reaffirm(known.id)
            else:
                change.add(example(question))


def cues(memory):
    return {entry.cue for entry in memory.entries()}


def undo_file(memory, file):
    arguments = ["undo", "--run", str(file), "--memory", str(memory.path)]
    CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_a_file_is_undone_whole_after_interruptions_and_repeats(memory, tmp_path):
    one, two = tmp_path / "one.csv", tmp_path / "two.csv"
    learn(memory, "killed", one, "ab")
    learn(memory, "continued", one, "abcd")
    learn(memory, "other", two, "bde")
    learn(memory, "repeated", one, "abcd")
    assert list(memory.history("repeated")) == []
    undo_file(memory, one)
    assert cues(memory) == set("bde")
    undo_file(memory, two)
    assert (cues(memory), memory.check()) == (set(), [])


def test_what_was_learned_with_a_known_example_stays_with_it(memory):
    with memory.change("problem 1", "first") as change:
        change.add_episode(episode("q"))
        change.add(example("q"))
        change.add(note("its lesson"))
    learn(memory, "second", "two.csv", "q")
    memory.undo_run("first")
    assert texts(memory) == ["It is 4.", "its lesson"]
    memory.undo_run("second")
    assert texts(memory) == []


def test_the_last_teacher_cannot_take_a_later_edit_with_it(memory):
    [entry] = add(memory, "lesson", run="first")
    add(memory, "lesson", run="second")
    with memory.change("user") as change:
        change.revise(entry.id, replace(entry, text="mine"))
    memory.undo_run("first")
    with pytest.raises(UndoConflict, match=f"change {change.id} has edited"):
        memory.undo_run("second")


def test_undoing_a_removal_does_not_bring_back_what_an_undone_run_taught(memory):
    with memory.change("problem 1", "run") as change:
        change.add_episode(episode("q"))
        entry = change.add(example("q"))
    with memory.change("user") as removal:
        removal.remove(entry.id)
    undone = memory.undo_run("run")
    memory.undo(removal.id)
    assert (texts(memory), list(memory.episodes())) == ([], [])
    memory.undo(undone.id)
    assert cues(memory) == {"q"}


FILES = {"/one.csv": "abc", "/two.csv": "bcd", "/three.csv": "ce"}
steps = st.tuples(st.sampled_from(["learn", "undo", "redo"]), st.sampled_from(list(FILES)), st.integers(1, 3))


@given(st.lists(steps, min_size=4, max_size=14))
def test_the_memory_holds_what_the_standing_files_taught(steps):
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "m"), embedder=HashedEmbedder()) as memory,
    ):
        taught, undone = {file: set() for file in FILES}, {}
        for number, (step, file, rows) in enumerate(steps):
            if step == "learn":
                learn(memory, str(number), file, FILES[file][:rows])
                taught[file] |= set(FILES[file][:rows])
            elif step == "undo" and taught[file]:
                undone[file] = memory.undo_run(*memory.runs_of(file)).id, taught[file]
                taught[file] = set()
            elif step == "undo" and (runs := memory.runs_of(file)):
                with pytest.raises(InputError, match="no changes"):
                    memory.undo_run(*runs)
            elif step == "redo" and file in undone:
                change, rows = undone.pop(file)
                with suppress(UndoConflict):
                    memory.undo(change)
                    taught[file] |= rows
            assert sorted(entry.cue for entry in memory.entries()) == sorted(set().union(*taught.values()))
        assert memory.check() == []

"""What users stored with release 554e7ca opens whole, and still answers. This holds for good."""

from functools import partial
from pathlib import Path

import pytest
from released import scripted as s
from released import stored
from released.recordings import read
from released.v554e7ca import files

from lampwright import Result, Solver

ENTRIES = read(files.STORED / "entries.jsonl")
"""What `memory list` showed of memory.db."""


@pytest.fixture
def command(server, tmp_path):
    """Runs a command line among the stored files."""
    files.unpack(tmp_path, server.url)
    return partial(stored.command, url=server.url)


@pytest.fixture
def solver_with(command, server):
    return partial(Solver, server.model, base_url=server.url, memory="memory.db")


@pytest.fixture
def unpinned(command):
    """The pinned note is the newest entry, so with it the others would wait to be confirmed again."""
    [note] = (entry for entry in ENTRIES if entry["text"] == files.PINNED)
    command(f"memory remove {note['id']} --memory memory.db")


def listed(command, memory):
    return command(f"memory list --limit 100 --json --memory {memory}").records


def columns(records, *names):
    return [tuple(record[name] for name in names) for record in records]


def assert_whole(command, memory):
    names = ("id", "kind", "text", "cue", "evidence", "origin", "helped", "harmed")
    assert sorted(columns(listed(command, memory), *names)) == sorted(columns(ENTRIES, *names))
    assert command(f"memory check --json --memory {memory}").records[0]["ok"]


@pytest.mark.parametrize("file", ["memory.db", "export.db"])
def test_a_memory_shows_every_entry_and_reading_leaves_it_alone(command, file):
    before = Path(file).read_bytes()
    assert_whole(command, file)
    assert Path(file).read_bytes() == before


def test_a_memory_is_still_whole_after_it_is_opened_for_writing(command):
    command("memory add Newer --memory memory.db")
    command("memory undo --memory memory.db")
    assert_whole(command, "memory.db")


@pytest.mark.parametrize("freeze_memory", [False, True])
def test_labels_still_answer_under_their_instructions(solver_with, unpinned, freeze_memory):
    with solver_with(**files.ROUTING, freeze_memory=freeze_memory) as router:
        taught = router.solve(files.TAUGHT_TICKETS[0].question)
    assert (taught.answer, taught.evidence, taught.model_calls) == ("refund", "answer-key", 0)


def test_labels_still_outvote_a_model_that_knows_nothing(solver_with, unpinned, server):
    server.reply = lambda body: "I cannot tell."
    with solver_with(**files.ROUTING) as router:
        answers = [router.solve(ticket.question).answer for ticket in files.NEW_TICKETS]
    assert answers == [ticket.key for ticket in files.NEW_TICKETS]


def test_labels_that_are_older_than_the_pinned_note_are_shown_until_they_are_learned_again(solver_with):
    with solver_with(**files.ROUTING) as router:
        asked = router.solve(files.TAUGHT_TICKETS[0].question)
        router.learn([{"question": each.question, "answer": each.key} for each in files.TAUGHT_TICKETS])
        alone = router.solve(files.TAUGHT_TICKETS[1].question)
    assert (asked.answer, 1 in asked.recalled, asked.model_calls > 0) == ("refund", True, True)
    assert (alone.evidence, alone.model_calls) == ("answer-key", 0)


def test_labels_are_not_recalled_under_other_instructions(solver_with):
    with solver_with(**files.ROUTING | {"instructions": "Say what the customer fears."}) as solver:
        recalled = solver.memory.recall(files.NEW_TICKETS[0].question)
    assert "example" not in {entry.kind for entry in recalled.entries}


def test_a_confirmed_skill_still_answers_with_no_model(solver_with, unpinned):
    with solver_with() as solver:
        within, beyond = solver.solve(s.boxes(16, 13).question), solver.solve(s.BOXES[4].question)
    assert (within.answer, within.model_calls) == ("208", 0)
    assert (beyond.answer, beyond.model_calls) == (s.BOXES[4].key, 1)


def test_feedback_still_gives_its_answer_and_its_comment(solver_with):
    with solver_with() as solver:
        result = solver.solve(s.RENT.question)
        recalled = solver.memory.recall("The rent is 700 a month. What does it come to over 6 months?")
    assert (result.answer, result.evidence, result.model_calls) == (s.RENT.key, "user", 0)
    assert files.COMMENT in recalled.text


@pytest.mark.parametrize("task", [{}, files.ROUTING], ids=["plain", "routing"])
def test_a_pinned_note_is_still_recalled_for_any_problem(solver_with, task):
    with solver_with(**task) as solver:
        assert files.PINNED in solver.memory.recall(s.PRIMES.question).text


def test_a_result_takes_feedback_by_its_uid(command, solver_with):
    calculation, ticket = read(Path(files.UNJUDGED))
    assert (calculation["answer"], ticket["answer"]) == ("190", "refund")

    command(f"feedback {calculation['uid']} --answer 45 {stored.SERVED} --memory memory.db")
    command(f"feedback {ticket['uid']} --answer delivery {stored.SERVED} --memory memory.db")

    with solver_with() as solver, solver_with(**files.ROUTING) as router:
        results = solver.solve(calculation["question"]), router.solve(ticket["question"])
    assert [(each.answer, each.evidence) for each in results] == [("45", "user"), ("delivery", "user")]


def test_learning_can_still_be_undone(command):
    command("memory undo --run tickets.jsonl --memory memory.db")
    tickets = {ticket.question for ticket in files.TAUGHT_TICKETS}
    others = [entry for entry in ENTRIES if entry["cue"] not in tickets]
    assert len(others) == len(ENTRIES) - len(tickets)
    assert sorted(columns(listed(command, "memory.db"), "id")) == sorted(columns(others, "id"))


@pytest.mark.parametrize("file", stored.EXPORTS)
def test_an_export_imports_every_entry_once(command, file):
    command(f"memory import {file} --memory new.db")
    imported = listed(command, "new.db")
    assert set(columns(imported, "kind", "text")) == set(columns(ENTRIES, "kind", "text"))
    command(f"memory import {file} --memory new.db")
    assert listed(command, "new.db") == imported


@pytest.mark.parametrize("file", stored.EXPORTS)
def test_imported_labels_are_recalled_under_their_instructions(command, solver_with, file):
    command(f"memory import {file} --memory new.db")
    with solver_with(**files.ROUTING, memory="new.db") as router:
        assert "I want my money back" in router.memory.recall("Give me my money back for the bed.").text


def test_results_are_read_and_reported(command):
    assert all(Result.model_validate(record).uid for record in read(Path(files.UNJUDGED)))
    [report] = command("report unfinished.jsonl --json").records
    assert (report["total"], report["correct"], report["errors"]) == (4, 4, 0)


def test_an_unfinished_run_keeps_its_results_and_continues(command):
    file = Path("unfinished.jsonl")
    whole_lines, _, torn = file.read_bytes().rpartition(b"\n")
    assert torn
    learned = set(columns(listed(command, "unfinished.db"), "id", "text"))

    command(files.UNFINISHED)

    assert file.read_bytes().startswith(whole_lines)
    assert columns(read(file), "position", "question", "correct") == [
        (position, known.question, None if known is s.REFUSED else True)
        for position, known in enumerate(files.STREAM)
    ]
    assert learned <= set(columns(listed(command, "unfinished.db"), "id", "text"))
    # The file now has lines of both releases, and the same command finds nothing left to do.
    finished = file.read_bytes()
    command(files.UNFINISHED)
    assert file.read_bytes() == finished

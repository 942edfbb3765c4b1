"""What an erasure takes, and what it leaves sound."""

import json
from dataclasses import replace

import pytest

from lampwright.memory.records import Draft, Kind
from lampwright.memory.store import database
from lampwright.tasks.errors import InputError, LampwrightError

from .helpers import add, episode, example, found, note, texts

NAME = 'Zoë "Q" Straße'


def skill(cue, values, confirmed_on=()):
    data = {"parameters": {}, "values": values, "confirmed_on": list(confirmed_on)}
    return Draft(kind=Kind.SKILL, text="print(1)", cue=cue, data=data)


@pytest.mark.parametrize(
    "copy", [NAME.upper(), json.dumps(NAME), json.dumps(json.dumps(NAME)), 'Zoe\u0308\n"Q"  strasse']
)
def test_other_spellings_are_found(memory, copy):
    add(memory, f"Ask {copy} first", "Ask Zoë first")
    memory.erase(NAME)
    assert (texts(memory), memory.check()) == (["Ask Zoë first"], [])


@pytest.mark.parametrize("text", ["%", "_", "' OR 1=1 --", ".*", "4111", "note", "scope"])
def test_patterns_and_our_own_fields_match_nothing(memory, text):
    add(memory, note("kept", data={"scope": "ab4111cd"}))
    assert memory.erase(text).found == ""
    assert (texts(memory), len(list(memory.history()))) == (["kept"], 1)


def test_a_skill_is_found_by_the_figures_of_its_problem(memory):
    add(memory, skill("Card # # owes #", ["4111", "2222", "5"]), skill("Card # # owes #", ["1", "2", "5"]))
    assert [entry.id for entry in memory.erase("card 4111 2222").entries] == [1]


def test_an_entry_that_was_edited_clean_stays_without_that_version(memory):
    [entry] = add(memory, "Ring the desk")
    for text in (f"Ring {NAME}", "Ring the office"):
        with memory.change("user") as change:
            change.revise(entry.id, replace(entry, text=text))
    assert memory.erase(NAME).histories == 1
    assert (texts(memory), memory.check()) == (["Ring the office"], [])
    assert "Zo" not in str(list(memory.revisions()))
    for expected in (["Ring the desk"], []):
        memory.undo_last()
        assert texts(memory) == expected


def test_what_a_problem_taught_goes_and_what_it_only_used_stays(memory):
    used, rewritten, confirmed = add(memory, "used", "rewritten", skill("#", ["1"], ["other"]))
    with memory.change("problem 1") as change:
        change.add_episode(episode(f"What does {NAME} owe?"))
        change.add(note("Debts are negative"))
        change.credit(used.id, helped=True)
        change.revise(rewritten.id, note("Rewritten for this debtor"))
        change.revise(confirmed.id, skill("#", ["1"], ["other", "digest"]))
    memory.erase(NAME)
    assert texts(memory) == ["used", "print(1)"]
    assert memory.get(confirmed.id).data["confirmed_on"] == ["other"]
    assert "digest" not in str(list(memory.revisions()))
    memory.undo(change.id)
    assert (memory.get(used.id).helped, memory.check()) == (0, [])


@pytest.mark.parametrize("origin", ["answers", f"import of {NAME}.jsonl"])
def test_the_rest_of_a_batch_stays(memory, origin):
    with memory.change(origin) as change:
        change.add(example(NAME))
        change.add(example("other"))
        if origin != "answers":
            change.add_episode(episode(NAME))
    memory.erase(NAME)
    assert [entry.cue for entry in memory.entries()] == ["other"]
    assert "Zo" not in str([*memory.history(), *memory.entries()])


def test_another_connection_follows_an_erasure_of_the_newest_records(memory, open_memory):
    other = open_memory()
    add(memory, "first", NAME)
    assert len(found(other)) == 2
    memory.erase(NAME)
    assert add(memory, "third")[0].id == 3
    assert found(other) == ["first", "third"]
    assert memory.stats().retired == 0
    with pytest.raises(InputError, match="cannot be undone"):
        memory.undo(2)


def test_a_reader_that_keeps_the_bytes_alive_is_reported(memory, open_memory, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)
    add(memory, "Quarrington")
    with open_memory(read_only=True) as reader, reader.frozen_view():
        reader.count()
        with pytest.raises(LampwrightError, match="erase again"):
            memory.erase("Quarrington")
    memory.erase("Quarrington")
    assert all(b"Quarrington" not in path.read_bytes() for path in memory.path.parent.iterdir())

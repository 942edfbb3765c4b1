"""The commands and options that release 554e7ca added keep working. This holds for good.

These tests pass on that release too.
"""

import shlex
from pathlib import Path

import pytest
from released import scripted as s
from released.commands import lampwright
from released.recordings import read
from released.seeded import write_problems
from released.v554e7ca.files import COMMENT, NEW_TICKETS, PINNED, STORED, TAUGHT_TICKETS


@pytest.fixture
def printed(server):
    """Runs a command line with --json, and gives its records. SERVED stands for the model's options."""

    def run(line):
        return lampwright(*shlex.split(line.replace("SERVED", shlex.join(server.options))), "--json").records

    return run


@pytest.mark.parametrize("line", read(STORED / "options.jsonl"), ids=lambda line: line["command"] or "repl")
def test_every_option_is_still_taken(line):
    """The options are parsed before --help ends the command, so an unknown one is still refused."""
    assert "Usage:" in lampwright(*line["command"].split(), *line["options"].split(), "--help").stdout


def test_learn_validate_run_and_undo(printed):
    Path("task.toml").write_text('instructions = "@instructions.txt"\nlabels = ["refund", "delivery"]\n')
    Path("instructions.txt").write_text("Route each message to a team.")
    write_problems(Path("train.jsonl"), TAUGHT_TICKETS)
    write_problems(Path("test.jsonl"), NEW_TICKETS)

    [learned] = printed("learn train.jsonl --config task.toml --validate test.jsonl SERVED")
    assert (learned["total"], learned["stated"], learned["missed"]) == (12, 12, [])
    assert learned.keys() >= {"known", "adapted", "solved", "repaired", "remedies", "model_calls", "seconds"}
    validation = learned["validation"]
    assert (validation["after"]["correct"], validation["lost"], validation["undone"]) == (2, 0, False)
    assert validation.keys() >= {"before", "gained", "interval"}

    summary = printed("run test.jsonl --config task.toml --freeze-memory SERVED")[-1]
    assert (summary["total"], summary["correct"], summary["used_key"]) == (2, 2, 0)

    printed(f"memory undo --run {learned['run']}")
    assert printed("memory list") == []


def test_feedback_and_undo(printed):
    [result] = printed(f"solve '{s.TRAIN.question}' SERVED")
    line = f"feedback {result['uid']} --answer 45 --comment '{COMMENT}' SERVED"
    [given], [again] = printed(line), printed(line)
    assert (given["repeated"], again["repeated"], given["withdrawn"]) == (False, True, [])
    entries = [entry for entry in printed("memory list") if entry["id"] in given["learned"]]
    assert sorted(entry["kind"] for entry in entries) == ["example", "note"]
    printed(f"memory undo {given['change']}")
    assert not any(entry["evidence"] == "user" for entry in printed("memory list"))


def test_right_and_wrong(printed):
    [result] = printed(f"solve '{s.RIVER.question}' SERVED")
    printed(f"feedback {result['uid']} --right SERVED")
    [example] = printed("memory list --kind example")
    [rejected] = printed(f"feedback {result['uid']} --wrong SERVED")
    assert (example["evidence"], rejected["withdrawn"]) == ("user", [example["id"]])


def test_pruning_spares_a_note_and_an_export_selects_it(printed):
    printed(f"memory add '{PINNED}' --pin")
    printed(f"solve '{s.SIGNS.question}' SERVED")
    printed("memory prune --dry-run")
    printed("memory prune")
    printed("memory export all.md --no-episodes")
    printed("memory export notes.md --kind note --evidence user --force")
    assert all(text in Path("all.md").read_text() for text in (PINNED, s.SIGNS.question))
    assert PINNED in Path("notes.md").read_text()
    assert s.SIGNS.question not in Path("notes.md").read_text()


def test_the_repl_takes_the_new_commands_through_a_pipe(server):
    lines = [
        f"/note --pin {PINNED}", "/instructions Be brief.", s.TRAIN.question, "/why prompt",
        "/wrong It is no product.", "/answer 45 because a speed is a quotient", "/new", s.TRAIN.question,
    ]  # fmt: skip
    printed = lampwright(*server.options, "--json", stdin="\n".join(lines)).records
    assert (printed[0]["answer"], printed[-1]["answer"]) == ("190", "45")
    assert all(said in str(server.requests[0]["messages"]) for said in (PINNED, "Be brief."))

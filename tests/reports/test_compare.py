from pathlib import Path

import pytest
from support.fake_server import FakeServer, HttpError

from lampwright.agent.backbones.diffusion.backbone import DiffusionBackbone
from lampwright.comparison import arm_assignments
from lampwright.memory.records import Draft, Evidence, Kind
from lampwright.memory.store import Memory
from lampwright.runs.results_file import ResultsWriter, read_results
from lampwright.tasks.errors import InputError, LampwrightError

TINY = ("compare", "countdown", "--model", "countdown-tiny", "--out", "cmp", "--batch-size", 4, "--json")
BARE = (*TINY, "--memory-mode", "off", "--limit", 4)


def results(record):

    return list(read_results(Path(record["file"])))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def note(path, text):
    with Memory.open(path) as memory, memory.change("test", embed=False) as change:
        change.add(Draft(kind=Kind.NOTE, text=text, evidence=Evidence.USER))


def notes(path):
    with Memory.open(path, read_only=True) as memory:
        return [entry.text for entry in memory.entries([Kind.NOTE])]


def test_picked_arms_are_crossed_with_varied_values():
    arms = arm_assignments(["", r"check='C:\my file.py:f'"], ["lamp-variant=paper, corrected"])
    assert list(arms.values()) == [
        ["lamp.variant=paper"],
        ["lamp.variant=corrected"],
        [r"check=C:\my file.py:f", "lamp.variant=paper"],
        [r"check=C:\my file.py:f", "lamp.variant=corrected"],
    ]


def test_arms_share_problems_and_weights_and_report_agrees(command, monkeypatch):
    loaded, load = [], DiffusionBackbone.__init__
    monkeypatch.setattr(DiffusionBackbone, "__init__", lambda *a, **k: loaded.append(load(*a, **k)))
    arms = command(*BARE, "--vary", "solver=direct,lamp", "--vary", "seed=1,2")
    assert [arm["label"] for arm in arms][1:3] == ["solver=direct seed=2", "solver=lamp seed=1"]
    assert [arm["settings"]["seed"] for arm in arms] == [1, 2, 1, 2]
    assert len({tuple(result.question for result in results(arm)) for arm in arms}) == 1
    assert command("report", "cmp", "--json") == arms
    assert len(loaded) == 1


def test_every_arm_starts_from_the_memory_as_it_first_was(command, tmp_path):
    mine = tmp_path / "mine.db"
    note(mine, "Check the units.")
    before = mine.read_bytes()
    arguments = (*TINY, "--limit", 4, "--memory", mine, "--vary")
    first = command(*arguments, "budget=1,2")
    assert mine.read_bytes() == before
    assert all(arm["learned"] and not arm["met_before"] for arm in first)

    note(mine, "Draw a picture.")
    (tmp_path / "cmp/budget=2.jsonl").unlink()
    again = command(*arguments, "budget=1,2,3")
    assert again[0] == first[0]
    assert [arm["met_before"] for arm in again] == [0, 0, 0]
    assert notes(tmp_path / "cmp/budget=3.db") == ["Check the units."]

    with pytest.raises(InputError, match="began from the memory"):
        command(*TINY, "--limit", 4, "--vary", "budget=1,2")
    (tmp_path / "cmp/budget=1.db").unlink()
    with pytest.raises(InputError, match="is gone"):
        command(*arguments, "budget=1,2")


def test_a_cut_comparison_continues_to_the_same_results(command, tmp_path, home):
    def solved(arms):
        return [[(r.reply, r.learned, r.memory_size) for r in results(arm)] for arm in arms]

    arguments = (*TINY, "--limit", 8, "--vary", "solver=direct,lamp")
    unbroken = solved(command(*arguments))
    for name, kept in (("direct", 0.6), ("lamp", 0.01)):
        file = tmp_path / f"cmp/solver={name}.jsonl"
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert solved(command(*arguments)) == unbroken
    assert not (home / "memory.db").exists()


def test_piped_problems_reach_every_arm_after_a_spent_quota(command):
    with FakeServer(None) as server:
        spent = HttpError(429, "No quota", "insufficient_quota")
        server.reply = lambda body: spent if len(server.requests) == 3 else r"\boxed{4}"
        arguments = ("compare", "-", "--base-url", server.url, "--model", "fake", "--out", "cmp", "--json")
        arguments += ("--solver", "direct", "--reward", "rules", "--memory-mode", "off", "--vary", "seed=1,2")
        arguments += ("--batch-size", "1")
        with pytest.raises(LampwrightError, match="quota"):
            command(*arguments, stdin="What is 2+2?\nWhat is 1+3?\n")
        arms = command(*arguments, stdin="What is 2+2?\nWhat is 1+3?\n")
    assert [[result.answer for result in results(arm)] for arm in arms] == [["4", "4"]] * 2
    assert len(server.requests) == 5
    assert arms[1]["paired"]["difference"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "two arms"),
        (("--vary", "solver"), "NAME=VALUE,VALUE"),
        (("--vary", "solver=lamp,lamp"), "given twice"),
        (("--vary", "seed=1,2", "--arm", "seed=3"), "one setting twice"),
        (("--vary", "solver=lamp,default"), "same settings"),
        (("--vary", "solvr=direct,lamp"), "no setting named solvr"),
        (("--vary", "reward=auto,self"), "In the arm 'reward=self'"),
        (("--arm", "seed=1", "--arm", "seed='2"), "Cannot read --arm"),
    ],
)
def test_a_bad_arm_is_refused_before_anything_is_written(command, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        command(*BARE, *arguments)
    assert not (tmp_path / "cmp").exists()


def test_other_settings_and_a_second_process_are_refused_before_a_new_arm_runs(command, tmp_path):
    command(*BARE, "--vary", "seed=1,2")
    before = contents(tmp_path / "cmp")
    with pytest.raises(InputError, match="budget was 3 and is now 2"):
        command(*BARE, "--vary", "seed=0,1", "--budget", 2)
    writer = ResultsWriter(tmp_path / "cmp/.lock")
    with pytest.raises(InputError, match="Another run"):
        command(*BARE, "--vary", "seed=0,1")
    writer.close()
    assert contents(tmp_path / "cmp") == before


def test_an_arm_left_out_of_a_later_command_stays_in_the_folders_report(command):
    command(*BARE, "--vary", "seed=1,2")
    assert len(command(*BARE, "--vary", "seed=3,1")) == 2
    assert [arm["label"] for arm in command("report", "cmp", "--json")] == ["seed=3", "seed=1", "seed=2"]


def test_a_folder_of_other_files_is_left_alone(command, tmp_path):
    (tmp_path / "cmp").mkdir()
    (tmp_path / "cmp/seed=1.db").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        command(*BARE, "--vary", "seed=1,2")
    assert contents(tmp_path / "cmp") == {"seed=1.db": b"mine"}


def test_an_arm_without_memory_is_the_control_unless_it_was_given_other_settings(command):
    arms = ["--arm=memory_mode=off two_routes=false", "--arm=memory_mode=off", "--arm=memory_mode=adaptive"]
    with FakeServer(lambda _: r"\boxed{8}") as server:
        served = ["--model=fake", f"--base-url={server.url}", "--limit=2"]
        *_, learning = command("compare", "samples", *served, *arms, "--out=cmp", "--json")
    assert (learning["entries_basis"], learning["entries_control"]) == ("paired", "memory_mode=off")

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from lampwright import Solver
from lampwright.cli.memory import app
from lampwright.memory.records import Draft, Evidence, Kind
from lampwright.memory.store import Memory, SentenceEmbedder
from lampwright.tasks.errors import InputError, LampwrightError

from .store.helpers import HashedEmbedder, add


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The commands in this process, so that the embedding model's libraries load once."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, stdin=None):
        stdout = CliRunner().invoke(app, arguments, stdin, catch_exceptions=False).stdout
        return [json.loads(line) for line in stdout.splitlines()] if "--json" in arguments else stdout

    return invoke


def listed(run, *arguments):
    return [entry["text"] for entry in run("list", "--json", *arguments)]


def test_add_edit_remove_and_undo(run):
    assert run("add", "Check units.") == "Added note 1.\n"
    assert run("add", "check the units") == "Entry 1 already says that.\n"
    run("add", "-", stdin="From a pipe.\n")
    run("edit", "1", "Check signs.")
    assert "memory undo 5" in run("remove", "2")
    [entry] = run("list", "--json")
    assert (
        entry.items() >= {"id": 1, "kind": "note", "text": "Check signs.", "helped": 0, "harmed": 0}.items()
    )
    assert "restored 1 entry" in run("undo", "5")
    run("undo")
    assert listed(run) == ["Check units.", "From a pipe."]
    assert listed(run, "--limit", "1") == ["Check units."]
    assert listed(run, "--kind", "skill") == []
    assert [change["undone_by"] for change in run("history", "--json")] == [None, None, 6, 7, None, None]
    assert "(undone by 7)" in run("history")
    assert "Check signs." in run("history", "4")
    assert [each["action"] for each in run("show", "1", "--json")[0]["revisions"]] == [
        "add",
        "revise",
        "revise",
    ]
    assert "2 notes" in run("stats")
    assert run("stats", "--json")[0]["entries"] == 2
    assert run("check", "--json") == [{"ok": True, "problems": []}]


def test_a_run_is_undone_by_its_results_file(run, tmp_path):
    with Memory.open(embedder=HashedEmbedder()) as memory:
        memory.start_run("r1", str((tmp_path / "out.jsonl").resolve()), {})
        add(memory, "learned 1", run="r1")
        add(memory, "mine")
        add(memory, "learned 2", run="r1")
    assert len(run("history", "--run", "r1", "--json")) == 2
    run("undo", "--run", "out.jsonl")
    assert listed(run) == ["mine"]


def test_a_skill_changed_in_the_editor_is_unconfirmed(run, monkeypatch):
    data = {"parameters": {}, "confirmed_on": ["a"]}
    with Memory.open(embedder=HashedEmbedder()) as memory:
        add(memory, Draft(kind=Kind.SKILL, text="print(1)\n", cue="#", evidence=Evidence.CHECKER, data=data))
    monkeypatch.setenv("VISUAL", "false")
    with pytest.raises(InputError, match="editor"):
        run("edit", "1")
    monkeypatch.setenv("VISUAL", "true")
    assert "unchanged" in run("edit", "1")
    monkeypatch.setenv("VISUAL", "echo 'print(2)' >>")
    [skill] = run("edit", "1", "--json")
    assert (skill["text"], skill["evidence"], skill["data"]) == (
        "print(1)\nprint(2)\n",
        "none",
        {"parameters": {}},
    )


def test_an_edited_example_is_used_as_edited(run):
    with Solver("countdown-tiny") as solver:
        [example] = solver.solve("Make 24 from 2 3 9").learned
        run("edit", str(example), "Make 24 from 2 3 9\n\n(9 + 3) * 2 = 24")
        result = solver.solve("Make 24 from 2 3 9")
    assert (result.reply, result.status) == ("(9 + 3) * 2 = 24", "remembered")


def test_export_import_and_search_elsewhere(run, tmp_path):
    run("add", "Speed is distance divided by time.")
    run("add", "A discount is a share of the price.")
    run("export", "out.md")
    assert "Would import 2 entries" in run("import", "out.md", "--dry-run", "--memory", "other.db")
    assert not (tmp_path / "other.db").exists()
    assert run("import", "out.md", "--memory", "other.db", "--json")[0]["entries"] == 2
    best, other = run("search", "How fast is the train?", "--memory", "other.db", "--json")
    assert best["text"].startswith("Speed")
    assert best["score"] > other["score"]
    assert run("stats", "--memory", "other.db", "--json")[0]["embedders"] == [SentenceEmbedder().name]
    assert "Speed" in run("search", "train", "--limit", "1")


@pytest.mark.parametrize(
    "text", ["2*3*4 = 24", "dp[i][j]", "[/INST] [red]x", "1:100:2 :smile:", r"\{1,2\}", "<answer>5</answer>"]
)
def test_text_is_shown_unchanged_and_harmless(run, text):
    run("add", f"{text} \x1b[2J\x9b")
    for shown in (run("list"), run("show", "1"), run("history", "1")):
        assert text in shown
        assert not {"\x1b", "\x9b"} & set(shown)


@pytest.mark.parametrize(
    "arguments",
    [
        ["add", " "],
        ["add", "x" * 20_001],
        ["show", "1"],
        ["edit", "1", "x"],
        ["remove", "1"],
        ["search", ""],
        ["undo"],
        ["undo", "1", "--run", "r"],
        ["history", "9"],
        ["history", "--run", "r"],
        ["import", "missing.jsonl"],
        ["export", "out.csv"],
        ["export", "out.md", "--memory", "missing.db"],
    ],
    ids=lambda arguments: " ".join(arguments)[:30],
)
def test_bad_input_creates_nothing(run, tmp_path, arguments):
    with pytest.raises(InputError):
        run(*arguments)
    assert list(tmp_path.iterdir()) == []


def test_one_unknown_id_removes_nothing(run):
    run("add", "kept")
    with pytest.raises(InputError, match="no entry 2"):
        run("remove", "1", "2")
    assert listed(run) == ["kept"]


def test_check_fails_on_damage(run):
    run("add", "kept")
    with Memory.open() as memory:
        memory._db.sql("UPDATE entries SET text = 'tampered'")
    with pytest.raises(LampwrightError, match="2 problems"):
        run("check")


def test_a_foreign_file_exits_with_2(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    outcome = cli("memory", "add", "x", "--memory", "notes.txt")
    assert (outcome.code, outcome.stdout, (tmp_path / "notes.txt").read_text()) == (2, "", "my notes")
    assert "notes.txt is not a Lampwright memory" in outcome.stderr


@pytest.mark.parametrize("arguments", [["list"], ["add", "another"]])
def test_everyday_commands_load_no_heavy_library(run, arguments):
    run("add", "first")
    command = [sys.executable, "-X", "importtime", "-m", "lampwright", "memory", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "sqlalchemy" in modules
    assert not modules & {"torch", "faiss", "alembic", "sentence_transformers"}

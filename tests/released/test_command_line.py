"""A script written for the first release's commands keeps working. This holds for good."""

from importlib.metadata import version
from pathlib import Path

import pytest
from released import program
from released import scripted as s
from released.commands import lampwright
from released.recordings import assert_matches, expected


def test_a_script_reads_what_it_read(server):
    for step, recorded in zip(program.run_script(server.url), expected("program"), strict=True):
        assert_matches(step, recorded, recorded["command"])
    assert all(Path(name).stat().st_size for name in ("report.html", "report.csv", "notes.md"))


@pytest.mark.parametrize("line", expected("options"), ids=lambda line: line["command"] or "repl")
def test_every_option_is_still_taken(line):
    """The options are parsed before --help ends the command, so an unknown one is still refused."""
    command = [*line["command"].split(), *line["options"].split()]
    lampwright(*command, "--help")
    lampwright(*command, "--never-released", "--help", code=2)


def test_the_built_in_tasks_keep_their_names():
    names = {task["name"] for task in lampwright("tasks", "list", "--json").records}
    assert names >= {"samples", "game-of-24", "equation-balancer", "countdown", "gsm8k", "math-500", "amc23"}
    assert names >= {"aime-2024", "aime-2025", "aime-2020-2024", "gpqa-diamond", "mmlu-pro"}


def test_the_repl_takes_every_command_through_a_pipe(server):
    Path("one.txt").write_text(s.APPLES.question)
    lines = [
        "/note Guess.", "/forget 1", "/undo", s.APPLES.question, "/why", "/right", "/retry", s.PEARS.question,
        "/wrong", "/answer 16", "/note Mind the units.", "/memory", "/memory units", "/export mine.md",
        "/import mine.md", "/run one.txt 1", "/model", "/solver direct", "/mode off", "/set budget=2",
        "/help", s.PEARS.question, "/quit", "Unread",
    ]  # fmt: skip
    printed = lampwright(
        "--model", "fake", "--base-url", server.url, "--json", stdin="\n".join(lines)
    ).records
    assert (printed[0]["answer"], printed[-1]["answer"]) == ("7", "24")
    assert "Mind the units." in Path("mine.md").read_text()


def test_standard_input_the_version_and_exit_codes(server):
    served = ("--model", "fake", "--base-url", server.url, "--memory-mode", "off", "--json")
    assert lampwright("solve", "-", *served, stdin=s.APPLES.question).records[0]["answer"] == "7"
    assert lampwright("--version").stdout.strip() == version("lampwright")
    assert lampwright("solve", s.REFUSED.question, *served, code=1).records[0]["status"] == "error"
    assert lampwright("run", "missing.jsonl", *served, code=2).stdout == ""

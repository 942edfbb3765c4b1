"""The REPL as a conversation, driven through a pipe."""

import pytest
from support.agents import Script
from support.fake_server import FakeServer

from lampwright.memory.store import Memory
from lampwright.tasks.talk import is_follow_up
from lampwright.views.result import highlighted

SAVINGS = "Ana saves 100 a year for 2 years. How much has she saved?"


def talk(cli, script, *lines):
    with FakeServer(script) as server:
        outcome = cli(*server.options, "--memory", "m.db", stdin="\n".join(lines))
    assert outcome.code == 0, outcome.stderr
    return outcome.stdout


def stored(tmp_path, kind):
    with Memory.open(tmp_path / "m.db", read_only=True) as memory:
        return [entry for entry in memory.entries() if entry.kind == kind]


@pytest.mark.slow
def test_a_follow_up_sees_the_conversation_and_small_talk_is_not_stored(cli, tmp_path):
    script = Script(lambda p: r"\boxed{200}" if SAVINGS in p else r"\boxed{Not enough information}")
    talk(
        cli,
        script,
        "/set solver=self-consistency",
        SAVINGS,
        "thanks!",
        "And after 3 years?",
        "/new",
        "And after 4?",
    )
    assert all(SAVINGS in prompt for prompt in script.prompts["solve"] if "And after 3" in prompt)
    assert SAVINGS not in script.prompts["solve"][-1]
    assert {entry.cue for entry in stored(tmp_path, "example")} <= {SAVINGS, "And after 3 years?"}


@pytest.mark.slow
def test_reasons_pins_and_instructions_reach_the_prompt_that_why_shows(cli):
    shown = talk(
        cli,
        Script(r"\boxed{200}"),
        "/instructions You advise savers.",
        SAVINGS,
        "/answer 210 because Savings earn 10% interest a year.",
        "/note --pin Rivers flow downhill.",
        "Ben saves 300 a year for 2 years. How much has he saved?",
        "/why prompt",
    ).rpartition("system:")[2]
    assert all(
        text in shown for text in ("You advise savers.", "10% interest a year", "Rivers flow downhill.")
    )


@pytest.mark.slow
def test_an_empty_base_url_leaves_the_server(cli):
    script = Script(r"\boxed{200}")
    shown = talk(cli, script, "/model countdown-tiny", "/set base_url=", "Make 24 from 2 3 9")
    assert "forward passes" in shown
    assert script.prompts["solve"] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [("And after 3 years?", True), ("Double that.", True), (SAVINGS, False), ("Make 24 from 2 3 9", False)],
)
def test_a_problem_that_stands_alone_is_no_follow_up(text, expected):
    assert is_follow_up(text) is expected


def test_highlighting_changes_no_character():
    reply = "So \\(a[i]\\) is\n```python\ndef f(x):\n\treturn x[0]  # [bold]\n```\n\\boxed{2*3}"
    text = highlighted(reply)
    assert text.plain == reply
    assert {"def", "\\boxed{2*3}"} <= {reply[span.start : span.end] for span in text.spans}

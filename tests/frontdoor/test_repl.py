"""The REPL in a real pseudo-terminal, read through a terminal emulator, and through a pipe."""

import os
import sys
import threading
import time

import pexpect
import pyte
import pytest
from support.agents import Script
from support.fake_server import FakeServer
from support.waiting import PATIENCE

APPLES = "Mia has 12 apples and eats 5. How many apples are left?"
AWKWARD = ["2*3*4 = 24", "dp[i][j]", "[a,b]", "[/INST]", "1:100:2", r"\{1,2\}", "<answer>7</answer>"]
# The command, with its model held a few steps into the first reply until the test has seen that frame.
HELD_WHILE_DECODING = """
import itertools, os, runpy, time
from torch.nn import functional

attend, calls = functional.scaled_dot_product_attention, itertools.count()

def attend_when_allowed(*arguments, **options):
    if next(calls) == 20:
        while not os.path.exists(os.environ["SEEN"]):
            time.sleep(0.01)
    return attend(*arguments, **options)

functional.scaled_dot_product_attention = attend_when_allowed
runpy.run_module("lampwright", run_name="__main__")
"""


class Terminal:
    def __init__(self, *arguments, program=("-m", "lampwright"), columns=100, **environment):
        self.screen, self.raw = pyte.Screen(columns, 200), ""
        self._stream = pyte.Stream(self.screen)
        environment = (
            {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
            | {"TERM": "xterm-256color"}
            | environment
        )
        command = [*program, *arguments]
        self.child = pexpect.spawn(
            sys.executable,
            command,
            env=environment,
            dimensions=(200, columns),
            encoding="utf-8",
            timeout=PATIENCE,
        )
        self.screen.write_process_input = self.child.send
        self.wait_for_prompt()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.text.rstrip()
            if self.child.expect([r"(?s).+", pexpect.TIMEOUT], timeout=0.1) == 0:
                self.raw += self.child.after
                self._stream.feed(self.child.after)

    def wait_for_prompt(self, after=0):
        self.wait(
            lambda: self.text.count("›") > after and self.screen.display[self.screen.cursor.y].strip() == "›"
        )

    def enter(self, keys):
        prompts = self.text.count("›")
        self.child.send(keys + "\r")
        self.wait_for_prompt(prompts)
        return self.text.split("›")[-2]

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert "Traceback" not in self.raw + self.child.before
        return self.child.exitstatus


@pytest.mark.slow
def test_watching_lamp_think(tmp_path):
    model, seen = ("--model", "countdown-tiny", "--memory-mode", "off"), tmp_path / "seen"
    terminal = Terminal(*model, program=("-c", HELD_WHILE_DECODING), SEEN=str(seen))
    terminal.child.send("Make 97 from 2 4 6\r")
    terminal.wait(lambda: "░" in terminal.text)
    seen.touch()
    terminal.wait_for_prompt(1)
    shown = terminal.text
    assert shown.count("Edit      token") == 2
    assert all(
        label in shown for label in ("(wrong)", "Verified  no", "Recalled", "Learned", "3 model calls")
    )
    assert "░" not in shown
    assert "Candidate 3, from the model" in terminal.enter("/why")
    assert "knows one puzzle only" in terminal.enter("What is love?")
    assert "gradients" in terminal.enter("/solver nabla")
    assert "solver = direct" in terminal.enter("/solver direct")
    assert "1 model call," in terminal.enter("/retry")
    assert terminal.leave() == 0


@pytest.mark.slow
def test_pasting_completing_interrupting_and_history_in_a_narrow_colourless_terminal():
    asked, release = threading.Event(), threading.Event()

    def reply(prompt):
        if "slowly" in prompt:
            asked.set()
            release.wait(PATIENCE)
        return "\n".join([*AWKWARD, "\x1b]0;owned\x07"])

    script = Script(reply)
    with FakeServer(script) as server:
        model = (
            "--model",
            server.model,
            "--base-url",
            server.url,
            "--memory-mode",
            "off",
            "--solver",
            "direct",
        )
        terminal = Terminal(*model, columns=30, NO_COLOR="1")
        shown = terminal.enter("\x1b[200~First line\rsecond line\x1b[201~\x1b\rthird line")
        assert "First line\nsecond line\nthird line" in script.prompts["solve"][0]
        assert all(text in shown for text in AWKWARD)
        assert terminal.screen.title != "owned"

        terminal.child.send("Think slowly\r")
        terminal.wait(asked.is_set)
        terminal.child.sendintr()
        terminal.wait(lambda: "Stopped." in terminal.text)
        release.set()
        terminal.wait_for_prompt(2)
        terminal.child.send("/he")
        terminal.wait(lambda: "Show this." in terminal.text)
        terminal.child.send("\t")
        terminal.wait(lambda: "› /help" in terminal.text)
        assert "/forget ID" in terminal.enter("")
        assert {cell.fg for row in terminal.screen.buffer.values() for cell in row.values()} == {"default"}
        assert terminal.leave() == 0

        again = Terminal(*model)
        again.child.send("\x1b[A\x1b[A")
        again.wait(lambda: "Think slowly" in again.text)
        again.child.sendintr()
        again.wait_for_prompt(1)
        assert again.leave() == 0


@pytest.mark.slow
def test_teaching_and_trading_memory_through_a_pipe(tmp_path, cli):
    (tmp_path / "two problems.txt").write_text("What is 4 + 4?\nWhat is 2 * 4?\n")
    lines = [
        "/right", APPLES, "/answer 7", APPLES, "/note Subtract the apples that were eaten.", "/forget 2",
        "/undo", "/memory apples", "/export mine.md", "/run two problems.txt", "/mode off", "/nope",
        "/forget x", "/quit", "Unread",
    ]  # fmt: skip
    with FakeServer(Script(r"\boxed{8}")) as server:
        model = ("--model", server.model, "--base-url", server.url)
        done = cli(*model, stdin="\n".join(lines))
        piped = f"/import mine.md\n{APPLES.replace('12', '20')}\n"
        elsewhere = cli(*model, "--json", stdin=piped, LAMPWRIGHT_HOME=tmp_path / "elsewhere")
    for expected in (
        "Learned example #1.",
        "Verified  by you",
        "Removed #2",
        "Subtract the",
        "2, with 0 errors",
    ):
        assert expected in done.stdout
    assert (done.code, done.stderr.count("Error:"), done.stdout.count("Answer ")) == (2, 3, 2)
    assert "Did you mean /note?" in done.stderr
    [result] = elsewhere.records
    assert [entry["text"] for entry in result["trace"][0]["entries"]] == [
        "Subtract the apples that were eaten."
    ]


@pytest.mark.slow
def test_doctor_reports_each_part(cli, home):
    checks = {record["check"]: record for record in cli("doctor", "--json").records}
    assert list(checks) == ["device", "model", "faiss", "sandbox", "memory"]
    assert checks["memory"]["ok"]
    assert not home.exists()

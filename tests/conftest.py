import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(os.environ.get("LAMPWRIGHT_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's own data."""
    monkeypatch.setenv("LAMPWRIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LAMPWRIGHT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared():
    """Finds a file of the shared material, or skips the test."""

    def find(relative):
        if not (SHARED / relative).exists():
            pytest.skip(f"{relative} is not under LAMPWRIGHT_SHARED")
        return SHARED / relative

    return find


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a child process, in the test's own folder."""

    def run(*arguments, stdin="", **environment):
        done = subprocess.run(
            [sys.executable, "-m", "lampwright", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run

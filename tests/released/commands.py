"""The command line, run in this process so that libraries are imported only once."""

import io
import json
import re
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch


@dataclass
class Outcome:
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def lampwright(*arguments, stdin="", code=0):
    """Does what `python -m lampwright ARGUMENTS` does, and expects this exit code."""
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with (
        patch.object(sys, "argv", ["lampwright", *map(str, arguments)]),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8")),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            runpy.run_module("lampwright", run_name="__main__")
        except SystemExit as ending:
            status = ending.code or 0
    assert status == code, stderr.getvalue()
    return Outcome(stdout.getvalue(), stderr.getvalue())


def options_of(*command):
    """Each option of a command and of those under it, with a value that it takes."""
    usage = lampwright(*command, "--help").stdout
    options = re.findall(r"(?:^  | / )(--(?!help)[\w-]+)( [^\s/])?", usage, re.MULTILINE)
    yield {
        "command": " ".join(command),
        "options": " ".join(f"{o}=1" if value else o for o, value in options),
    }
    for name in re.findall(r"^  (\w+)", usage.partition("Commands:")[2], re.MULTILINE):
        yield from options_of(*command, name)

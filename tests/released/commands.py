"""The command line, run in this process so that libraries are imported only once."""

import io
import json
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

"""The REPL's loop, which reads a line, runs it, and carries on after an error."""

import os
import sys
from contextlib import closing, suppress
from typing import Any

from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.settings import Settings
from lampwright.memory.store import Memory
from lampwright.repl.commands import execute
from lampwright.repl.prompt import typed_lines
from lampwright.repl.session import Session
from lampwright.tasks.errors import LampwrightError
from lampwright.terminal import complain, err, notice


def run_repl(values: dict[str, Any], *, as_json: bool) -> int:
    """Returns the exit code. When the lines come from a pipe, it is that of the worst error."""
    is_interactive = sys.stdin.isatty()
    _refuse_bad_start(Settings.of(values))
    session, code = Session(values, as_json=as_json), 0
    if is_interactive:
        notice("Type a problem, or /help.")
    else:
        _ = session.agent
    with closing(session), suppress(EOFError):
        for line in typed_lines(session) if is_interactive else sys.stdin:
            try:
                if line := line.lstrip("\ufeff").strip():
                    execute(session, line)
            except LampwrightError as error:
                code = max(code, complain(error))
            except KeyboardInterrupt:
                if not is_interactive:
                    raise
                err.print("Stopped.", style="yellow")
    code = 0 if is_interactive else code
    if session.is_loading:  # An orderly shutdown under a thread that is inside torch would abort.
        sys.stdout.flush()
        os._exit(code)
    return code


def _refuse_bad_start(settings: Settings) -> None:
    """Makes the checks that are quick enough to come before the prompt."""
    if settings.model and not settings.host:
        find_model(settings.model, settings.base_url, settings.device, notice)
    if settings.mode.uses_memory:
        Memory.open(settings.memory, read_only=True).close()

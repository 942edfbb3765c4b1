"""What a line typed into the REPL does. A command's docstring is its help."""

import difflib
import re
import shlex
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.text import Text

from lampwright.cli.config import assign
from lampwright.memory.exchange import export_memory, import_memory
from lampwright.memory.records import Draft, Evidence, Kind
from lampwright.repl.session import Session
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.tasks.grading import same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Item
from lampwright.terminal import err, notice, out, plain, print_json
from lampwright.views.memory import describe, entries_view, matches_view
from lampwright.views.progress import follow, summary_view
from lampwright.views.result import result_view, trace_view
from lampwright.views.thinking import thinking

_ENTRIES_SHOWN = 15


@dataclass(frozen=True)
class Command:
    run: Callable[[Session, str], None]
    argument: str
    """The help shows this name for the argument. Brackets mean that it is optional."""
    help: str


COMMANDS: dict[str, Command] = {}


def command(name: str, argument: str = "") -> Callable[[Callable[[Session, str], None]], None]:
    return lambda run: COMMANDS.update({name: Command(run, argument, run.__doc__ or "")})


def execute(session: Session, line: str) -> None:
    if not line.startswith("/"):
        return solve(session, line)
    name, *rest = line.split(maxsplit=1)
    if (found := COMMANDS.get(name)) is None:
        close = difflib.get_close_matches(name, COMMANDS, n=1)
        raise InputError(
            f"There is no command {name}. " + (f"Did you mean {close[0]}?" if close else "Try /help.")
        )
    if (rest and not found.argument) or (not rest and found.argument[:1] not in ("", "[")):
        raise InputError(f"Usage: {name} {found.argument}".strip())
    return found.run(session, "".join(rest))


def solve(session: Session, question: str) -> None:
    _solve(session, session.agent.settings.item(session.solved, question))


def _solve(session: Session, item: Item, *, is_retry: bool = False) -> None:
    session.agent.refuse_unsolvable(item)
    agent = session.loaded_agent
    with thinking(err) as listener:
        [recorded] = agent.solve([item], session.solved, listener=listener, is_retry=is_retry)
    session.solved, session.last = session.solved + 1, recorded
    if session.as_json:
        print_json(recorded.result.model_dump(mode="json"))
    if recorded.result.error:
        raise LampwrightError(recorded.result.error)
    if not session.as_json:
        out.print(result_view(recorded.result), soft_wrap=True)


def _say(session: Session, *content: object) -> None:
    console = err if session.as_json else out
    console.print(*(plain(each) if isinstance(each, str) else each for each in content))


def _teach(session: Session, *, right: bool, answer: str | None = None) -> None:
    from lampwright.agent.teaching import teach  # This loads LangGraph, which the prompt does not wait for.

    context = session.loaded_agent.context({})
    with thinking(err) as listener:
        session.last, withdrawn = teach(context, session.last, right=right, answer=answer, listener=listener)
    lines = [f"Withdrew {', '.join(f'#{id_}' for id_ in withdrawn)}."] if withdrawn else []
    lines += [f"Learned {entry.kind} #{entry.id}." for entry in session.last.learned]
    _say(session, " ".join(lines) or "Noted.")


@command("/right")
def _right(session: Session, _: str) -> None:
    """Confirm the last answer."""
    _teach(session, right=True)


@command("/wrong")
def _wrong(session: Session, _: str) -> None:
    """Reject the last answer, and withdraw what it taught."""
    _teach(session, right=False)


@command("/answer", "X")
def _answer(session: Session, answer: str) -> None:
    """Give the true answer to the last problem."""
    problem, given, checker = session.last.attempt.problem, session.last.result.answer, session.last.checker
    stated = kind_of(problem).present(answer)
    if checker and not (verdict := checker(problem, stated)).correct:
        raise InputError(f"The checker rejects that answer. {verdict.reason}")
    _teach(session, right=given is not None and same_answer(problem, given, answer), answer=answer)


@command("/note", "TEXT")
def _note(session: Session, text: str) -> None:
    """Add a note of your own to the cheatsheet."""
    with session.agent.memory.change("your note") as change:
        entry = change.add(Draft(kind=Kind.NOTE, text=text, evidence=Evidence.USER))
    _say(session, f"Added note #{entry.id}." if entry else "The cheatsheet already has that.")


@command("/retry")
def _retry(session: Session, _: str) -> None:
    """Try the last problem again, another way."""
    problem = replace(session.last.attempt.problem, id=str(session.solved + 1))
    _solve(session, Item(problem), is_retry=True)


@command("/why")
def _why(session: Session, _: str) -> None:
    """Show every step behind the last answer."""
    _say(session, trace_view(session.last.result))


@command("/memory", "[TEXT]")
def _memory(session: Session, text: str) -> None:
    """Show the newest entries, or those nearest to a text."""
    memory = session.agent.memory
    if not (count := memory.count()):
        _say(session, "The cheatsheet is empty.")
    elif text:
        _say(session, matches_view(memory.search(text, _ENTRIES_SHOWN)))
    else:
        _say(session, entries_view(deque(memory.entries(), _ENTRIES_SHOWN)), f"{count:,} in all.")


@command("/forget", "ID")
def _forget(session: Session, number: str) -> None:
    """Remove an entry."""
    if not re.fullmatch(r"#?[0-9]{1,18}", number):
        raise InputError(f"{number!r} is not an entry's number. /memory shows them.")
    with session.agent.memory.change("your removal") as change:
        change.retire(int(number.lstrip("#")))
    _say(session, f"Removed #{number.lstrip('#')}. /undo brings it back.")


@command("/undo")
def _undo(session: Session, _: str) -> None:
    """Reverse the last change to the cheatsheet."""
    _say(session, f"Undone: {describe(session.agent.memory.undo_last())}.")


@command("/export", "FILE")
def _export(session: Session, name: str) -> None:
    """Save the memory as .db, .jsonl or .md."""
    _say(session, export_memory(session.agent.memory, _path(name)).summary)


@command("/import", "FILE")
def _import(session: Session, name: str) -> None:
    """Merge another memory into this one."""
    _say(session, import_memory(session.agent.memory, _path(name)).summary)


@command("/run", "FILE [LIMIT]")
def _run(session: Session, text: str) -> None:
    """Solve the problems of a file or a built-in task."""
    from lampwright.batch import run_batch
    from lampwright.tasks.sources import open_source

    match = re.fullmatch(r"(.+?)(?:\s+([0-9]{1,9}))?", text, re.DOTALL)
    assert match is not None
    if match[1] == "-":
        raise InputError("The REPL is reading standard input itself. Name a file.")
    options = session.agent.settings.source_options(int(match[2]) if match[2] else None)
    problems = open_source(str(_path(match[1])), options, notice)
    _say(session, summary_view(follow(run_batch(session.loaded_agent, problems, None), problems.total)))


def _switch(setting: str, session: Session, value: str) -> None:
    if value:
        session.change(assign(session.values, [f"{setting}={value}"]))
    _say(session, f"{setting} = {getattr(session.agent.settings, setting)}")


COMMANDS["/model"] = Command(partial(_switch, "model"), "[NAME]", "Show or change the model.")
COMMANDS["/solver"] = Command(partial(_switch, "solver"), "[NAME]", "Show or change the solver.")
COMMANDS["/mode"] = Command(partial(_switch, "memory_mode"), "[NAME]", "Show or change the memory mode.")


@command("/set", "NAME=VALUE")
def _set(session: Session, assignment: str) -> None:
    """Change any other setting, such as budget=5."""
    session.change(assign(session.values, [assignment]))
    _say(session, assignment)


@command("/help")
def _help(session: Session, _: str) -> None:
    """Show this."""
    lines = [
        Text.assemble((f"{name} {c.argument}".ljust(19), "cyan"), c.help) for name, c in COMMANDS.items()
    ]
    keys = "Type or paste a problem. Alt-Enter starts a new line, Ctrl-C stops the problem, Ctrl-D leaves."
    _say(session, Text("\n").join([Text(keys), *lines]))


@command("/quit")
def _quit(session: Session, _: str) -> None:
    """Leave."""
    raise EOFError


def _path(text: str) -> Path:
    """Reads a file name as it was typed, or as a terminal quotes a file that is dropped on it."""
    with suppress(ValueError):
        if len(words := shlex.split(text)) == 1 and (text[0] in "'\"" or "\\ " in text):
            text = words[0]
    return Path(text).expanduser()

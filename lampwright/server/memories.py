"""Named memories, so that one team's problems never reach another's prompts. Each is a file of its own."""

import re
from collections import OrderedDict
from pathlib import Path

from lampwright.agent.executors.queue import Job
from lampwright.solver import Solver
from lampwright.tasks.errors import InputError

HEADER = "X-Lampwright-Memory"

# Lower case only, since some file systems would take two names that differ in case for one.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_MOST_OPEN = 32
_MOST_STORED = 1000


def memory_name(in_header: str | None, in_body: str | None) -> str | None:
    """None for the host's own memory."""
    if len(names := {name for name in (in_header, in_body) if name is not None}) > 1:
        raise InputError(f"The header {HEADER} and the field memory name different memories.")
    for name in names:
        if not _NAME.fullmatch(name):
            raise InputError(
                "A memory's name has 1 to 64 lower-case letters, digits, - and _, and is no path."
            )
    return next(iter(names), None)


class Memories:
    """Only the event loop's thread uses this."""

    def __init__(self, solver: Solver) -> None:
        self._solver, own = solver, solver.agent.asked.memory.expanduser()
        self._folder = own.with_name(f"{own.name}.named")
        self._solvers: dict[str, Solver] = {}
        self._open: OrderedDict[str, Solver] = OrderedDict()

    def exists(self, name: str | None) -> bool:
        return name is None or self._path(name).exists()

    def solver(self, name: str | None) -> Solver:
        """The host's solver, with this memory in place of its own. The file opens when it is first used."""
        if name is None:
            return self._solver
        if name not in self._solvers:
            names = {path.stem.removeprefix("memory-") for path in self._folder.glob("*.db")}
            if name not in names and len(names | self._solvers.keys()) >= _MOST_STORED:
                raise InputError(f"This host has {_MOST_STORED:,} named memories, and makes no more.")
            self._solvers[name] = self._solver.with_memory(self._path(name))
        self._open[name] = self._solvers[name]
        self._open.move_to_end(name)
        if len(self._open) > _MOST_OPEN:  # It is closed once the work that is queued for it has been done.
            idle = self._open.popitem(last=False)[1].agent
            idle.shared.queue.submit(Job.of(idle.close_memory))
        return self._solvers[name]

    def close(self) -> None:
        for solver in self._solvers.values():
            solver.agent.close_memory()

    def _path(self, name: str) -> Path:
        return self._folder / f"memory-{name}.db"

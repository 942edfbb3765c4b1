"""Named memories, so that one team's problems never reach another's prompts. Each is a file of its own."""

import re
from collections import OrderedDict

from lampwright.agent.agent import Agent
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
    """Only the model's thread uses this."""

    def __init__(self, agent: Agent) -> None:
        self._agent, own = agent, agent.settings.memory.expanduser()
        self._folder = own.with_name(f"{own.name}.named")
        self._open: OrderedDict[str, Agent] = OrderedDict()

    def exists(self, name: str | None) -> bool:
        return name is None or (self._folder / f"memory-{name}.db").exists()

    def agent(self, name: str | None) -> Agent:
        """The host's agent, with this memory in place of its own."""
        if name is None:
            return self._agent
        if name not in self._open:
            if not self.exists(name) and sum(1 for _ in self._folder.glob("*.db")) >= _MOST_STORED:
                raise InputError(f"This host has {_MOST_STORED:,} named memories, and makes no more.")
            self._open[name] = self._agent.with_memory(self._folder / f"memory-{name}.db")
        self._open.move_to_end(name)
        if len(self._open) > _MOST_OPEN:
            self._open.popitem(last=False)[1].close_memory()
        return self._open[name]

    def close(self) -> None:
        for agent in self._open.values():
            agent.close_memory()

"""One memory and one scripted model, used under many settings, as a user does from day to day."""

import json
from contextlib import ExitStack, contextmanager

from support.agents import Script
from support.fake_server import FakeServer

from lampwright import Solver
from lampwright.agent.settings import Settings

_THINGS = ("lamp", "kettle", "sofa", "toaster", "rug", "mirror", "desk")
_MESSAGES = {
    "refund": ("I want my money back for the {}.", "Please refund the {} that I sent back."),
    "delivery": ("When will the {} be delivered?", "The courier has not brought my {} yet."),
    "login": ("I cannot log in to order a {}.", "My password fails when I sign in to buy a {}."),
}
QUEUES = tuple(_MESSAGES)
TICKETS = [
    {"question": message.format(thing), "answer": queue}
    for thing in _THINGS
    for queue, messages in _MESSAGES.items()
    for message in messages
]


class Desk(ExitStack):
    """`reply` is what the model says: a text, or a function of the prompt."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.path, self.notices, self.reply = folder, folder / "m.db", [], r"\boxed{7}"
        self.script = Script(lambda prompt: self.reply(prompt) if callable(self.reply) else self.reply)
        self.server = self.enter_context(FakeServer(self.script))
        self.options = [*self.server.options, "--memory", self.path]

    @contextmanager
    def solver(self, **settings):
        own = {"model": self.server.model, "base_url": self.server.url, "memory": self.path, "curate": False}
        with Solver.of(Settings.of(own | settings), self.notices.append) as solver:
            yield solver

    def learn(self, rows, **settings):
        with self.solver(**settings) as solver:
            return solver.learn(rows)

    def solve(self, question, history=(), **settings):
        """Leaves in `shown` all that the model was sent for it."""
        self.script.prompts["solve"].clear()
        with self.solver(**settings) as solver:
            result = solver.solve(question, history=history)
        self.shown = "\n".join(self.script.prompts["solve"])
        return result

    def feedback(self, result, **verdict):
        with self.solver(repair=False) as solver:
            return solver.feedback(result, **verdict)

    def memory(self, method, *arguments, cheatsheet=None, memory=None, **options):
        with self.solver(cheatsheet=cheatsheet, memory=memory or self.path) as solver:
            return getattr(solver.memory, method)(*arguments, **options)

    def write(self, name, rows):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.folder / name

    def notice(self, words):
        [found] = {notice for notice in self.notices if words in notice}
        return found

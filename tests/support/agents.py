"""Driving the real graph from a test."""

from contextlib import contextmanager

from support.fake_server import FakeServer, Reply

from lampwright import Solver
from lampwright.agent.settings import Settings


class Driver:
    """A solver that remembers its events."""

    def __init__(self, **settings):
        self.notices, self.events = [], []
        self.solver = Solver.of(Settings.of(settings), self.notices.append)
        self.agent = self.solver.agent
        self.agent.check()
        self.solved = 0

    def solve(self, question, target=None, task=None):
        self.events.clear()
        item = self.agent.asked.item(self.solved, question, target, task)
        [self.last] = self.agent.solve([item], self.solved, listener=lambda _, e: self.events.append(e))
        self.solved += 1
        self.attempt = self.last.attempt
        return self.last.result

    def teach(self, **verdict):
        done = self.solver.feedback(self.last.result.uid, **verdict)
        return list(map(self.agent.memory.get, done.learned)), done.withdrawn

    def scope_of(self, question, task=None):
        """Where what is learned from this question goes."""
        item = self.agent.asked.item(0, question, None, task)
        return self.agent.context({0: item}).sheets[0].register()

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def entries(self):
        return list(self.agent.memory.entries())


class Script:
    """A served model that tells three kinds of prompt apart. A reply is a text, or a function of a prompt."""

    def __init__(self, solve, curate="Nothing to add.", verdict="True"):
        self.replies = {"solve": solve, "curate": curate, "verdict": verdict}
        self.prompts = {role: [] for role in self.replies}

    def __call__(self, body):
        last = body["messages"][-1]["content"]
        role = (
            "verdict"
            if last.endswith("True or False.")
            else "curate"
            if "keep a cheatsheet" in last
            else "solve"
        )
        prompt = "\n".join(message["content"] for message in body["messages"])
        self.prompts[role].append(prompt)
        reply = self.replies[role]
        if isinstance(reply, list):
            return reply[min(len(self.prompts[role]), len(reply)) - 1]
        return reply(prompt) if callable(reply) else reply


BELIEVING = {"calibration": {"steps_likelihood": 1}}
"""Under these settings, a reply in steps stands at once if the model is `sure` of it."""


def sure(text, probability=0.9999):
    return Reply(text, probability=probability)


def boxed(*answers):
    return [f"\\boxed{{{answer}}}" for answer in answers]


@contextmanager
def served(script, **settings):
    with FakeServer(script) as server:
        driver = Driver(**{"model": server.model, "base_url": server.url, "concurrency": 1} | settings)
        try:
            yield driver
        finally:
            driver.agent.close()

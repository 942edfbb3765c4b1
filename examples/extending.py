"""A kind of problem, a solver and a memory mode of your own, with no edit to the package."""

from itertools import islice

from lampwright.agent.solvers import SOLVERS, SolverSpec
from lampwright.agent.solvers.search import Plan, Search
from lampwright.memory.modes import MODES, Mode
from lampwright.tasks.kinds import KINDS, TaskKind
from lampwright.tasks.problem import Verdict


class Reversal(TaskKind):
    name = "reversal"
    instructions = "Write the word backwards, and nothing else."

    def detect(self, question):
        return question.startswith("Reverse: ")

    def extract(self, problem, reply, *, finished=True):
        return reply.strip() if finished else None

    def present(self, answer):
        return answer

    def check(self, problem, answer):
        is_right = answer == problem.question.removeprefix("Reverse: ")[::-1]
        return Verdict(answer, is_right, "It is the word backwards." if is_right else "It is another word.")


class AllAtOnce(Search):
    """If the greedy reply fails, spends the rest of the budget on samples in one round."""

    def adapt(self, budget):
        return Plan([self.sample() for _ in range(budget)])


class Latest(Mode):
    """Shows the model the last problem and its reply."""

    def recall(self, memory, problem, limits):
        return limits.of_episodes(islice(memory.episodes(newest_first=True), 1))


KINDS["reversal"] = Reversal()
SOLVERS["all-at-once"] = SolverSpec(AllAtOnce, needs="text")
MODES["latest"] = Latest()

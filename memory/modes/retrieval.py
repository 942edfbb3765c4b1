"""Dynamic Cheatsheet's retrieval: the nearest earlier problems, with their replies."""

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.modes.base import Mode
from lampwright.memory.recall import Recall, RecallLimits, nearest_episodes
from lampwright.tasks.problem import Problem


class Retrieval(Mode):
    def recall(self, cheatsheet: Cheatsheet, problem: Problem, limits: RecallLimits) -> Recall:
        return limits.of_episodes(nearest_episodes(cheatsheet, problem.own_text))

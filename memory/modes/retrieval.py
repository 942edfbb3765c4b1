"""Dynamic Cheatsheet's retrieval: the nearest earlier problems, with their replies."""

from lampwright.memory.modes.base import Mode
from lampwright.memory.recall import Recall, RecallLimits, nearest_episodes
from lampwright.memory.store import Memory
from lampwright.tasks.problem import Problem


class Retrieval(Mode):
    def recall(self, memory: Memory, problem: Problem, limits: RecallLimits) -> Recall:
        return limits.of_episodes(nearest_episodes(memory, problem.own_text))

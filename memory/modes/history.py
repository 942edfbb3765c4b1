"""Dynamic Cheatsheet's full history: as many earlier problems as fit, with their replies."""

from lampwright.memory.modes.base import Mode
from lampwright.memory.recall import Recall, RecallLimits
from lampwright.memory.store import Memory
from lampwright.tasks.problem import Problem


class History(Mode):
    def recall(self, memory: Memory, problem: Problem, limits: RecallLimits) -> Recall:
        return limits.of_episodes(memory.episodes(newest_first=True))

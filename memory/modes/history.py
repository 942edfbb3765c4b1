"""Dynamic Cheatsheet's full history: as many earlier problems as fit, with their replies."""

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.modes.base import Mode
from lampwright.memory.recall import Recall, RecallLimits
from lampwright.tasks.problem import Problem


class History(Mode):
    def recall(self, cheatsheet: Cheatsheet, problem: Problem, limits: RecallLimits) -> Recall:
        return limits.of_episodes(cheatsheet.episodes(newest_first=True))

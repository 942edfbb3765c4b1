"""Dynamic Cheatsheet's cumulative mode: show the whole sheet, and revise it after every problem."""

from dataclasses import replace

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.curator import Briefing, FitsCurator, debriefing
from lampwright.memory.modes.base import Mode
from lampwright.memory.outcome import Outcome
from lampwright.memory.recall import Recall, RecallLimits, whole_sheet
from lampwright.tasks.problem import Problem


class Cumulative(Mode):
    def recall(self, cheatsheet: Cheatsheet, problem: Problem, limits: RecallLimits) -> Recall:
        return Recall(whole_sheet(cheatsheet, problem.own_text, lambda some: limits.fits(Recall(some))))

    def brief_after(self, cheatsheet: Cheatsheet, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
        bare, question = debriefing(outcome), outcome.problem.own_text
        sheet = whole_sheet(cheatsheet, question, lambda some: fits(replace(bare, sheet=some)))
        return replace(bare, sheet=sheet)

"""Dynamic Cheatsheet's retrieval and synthesis: revise the sheet with the next problem in view."""

from collections.abc import Sequence

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.curator import Briefing, FitsCurator
from lampwright.memory.modes.base import Mode
from lampwright.memory.recall import Recall, RecallLimits, most_that_fit, nearest_episodes, whole_sheet
from lampwright.memory.records import Entry, Episode, Evidence
from lampwright.tasks.problem import Problem


class Synthesis(Mode):
    def recall(self, cheatsheet: Cheatsheet, problem: Problem, limits: RecallLimits) -> Recall:
        return Recall(whole_sheet(cheatsheet, problem.own_text, lambda some: limits.fits(Recall(some))))

    def brief_before(self, cheatsheet: Cheatsheet, problem: Problem, fits: FitsCurator) -> Briefing | None:
        question = problem.own_text
        episodes = most_that_fit(
            nearest_episodes(cheatsheet, question), lambda some: fits(_brief(question, some))
        )
        if not episodes:
            return None
        sheet = whole_sheet(cheatsheet, question, lambda some: fits(_brief(question, episodes, some)))
        return _brief(question, episodes, sheet)


def _brief(question: str, episodes: Sequence[Episode], sheet: Sequence[Entry] = ()) -> Briefing:
    past = [
        f"An earlier problem:\n{e.question}\n\nIts unchecked solution:\n{e.reply.strip()}" for e in episodes
    ]
    material = "\n\n".join([*past, f"The next problem, which you need not solve:\n{question}"])
    evidence = Evidence.KEY if any(e.evidence is Evidence.KEY for e in episodes) else Evidence.NONE
    return Briefing(material, question, evidence, sheet)

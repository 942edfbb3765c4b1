"""What the curator is asked in each mode, and what it may do in return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lampwright.memory.edits import Edit, read_edits
from lampwright.memory.outcome import Outcome
from lampwright.memory.recall import Mode, most_that_fit, nearest_episodes, whole_sheet
from lampwright.memory.records import Draft, Entry, Episode, Evidence, Kind
from lampwright.memory.store import Memory

_ROLE = "You keep a cheatsheet of short, general lessons that help to solve future problems."
_ADDING = {
    Kind.STRATEGY: (
        '"STRATEGY:" and then one sentence on the general method, without this problem\'s names or numbers'
    ),
    Kind.PITFALL: '"PITFALL:" and then one sentence on a kind of mistake and how to avoid it',
}
_EDITING = (
    '"REVISE n:" and then better text for entry n',
    '"MERGE n, m:" and then one text that replaces entries n and m',
    '"RETIRE n" if entry n is wrong or useless',
)
_BOTH = (Kind.STRATEGY, Kind.PITFALL)
_FORMS = (_ROLE, *_ADDING.values(), *_EDITING)

FitsCurator = Callable[[str], bool]


@dataclass(frozen=True)
class Briefing:
    material: str
    kinds: Sequence[Kind]
    """That may be added."""
    template: Draft
    sheet: Sequence[Entry] = ()
    may_edit: bool = True

    @property
    def editable(self) -> list[Entry]:
        """Notes are the user's, and examples and skills are records of what happened."""
        return [entry for entry in self.sheet if self.may_edit and entry.kind in _BOTH]

    @property
    def prompt(self) -> str:
        sheet = "\n".join(f"{entry.id}. ({entry.kind}) {entry.text}" for entry in self.sheet)
        forms = [*(_ADDING[kind] for kind in self.kinds), *(_EDITING if self.editable else ())]
        if len(forms) == 1:
            order = f"Reply with one line: {forms[0]}."
        else:
            order = "Reply with one line for each change to the cheatsheet, at most three. A line is:\n"
            order += "\n".join(f"- {form}" for form in forms)
        return "\n\n".join(filter(None, [_ROLE, sheet and f"The cheatsheet:\n{sheet}", self.material, order]))

    def edits(self, reply: str) -> list[Edit]:
        shown = [*_FORMS, self.template.cue, *(entry.text for entry in self.sheet)]
        return read_edits(reply, self.template, self.editable, self.kinds, shown)


def brief_after(memory: Memory, mode: Mode, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
    """None if the mode has no curator after solving, or this outcome cannot be learned from."""
    if not outcome.reply.strip() or mode not in (Mode.ADAPTIVE, Mode.CUMULATIVE):
        return None
    question = outcome.problem.question
    verdict = {True: "Its answer is right.", False: "Its answer is wrong.", None: "Its answer is unchecked."}
    material = f"A problem:\n{question}\n\nAn attempt:\n{outcome.reply.strip()}\n\n{verdict[outcome.success]}"
    template = Draft(kind=Kind.STRATEGY, text="", cue=question, evidence=outcome.evidence)
    kinds = {True: (Kind.STRATEGY,), False: (Kind.PITFALL,), None: _BOTH}[outcome.success]
    if mode is Mode.CUMULATIVE:
        sheet = whole_sheet(
            memory, question, lambda some: fits(Briefing(material, _BOTH, template, some).prompt)
        )
        return Briefing(material, _BOTH, template, sheet)
    if outcome.success is None or outcome.source is not None:
        return None
    # Rewriting what is already there takes more than the model's own opinion of its answer.
    may_edit = outcome.evidence is not Evidence.SELF
    lessons = [entry for entry in outcome.recalled if may_edit and entry.kind is not Kind.EXAMPLE]
    sheet = most_that_fit(lessons, lambda some: fits(Briefing(material, kinds, template, some).prompt))
    return Briefing(material, kinds, template, sheet, may_edit)


def brief_before(memory: Memory, question: str, fits: FitsCurator) -> Briefing | None:
    """For `synthesis`: revise the sheet from the nearest episodes, with the next problem in view."""

    def briefing(episodes: Sequence[Episode], sheet: Sequence[Entry] = ()) -> Briefing:
        past = [
            f"An earlier problem:\n{e.question}\n\nIts unchecked solution:\n{e.reply.strip()}"
            for e in episodes
        ]
        material = "\n\n".join([*past, f"The next problem, which you need not solve:\n{question}"])
        evidence = Evidence.KEY if any(e.evidence is Evidence.KEY for e in episodes) else Evidence.NONE
        return Briefing(
            material, _BOTH, Draft(kind=Kind.STRATEGY, text="", cue=question, evidence=evidence), sheet
        )

    episodes = most_that_fit(nearest_episodes(memory, question), lambda some: fits(briefing(some).prompt))
    if not episodes:
        return None
    return briefing(
        episodes, whole_sheet(memory, question, lambda some: fits(briefing(episodes, some).prompt))
    )

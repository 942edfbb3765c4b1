"""The default mode: recall only what is relevant, reuse examples and skills, and learn only on evidence."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from lampwright.memory.curator import Briefing, FitsCurator, debriefing
from lampwright.memory.edits import Edit
from lampwright.memory.learning import RunProgram, example, examples_of, is_about, skill_of, stored_for
from lampwright.memory.modes.base import Mode
from lampwright.memory.outcome import Outcome
from lampwright.memory.recall import LESSONS, Recall, RecallLimits, most_that_fit
from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.scope import SCOPE, has_scope_of
from lampwright.memory.skills import shape
from lampwright.memory.store import Memory
from lampwright.memory.vote import vote
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem

_MOST_LESSONS = 5
_MOST_EXAMPLES = 2
_MOST_LABELLED = 6
_MOST_SKILLS = 4
_EXAMPLES_COMPARED = 32
_WORDS_COMPARED = 200
_OTHER_SCOPE = "Similar examples are not recalled, since they had other instructions or another preamble."
_TOO_LONG = "Some entries are too long to be recalled. The setting recall_tokens makes more room for them."


class Adaptive(Mode):
    # Invited, a small model writes a program for everything, and does worse.
    invites_small_models = False
    needs_instructions = False
    keeps_examples = True
    vote = staticmethod(vote)

    def recall(self, memory: Memory, problem: Problem, limits: RecallLimits) -> Recall:
        """Lessons and examples are ranked apart, so that a crowd of examples cannot push out a note."""
        near = memory.search(problem.own_text, 4 * _MOST_LESSONS, LESSONS)
        lessons = [m.item for m in near if m.score >= limits.lesson_floor and _is_of_use(m.item, problem)]
        if kind_of(problem).closed_set(problem):
            alike, most = _examples_near(memory, problem, limits.lesson_floor), _MOST_LABELLED
        else:
            alike, most = _examples_alike(memory, problem, limits.example_floor), _MOST_EXAMPLES
        examples = [entry for entry in alike if SCOPE not in entry.data or has_scope_of(entry, problem)]
        ranked = lessons[:_MOST_LESSONS] + examples[:most]
        notes = [_OTHER_SCOPE] if alike and not examples else []
        sheet = most_that_fit(ranked, lambda some: limits.is_brief(Recall(some)))
        if any(entry not in sheet and not limits.is_brief(Recall([entry])) for entry in ranked):
            notes.append(_TOO_LONG)
        return Recall(sheet, notes=notes)

    def reuse(self, memory: Memory, problem: Problem) -> Sequence[Entry]:
        examples = examples_of(memory, problem)
        if problem.preamble:  # It may have been solved on its own, and so stored whole.
            examples += stored_for(memory, Kind.EXAMPLE, problem.question, replace(problem, preamble=""))
        examples.sort(key=lambda entry: (entry.evidence.strength, entry.id))
        of_shape = stored_for(memory, Kind.SKILL, shape(problem.own_text), problem)
        skills = [skill for skill in of_shape if not _is_harmful(skill)]
        skills.sort(key=lambda skill: skill.harmed - skill.helped)
        return examples[-1:] + skills[:_MOST_SKILLS]

    def learn(self, outcome: Outcome, run: RunProgram, checker: Checker | None) -> list[Edit]:
        source = outcome.source
        if source is not None and source.kind is Kind.EXAMPLE and not is_about(source, outcome.problem):
            if not outcome.evidence.is_exact:  # The memory must not learn from its own vote.
                return []
            source = None
        if source is not None and source.kind is Kind.EXAMPLE and outcome.success is False:
            return [Edit(None, (source.id,))]
        is_users_own = source is not None and (source.kind, source.evidence) == (Kind.EXAMPLE, Evidence.USER)
        is_news = source is None or (outcome.evidence is Evidence.USER and not is_users_own)
        if not (outcome.success and outcome.answer is not None and is_news):
            return []
        worked = example(outcome.problem, outcome.reply, outcome.evidence, as_program=outcome.is_program)
        return [Edit(draft) for draft in (worked, skill_of(outcome, run, checker)) if draft]

    def brief_after(self, memory: Memory, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
        if outcome.success is None or outcome.source is not None:
            return None
        # Rewriting what is already there takes more than the model's own opinion of its answer.
        may_edit = outcome.evidence is not Evidence.SELF
        kind = Kind.STRATEGY if outcome.success else Kind.PITFALL
        bare = replace(debriefing(outcome), kinds=(kind,))
        lessons = [entry for entry in outcome.recalled if may_edit and entry.kind is not Kind.EXAMPLE]
        return replace(bare, sheet=most_that_fit(lessons, lambda some: fits(replace(bare, sheet=some))))


def _examples_near(memory: Memory, problem: Problem, floor: float) -> list[Entry]:
    """For a label, meaning is what counts, and an example is too short to crowd anything out."""
    near = memory.search(problem.own_text, _EXAMPLES_COMPARED, (Kind.EXAMPLE,))
    return [match.item for match in near if match.score >= floor and _is_of_use(match.item, problem)]


def _examples_alike(memory: Memory, problem: Problem, floor: float) -> list[Entry]:
    """Nearest in wording first: embeddings follow the nouns, and a model copies the method it is shown."""
    words, alike = _words(problem.own_text), []
    for match in memory.search(problem.own_text, _EXAMPLES_COMPARED, (Kind.EXAMPLE,)):
        wording = SequenceMatcher(None, words, _words(match.item.cue), autojunk=False).ratio()
        if max(match.score, wording) >= floor and _is_of_use(match.item, problem):
            alike.append((wording, match.item))
    return [entry for _, entry in sorted(alike, key=lambda pair: -pair[0])]


def _words(question: str) -> list[str]:
    return re.findall(r"\w+|\S", shape(question).lower())[:_WORDS_COMPARED]


def _is_of_use(entry: Entry, problem: Problem) -> bool:
    # A bare answer that the user gave would teach the model to skip its working.
    is_model = entry.data.get("worked", True) and entry.data.get("task", problem.task) == problem.task
    return is_model and not _is_harmful(entry)


def _is_harmful(entry: Entry) -> bool:
    """The user's own notes are theirs to remove."""
    return entry.kind is not Kind.NOTE and entry.harmed >= 3 + 2 * entry.helped

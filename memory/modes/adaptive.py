"""The default mode: recall only what is relevant, reuse examples and skills, and learn only on evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.curator import Briefing, FitsCurator, debriefing
from lampwright.memory.edits import Edit
from lampwright.memory.examples import bare_answer, example, is_about
from lampwright.memory.modes.base import Mode
from lampwright.memory.outcome import Outcome
from lampwright.memory.probation import MOST_TRIALS, failed_trials, is_platitude
from lampwright.memory.recall import LESSONS, Recall, RecallLimits, most_that_fit
from lampwright.memory.records import Entry, Evidence, Kind, Match
from lampwright.memory.retrieval import nearest, nearest_examples, similar_examples
from lampwright.memory.reuse.analogy import Analogy
from lampwright.memory.reuse.exact import StoredAnswer
from lampwright.memory.reuse.skills import Skills, skill_of
from lampwright.memory.reuse.source import RunProgram
from lampwright.memory.reuse.vote import Vote
from lampwright.memory.templates import method_of, program_of
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem
from lampwright.tasks.talk import declines, is_small_talk

_MOST_LESSONS = 5
_MOST_WORKED = 2
_MOST_BARE = 6
_TOO_LONG = "Some entries are too long to be recalled. The setting recall_tokens makes more room for them."


class Adaptive(Mode):
    sources = (StoredAnswer(), Skills(), Analogy(), Vote())
    # Invited, a small model writes a program for everything, and does worse.
    invites_small_models = False
    needs_instructions = False
    keeps_examples = cross_checks = has_probation = True

    def recall(self, cheatsheet: Cheatsheet, problem: Problem, limits: RecallLimits) -> Recall:
        """Lessons and examples are ranked apart, so that a crowd of examples cannot push out a note."""
        near = [e for e in nearest(cheatsheet, problem, LESSONS, limits.lesson_floor) if not is_platitude(e)]
        proven = (e for e in near if failed_trials(e) is None)
        lessons = list({lesson.text: lesson for lesson in proven}.values())
        waiting = (e for e in near if failed_trials(e) in range(MOST_TRIALS))
        bare = _bare_examples(cheatsheet, problem)
        similar = [match.item for match in bare] or _one_of_each_method(
            similar_examples(cheatsheet, problem, limits.example_floor)[:_MOST_WORKED]
        )
        ranked = lessons[:_MOST_LESSONS] + similar
        unconfirmed = frozenset(entry.id for entry in similar if not cheatsheet.is_confirmed(entry))
        recalled = partial(Recall, unconfirmed=unconfirmed)
        sheet = most_that_fit(ranked, lambda some: limits.is_brief(recalled(some)))
        is_cut = any(entry not in sheet and not limits.is_brief(recalled([entry])) for entry in ranked)
        shown = recalled(sheet, notices=[_TOO_LONG] * is_cut, on_trial=next(waiting, None))
        return replace(
            shown, similarity=max((m.score for m in bare if m.item in shown.verified), default=0.0)
        )

    def learn(self, outcome: Outcome, run: RunProgram, checker: Checker | None) -> list[Edit]:
        problem, source, evidence = outcome.problem, outcome.source, outcome.evidence
        if not outcome.success or outcome.answer is None:
            return []
        if source and source.kind is Kind.EXAMPLE and is_about(source, problem):
            return _confirmation(source, evidence)
        if source and source.kind is Kind.SKILL and evidence is not Evidence.USER:
            return []  # The skill already answers this problem.
        is_talk = kind_of(problem).needs_working and is_small_talk(problem.own_text)
        # Without an exact verdict, the memory would learn from its own vote, a greeting or a refusal.
        if not evidence.is_exact and (source or is_talk or declines(outcome.answer)):
            return []
        worked = example(problem, outcome.reply, evidence, as_program=outcome.is_program)
        return [Edit(draft) for draft in (worked, skill_of(outcome, run, checker)) if draft]

    def brief_after(self, cheatsheet: Cheatsheet, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
        """Only a failure can show that a lesson helps. If a program fixed it, that program is the lesson."""
        if not outcome.first_failed or outcome.on_trial or (outcome.success and outcome.is_program):
            return None
        kind = Kind.STRATEGY if outcome.success else Kind.PITFALL
        return replace(debriefing(outcome), kinds=(kind,), is_on_probation=True)


def _bare_examples(cheatsheet: Cheatsheet, problem: Problem) -> list[Match[Entry]]:
    """Empty unless the nearest example is a bare answer. Those are short, so more of them are shown."""
    if kind_of(problem).needs_working:
        return []
    near = nearest_examples(cheatsheet, problem, _MOST_BARE)
    bare = [match for match in near if bare_answer(match.item, problem)]
    return bare if bare[:1] == near[:1] else []


def _confirmation(stored: Entry, evidence: Evidence) -> list[Edit]:
    """Raises a stored answer's evidence when it gets its first exact verdict, or the user's."""
    is_news = evidence is Evidence.USER or not stored.evidence.is_exact
    is_stronger = is_news and evidence.is_exact and evidence is not stored.evidence
    return [Edit(replace(stored, evidence=evidence), (stored.id,))] if is_stronger else []


def _one_of_each_method(examples: Sequence[Entry]) -> list[Entry]:
    """A second program that differs only in its numbers would cost its tokens and teach nothing."""
    first: dict[object, Entry] = {}
    for entry in examples:
        first.setdefault((method_of(program_of(entry)) or entry.id, entry.evidence.is_exact), entry)
    return list(first.values())

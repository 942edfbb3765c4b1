"""Finds out what an entry does, by solving a problem once more with it or without it.

Both replies are greedy and have an exact verdict, so a difference between them is the entry's doing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lampwright.agent.context import Context, SearchSetup
from lampwright.agent.events import Replayed
from lampwright.agent.learning.retry import fresh_attempt, search_again
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.state import Attempt, Lesson, State, lessons_in, with_lessons
from lampwright.memory.edits import Edit
from lampwright.memory.learning import MemoryUpdate
from lampwright.memory.outcome import Outcome
from lampwright.memory.probation import failed_trials, on_probation, proven
from lampwright.memory.records import Draft, Entry, Kind
from lampwright.memory.templates import values_in
from lampwright.rewards.grader import Purpose

# Most first replies are right, and replaying them all would double a run's cost.
_ONE_SUCCESS_IN = 8


@dataclass(frozen=True)
class Experiment:
    """A node that replays each problem with one entry more or fewer."""

    subject: Callable[[Lesson], Draft | None]
    """The entry to add to the prompt, or to leave out if it was there. None if there is none."""
    conclusion: Callable[[MemoryUpdate, Outcome, Draft, bool], MemoryUpdate]
    """Amends what is learned, given whether the replay was right."""

    def __call__(self, state: State, context: Context) -> State:
        # The solver decides the first prompt's format, so one that is cross-checked stands in for another.
        solver = "best-of-n" if SOLVERS[context.search_settings.solver].allows_cross_check else "direct"
        overrides = {**context.setup.overrides, "solver": solver, "budget": 1}
        context = replace(context, setup=SearchSetup(Purpose.LEARN, overrides))
        subjects, concluded = self.subjects(state), []
        attempts = [_toggling(state["lessons"][at], subject, context) for at, subject in subjects.items()]
        for lesson, replayed in search_again(attempts, state["lessons"], context):
            if lesson.update and replayed and replayed.verdict:
                subject, is_right = subjects[lesson.position], bool(replayed.verdict.correct)
                update = self.conclusion(lesson.update, lesson.outcome, subject, is_right)
                event = Replayed(subject.text, subject not in lesson.prompt.recall.sheet, is_right)
                lesson = context.log(replace(lesson, update=update), event)
            concluded.append(lesson)
        return with_lessons(concluded)

    def subjects(self, state: State) -> dict[int, Draft]:
        judged = [lesson for lesson in lessons_in(state) if lesson.outcome.first_failed is not None]
        return {lesson.position: subject for lesson in judged if (subject := self.subject(lesson))}


def is_worthwhile(state: State, context: Context) -> bool:
    settings = context.memory_settings
    if not (settings.replay and settings.mode.has_probation):
        return False
    return any(each.subjects(state) for each in EXPERIMENTS.values()) and context.card.follows_instructions


def _toggling(lesson: Lesson, subject: Draft, context: Context) -> Attempt:
    recalled = lesson.prompt.recall
    others = [entry for entry in recalled.sheet if entry != subject]
    sheet = others if subject in recalled.sheet else [subject, *others]
    return fresh_attempt(lesson, context, replace(recalled, sheet=sheet))


def _unproven_lesson(lesson: Lesson) -> Draft | None:
    """A neighbour's lesson that is waiting for a trial, or else the one that this failure has just taught."""
    outcome = lesson.outcome
    if not (outcome.first_failed and lesson.update):
        return None
    new = (edit.draft for edit in lesson.update.edits if edit.draft and failed_trials(edit.draft) == 0)
    return outcome.on_trial or next((draft for draft in new if not _gives_away(draft, outcome)), None)


def _gives_away(draft: Draft, outcome: Outcome) -> bool:
    """A lesson that states the answer fixes its own problem, and that shows nothing."""
    if not (outcome.success and outcome.answer):
        return False
    numbers = set(values_in(outcome.answer))
    return numbers <= set(values_in(draft.text)) if numbers else outcome.answer in draft.text


def _after_trial(update: MemoryUpdate, _: Outcome, subject: Draft, is_right: bool) -> MemoryUpdate:
    judged = proven(subject) if is_right else on_probation(subject, (failed_trials(subject) or 0) + 1)
    edit = Edit(judged, (subject.id,) if isinstance(subject, Entry) else (), helped=is_right)
    return replace(update, edits=(*(each for each in update.edits if each.draft != subject), edit))


def _least_tested_entry(lesson: Lesson) -> Draft | None:
    """Of the recalled entries that nothing vouches for, the one with the fewest recorded outcomes."""
    outcome = lesson.outcome
    if not (outcome.first_failed or lesson.position % _ONE_SUCCESS_IN == 0):
        return None
    unvouched = [
        entry
        for entry in lesson.prompt.recall.entries
        if entry not in outcome.used
        and entry.kind is not Kind.NOTE
        and not (entry.kind is Kind.EXAMPLE and entry.evidence.is_exact)
    ]
    return min(unvouched, key=lambda entry: entry.helped + entry.harmed, default=None)


def _after_leaving_out(
    update: MemoryUpdate, outcome: Outcome, subject: Draft, is_right: bool
) -> MemoryUpdate:
    if isinstance(subject, Entry) and is_right == outcome.first_failed:
        return replace(update, credits=(*update.credits, (subject.id, not is_right)))
    return update


EXPERIMENTS = {
    "replay_with_lesson": Experiment(_unproven_lesson, _after_trial),
    "replay_without_entry": Experiment(_least_tested_entry, _after_leaving_out),
}

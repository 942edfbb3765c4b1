"""Finding out what an entry does, by solving a problem once more with it or without it.

Both replies are greedy and have an exact verdict, so a difference between them is the entry's doing.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

from lampwright.agent.context import Context
from lampwright.agent.events import Replayed
from lampwright.agent.nodes.repair import under
from lampwright.agent.routes import prompt_for
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.state import Attempt, State, updated
from lampwright.memory.edits import Edit
from lampwright.memory.learning import Lesson
from lampwright.memory.probation import failed_trials, on_probation, proven
from lampwright.memory.records import Draft, Entry, Kind
from lampwright.memory.reuse.templates import values_in

# Most first replies are right, and replaying them all would double a run's cost.
_ONE_SUCCESS_IN = 8


@dataclass(frozen=True)
class Experiment:
    subject: Callable[[Attempt, Lesson], Draft | None]
    """The entry to add to the prompt, or to leave out if it was there. None if there is no such."""
    conclusion: Callable[[Lesson, Draft, bool], None]
    """Amends what is learned, given whether the replay was right."""

    def start(self, state: State, context: Context) -> State:
        replays = []
        for position, lesson in state["lessons"].items():
            attempt = state["attempts"][position]
            if lesson.outcome.first_failed is not None and (subject := self.subject(attempt, lesson)):
                replays.append(_toggling(attempt, subject, context))
        return updated(replays)

    def conclude(self, searched: State, state: State, context: Context) -> State:
        attempts, lessons = [], dict(state["lessons"])
        for position, replay in searched["attempts"].items():
            attempt = state["attempts"][position].charging(replay.cost)
            subject = self.subject(attempt, lessons[position])
            verdict = replay.chosen and replay.chosen.verdict
            if subject and verdict:
                lessons[position] = copy(lessons[position])
                self.conclusion(lessons[position], subject, bool(verdict.correct))
                was_shown = subject in attempt.prompt.recall.sheet
                attempt = attempt.logging(Replayed(subject.text, not was_shown, bool(verdict.correct)))
            attempts.append(attempt)
        return updated(attempts) | {"lessons": lessons}


def is_worthwhile(state: State, context: Context) -> bool:
    if not (context.settings.memory.mode.has_probation and context.card.follows_instructions):
        return False
    return any(
        experiment.subject(state["attempts"][position], lesson)
        for position, lesson in state["lessons"].items()
        if lesson.outcome.first_failed is not None
        for experiment in EXPERIMENTS
    )


def replaying(context: Context) -> Context:
    """One greedy reply, judged by what judged the first. The key is used only where it may teach."""
    examiners = {at: examiner.as_judge() for at, examiner in context.examiners.items()}
    has_two_routes = SOLVERS[context.settings.search.solver].takes_other_route  # That decides the prompt.
    return under(context, examiners, solver="best-of-n" if has_two_routes else "direct", budget=1)


def _toggling(attempt: Attempt, subject: Draft, context: Context) -> Attempt:
    recalled = attempt.prompt.recall
    others = [entry for entry in recalled.sheet if entry != subject]
    recalled = replace(recalled, sheet=others if subject in recalled.sheet else [subject, *others])
    prompt = prompt_for(attempt, recalled, context)
    return Attempt(attempt.problem, attempt.position, attempt.context, needs_recall=False, prompt=prompt)


def _candidate_lesson(attempt: Attempt, lesson: Lesson) -> Draft | None:
    """A neighbour's lesson that is waiting for a trial, or else the one that this failure has just taught."""
    if not lesson.outcome.first_failed:
        return None
    new = (edit.draft for edit in lesson.edits if edit.draft and failed_trials(edit.draft) == 0)
    return lesson.outcome.on_trial or next((d for d in new if not _gives_away(d, lesson)), None)


def _gives_away(draft: Draft, lesson: Lesson) -> bool:
    """A lesson that states the answer mends its own problem, and that shows nothing."""
    outcome = lesson.outcome
    if not (outcome.success and outcome.answer):
        return False
    numbers = set(values_in(outcome.answer))
    return numbers <= set(values_in(draft.text)) if numbers else outcome.answer in draft.text


def _after_trial(lesson: Lesson, subject: Draft, mended: bool) -> None:
    judged = proven(subject) if mended else on_probation(subject, (failed_trials(subject) or 0) + 1)
    edit = Edit(judged, (subject.id,) if isinstance(subject, Entry) else (), helped=mended)
    lesson.edits = [*(each for each in lesson.edits if each.draft != subject), edit]


def _suspect(attempt: Attempt, lesson: Lesson) -> Draft | None:
    """Of the recalled entries that nothing vouches for, the one that least is known about."""
    outcome = lesson.outcome
    if not (outcome.first_failed or attempt.position % _ONE_SUCCESS_IN == 0):
        return None
    unvouched = [
        entry
        for entry in attempt.prompt.recall.entries
        if entry not in outcome.used
        and entry.kind is not Kind.NOTE
        and not (entry.kind is Kind.EXAMPLE and entry.evidence.is_exact)
    ]
    return min(unvouched, key=lambda entry: entry.helped + entry.harmed, default=None)


def _after_leaving_out(lesson: Lesson, subject: Draft, is_right: bool) -> None:
    if isinstance(subject, Entry) and is_right == lesson.outcome.first_failed:
        lesson.credits = [*lesson.credits, (subject.id, not is_right)]


EXPERIMENTS = (Experiment(_candidate_lesson, _after_trial), Experiment(_suspect, _after_leaving_out))

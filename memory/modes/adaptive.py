"""The default mode: recall only what is relevant, reuse examples and skills, and learn only on evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lampwright.memory.curator import Briefing, FitsCurator, debriefing
from lampwright.memory.edits import Edit
from lampwright.memory.learning import RunProgram, example, examples_of, is_about, skill_of, stored_for
from lampwright.memory.modes.base import Mode
from lampwright.memory.outcome import Outcome
from lampwright.memory.probation import MOST_TRIALS, failed_trials, is_harmful, is_platitude
from lampwright.memory.recall import LESSONS, Recall, RecallLimits, most_that_fit
from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.reuse.templates import analogues, method_of, program_of, shape
from lampwright.memory.reuse.vote import vote
from lampwright.memory.scope import SCOPE, has_scope_of
from lampwright.memory.similarity import of_same_kind
from lampwright.memory.store import Memory
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem
from lampwright.tasks.talk import declines, is_small_talk

_MOST_LESSONS = 5
_MOST_EXAMPLES = 2
_MOST_LABELLED = 6
_MOST_SKILLS = 4
_COMPARED = 32
_OTHER_SCOPE = "Similar examples are not recalled, since they had other instructions or another preamble."
_TOO_LONG = "Some entries are too long to be recalled. The setting recall_tokens makes more room for them."


class Adaptive(Mode):
    # Invited, a small model writes a program for everything, and does worse.
    invites_small_models = False
    needs_instructions = False
    keeps_examples = takes_two_routes = has_probation = True
    vote = staticmethod(vote)

    def without_replay(self) -> Mode:
        return _WithoutProbation()

    def recall(self, memory: Memory, problem: Problem, limits: RecallLimits) -> Recall:
        """Lessons and examples are ranked apart, so that a crowd of examples cannot push out a note."""
        near = [e for e in _near(memory, problem, LESSONS, limits.lesson_floor) if self._may_recall(e)]
        proven = (e for e in near if failed_trials(e) is None and _is_in_scope(e, problem))
        lessons = list({lesson.text: lesson for lesson in proven}.values())
        waiting = (e for e in near if failed_trials(e) in range(MOST_TRIALS) and has_scope_of(e, problem))
        if kind_of(problem).closed_set(problem):  # Meaning is what counts here, and an example is short.
            alike, most = _near(memory, problem, (Kind.EXAMPLE,), limits.lesson_floor), _MOST_LABELLED
        else:
            alike, most = _examples_alike(memory, problem, limits.example_floor), _MOST_EXAMPLES
        examples = [entry for entry in alike if _is_in_scope(entry, problem)]
        ranked = lessons[:_MOST_LESSONS] + _one_of_each_method(examples[:most])
        notes = [_OTHER_SCOPE] if alike and not (examples or problem.history) else []
        sheet = most_that_fit(ranked, lambda some: limits.is_brief(Recall(some)))
        if any(entry not in sheet and not limits.is_brief(Recall([entry])) for entry in ranked):
            notes.append(_TOO_LONG)
        return Recall(sheet, notes=notes, on_trial=next(waiting, None))

    def _may_recall(self, lesson: Entry) -> bool:
        return not is_platitude(lesson)

    def reuse(self, memory: Memory, problem: Problem) -> Sequence[Entry]:
        examples = examples_of(memory, problem)
        if problem.preamble:  # It may have been solved on its own, and so stored whole.
            examples += stored_for(memory, Kind.EXAMPLE, problem.question, replace(problem, preamble=""))
        if problem.task == "json":  # The same question may have been answered in prose before.
            examples = [entry for entry in examples if entry.data.get("task") == problem.task]
        examples.sort(key=lambda entry: (entry.evidence.strength, entry.id))
        of_shape = stored_for(memory, Kind.SKILL, shape(problem.own_text), problem)
        skills = [skill for skill in of_shape if not is_harmful(skill)]
        skills.sort(key=lambda skill: skill.harmed - skill.helped)
        # One wave can teach a skill twice, and the copies would seem to agree.
        distinct = {skill.text: skill for skill in reversed(skills)}
        return examples[-1:] + [skill for skill in skills if distinct[skill.text] is skill][:_MOST_SKILLS]

    def analogues(self, memory: Memory, problem: Problem, floor: float) -> Iterator[tuple[Entry, str]]:
        alike = _examples_alike(memory, problem, floor)
        return analogues(
            [e for e in alike if e.evidence.is_exact and _is_in_scope(e, problem)], problem.own_text
        )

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
        is_talk = kind_of(outcome.problem).needs_working and is_small_talk(outcome.problem.own_text)
        if not outcome.evidence.is_exact and (is_talk or declines(outcome.answer)):
            return []
        worked = example(outcome.problem, outcome.reply, outcome.evidence, as_program=outcome.is_program)
        return [Edit(draft) for draft in (worked, skill_of(outcome, run, checker)) if draft]

    def brief_after(self, memory: Memory, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
        """Only a failure can show a lesson to help. If a program mended it, that program is the lesson."""
        if not outcome.first_failed or outcome.on_trial or (outcome.success and outcome.is_program):
            return None
        kind = Kind.STRATEGY if outcome.success else Kind.PITFALL
        return replace(debriefing(outcome), kinds=(kind,), on_probation_for=outcome.problem)


class _WithoutProbation(Adaptive):
    """The curator learns from every outcome with evidence, and what it writes is recalled at once."""

    has_probation = False

    def _may_recall(self, lesson: Entry) -> bool:
        return True

    def brief_after(self, memory: Memory, outcome: Outcome, fits: FitsCurator) -> Briefing | None:
        if outcome.success is None or outcome.source is not None:
            return None
        # Rewriting what is already there takes more than the model's own opinion of its answer.
        may_edit = outcome.evidence is not Evidence.SELF
        kind = Kind.STRATEGY if outcome.success else Kind.PITFALL
        bare = replace(debriefing(outcome), kinds=(kind,))
        lessons = [entry for entry in outcome.recalled if may_edit and entry.kind is not Kind.EXAMPLE]
        return replace(bare, sheet=most_that_fit(lessons, lambda some: fits(replace(bare, sheet=some))))


def _near(memory: Memory, problem: Problem, kinds: Sequence[Kind], floor: float) -> list[Entry]:
    near = memory.search(problem.topic, _COMPARED, kinds)
    return [match.item for match in near if match.score >= floor and _is_of_use(match.item, problem)]


def _examples_alike(memory: Memory, problem: Problem, floor: float) -> list[Entry]:
    near = memory.search(problem.own_text, _COMPARED, (Kind.EXAMPLE,))
    return of_same_kind(problem.own_text, (match for match in near if _is_of_use(match.item, problem)), floor)


def _one_of_each_method(examples: Sequence[Entry]) -> list[Entry]:
    """A second program that differs only in its numbers would cost its tokens and teach nothing."""
    first: dict[object, Entry] = {}
    for entry in examples:
        first.setdefault((method_of(program_of(entry)) or entry.id, entry.evidence.is_exact), entry)
    return list(first.values())


def _is_in_scope(entry: Entry, problem: Problem) -> bool:
    """A follow-up may be shown what its conversation's instructions alone would be."""
    return SCOPE not in entry.data or any(
        has_scope_of(entry, p) for p in (problem, replace(problem, history=()))
    )


def _is_of_use(entry: Entry, problem: Problem) -> bool:
    # A bare answer that the user gave would teach the model to skip its working.
    is_model = entry.data.get("worked", True) and entry.data.get("task", problem.task) == problem.task
    return is_model and not is_harmful(entry)

"""Before any decoding: build each prompt from the memory, and try what is stored for this very problem."""

from dataclasses import replace
from functools import partial

from lampwright.agent.backbones.base import Conversation, overflow
from lampwright.agent.events import Proposed, Recalled
from lampwright.agent.nodes.curate import consult, curator_fits
from lampwright.agent.prompts import countdown_prompt, solving_prompt
from lampwright.agent.wave import Attempt, Tools, Wave
from lampwright.memory import recall as modes
from lampwright.memory.curator import brief_before
from lampwright.memory.edits import preview
from lampwright.memory.learning import Lesson, answer_of, is_confirmed
from lampwright.memory.recall import Floors, Mode, Recall, is_harmful, most_that_fit
from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.skills import bind_skill, shape
from lampwright.tasks.errors import ProblemError
from lampwright.tasks.kinds import kind_of

_MOST_SKILLS = 4


def recall(wave: Wave) -> None:
    tools, memory, settings = wave.tools, wave.tools.memory, wave.tools.settings
    floors = Floors(settings.recall_floor, settings.example_floor)
    tools.backbone.forget()
    for attempt in wave.unprompted:
        with attempt.isolated():
            bare = tools.backbone.count_tokens(_prompt(tools, attempt, Recall()))
            if error := overflow(bare, settings.max_tokens or 0, tools.backbone.context):
                raise ProblemError(error)
            attempt.met_before = memory is not None and memory.has_met(attempt.problem.question)
            if memory is not None and tools.card.only_task is None:
                fits = partial(_fits, tools, attempt, bare)
                attempt.recall = modes.recall(memory, settings.memory_mode, attempt.problem, fits, floors)
    if settings.memory_mode is Mode.SYNTHESIS:
        _synthesise(wave)
    for attempt in wave.unprompted:
        attempt.prompt = _prompt(tools, attempt, attempt.recall)
        wave.emit(attempt, Recalled(attempt.recall.entries, len(attempt.recall.episodes), attempt.prompt))


def reuse(wave: Wave) -> None:
    """A stored example of the same problem, and the skills of its shape, become the first candidates."""
    memory = wave.tools.memory
    if memory is None or wave.tools.settings.memory_mode is not Mode.ADAPTIVE:
        return
    for attempt in wave.active:
        if attempt.fresh or attempt.candidates:
            continue
        with attempt.isolated():
            examples = memory.with_cue(Kind.EXAMPLE, attempt.problem.question)
            if example := max(examples, key=lambda entry: (entry.evidence.strength, entry.id), default=None):
                candidate = attempt.add(example.reply, entry=example, independent=False)
                candidate.evidence = Evidence.USER if example.evidence is Evidence.USER else Evidence.NONE
                wave.emit(attempt, Proposed(candidate.number, "example", candidate.reply, "end"))
            skills = memory.with_cue(Kind.SKILL, shape(attempt.problem.question))
            if skills and wave.tools.settings.code_turns and wave.tools.sandbox.available:
                _try_skills(wave, attempt, skills)


def _try_skills(wave: Wave, attempt: Attempt, skills: list[Entry]) -> None:
    ranked = sorted((s for s in skills if not is_harmful(s)), key=lambda skill: skill.harmed - skill.helped)
    for skill in ranked[:_MOST_SKILLS]:
        program = bind_skill(skill, attempt.problem.question)
        output = None if program is None else wave.tools.output_of(program)
        answer = None if output is None else answer_of(attempt.problem, output, attempt.checker)
        if answer is None:
            attempt.failed_skills.append(skill)
            continue
        stated = kind_of(attempt.problem).present(answer)
        reply = f"```python\n{(program or '').strip()}\n```\nThis program gives {stated}"
        candidate = attempt.add(reply, entry=skill)
        wave.emit(attempt, Proposed(candidate.number, "skill", reply, "end"))
        if attempt.checker:
            return
        if is_confirmed(skill):
            candidate.evidence = Evidence.SKILL
            return


def _synthesise(wave: Wave) -> None:
    """The revised sheet is used at once, and stored when the result is."""
    tools = wave.tools
    assert tools.memory is not None
    briefings = {
        a: brief_before(tools.memory, a.problem.question, partial(curator_fits, tools))
        for a in wave.unprompted
    }
    for attempt, edits in consult(wave, briefings).items():
        attempt.lesson = Lesson(edits)
        fits = partial(_fits, tools, attempt, 0)
        sheet = most_that_fit(preview(attempt.recall.entries, edits), lambda some: fits(Recall(some)))  # noqa: B023
        attempt.recall = replace(attempt.recall, sheet=sheet)


def _prompt(tools: Tools, attempt: Attempt, recall: Recall) -> Conversation:
    if tools.card.only_task:
        return countdown_prompt(attempt.problem, tools.card.name)
    return solving_prompt(
        attempt.problem,
        recall,
        steps=tools.settings.prompt == "steps",
        code=tools.runs_code and bool(tools.settings.invite_code),
    )


def _fits(tools: Tools, attempt: Attempt, bare: int, recall: Recall) -> bool:
    settings = tools.settings
    tokens = tools.backbone.count_tokens(_prompt(tools, attempt, recall))
    if settings.memory_mode is Mode.ADAPTIVE and tokens - bare > settings.recall_tokens:
        return False
    return overflow(tokens, settings.max_tokens or 0, tools.backbone.context) is None

"""After a miss, where the key may teach: look for working that reaches it. The result stays a miss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from lampwright.agent.backbones.base import Message
from lampwright.agent.context import Context
from lampwright.agent.events import Repaired
from lampwright.agent.examiner import Examiner
from lampwright.agent.nodes import isolated
from lampwright.agent.nodes.code import answered_by
from lampwright.agent.prompts import correction_prompt
from lampwright.agent.routes import prompt_for
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, State, updated
from lampwright.agent.working import derives_answer, is_sound, rescaled
from lampwright.memory.reuse.templates import is_program
from lampwright.tasks.kinds import kind_of


@dataclass(frozen=True)
class Remedy:
    """One more search, with the key as its reward."""

    name: str
    context: Callable[[Context], Context | None]
    """What the search runs under. None if the remedy is not to be had."""
    retry: Callable[[Attempt, Context], Attempt | None]
    """A missed problem as the search takes it up. None if the remedy does not suit it."""
    shows_key: bool = False

    def start(self, state: State, context: Context) -> State:
        retries = (self.retry(attempt, context) for attempt in missed(state))
        return updated(retry for retry in retries if retry)

    def conclude(self, searched: State, state: State, context: Context) -> State:
        attempts = state["attempts"]
        return updated(self._judged(attempts[at], retry) for at, retry in searched["attempts"].items())

    def _judged(self, attempt: Attempt, retry: Attempt) -> Attempt:
        attempt, problem, found = attempt.charging(retry.cost), attempt.problem, retry.chosen
        if not (found and found.verdict and found.verdict.correct and is_sound(problem, found)):
            return attempt
        if self.shows_key and not derives_answer(problem, found):
            return attempt
        return _mended(attempt, found, self.name)


def missed(state: State) -> list[Attempt]:
    return [attempt for attempt in state["attempts"].values() if attempt.needs_repair]


def diagnose(state: State, context: Context) -> State:
    """Finds the misses, and mends those that need no model."""
    return updated(isolated(_diagnosed, attempt, context) for attempt in state["attempts"].values())


def give_up(state: State, context: Context) -> State:
    return updated(replace(a, needs_repair=False).logging(Repaired(None)) for a in missed(state))


def _diagnosed(attempt: Attempt, context: Context) -> Attempt:
    examiner, chosen = context.examiners[attempt.position], attempt.chosen
    if chosen is None or examiner.grade_of(chosen).correct is not False:
        return attempt
    if stated := examiner.stated_key():
        return _mended(attempt, stated, "key")
    program, key = chosen.code.program, examiner.item.target
    if chosen.code.is_answer and program and chosen.answer and key:
        program = rescaled(program, chosen.answer, key)
        output = program and context.output_of(program)
        mended = program and output and answered_by(chosen, attempt.problem, program, output)
        if mended and (verdict := examiner.grade(mended.reply)).correct:
            return _mended(attempt, replace(mended, answer=verdict.answer), "scale")
    return replace(attempt, needs_repair=True)


def _mended(attempt: Attempt, candidate: Candidate, remedy: str) -> Attempt:
    return replace(attempt, needs_repair=False, repaired=candidate).logging(Repaired(remedy))


def under(context: Context, examiners: Mapping[int, Examiner], **changes: Any) -> Context:
    """The context of a further search, with other examiners and other search settings.

    A cluster's workers keep their own settings, so there the driver searches, by sampling through them.
    """
    return replace(
        context,
        settings=replace(context.settings, search=context.settings.search.model_copy(update=changes)),
        models=replace(context.models, run_search=None, reward_model=None),
        examiners=examiners,
        searches={},
    )


def _under_key(context: Context, **changes: Any) -> Context:
    has_latents = context.card.has_latents and not context.models.run_search
    examiners = {at: examiner.as_reward() for at, examiner in context.examiners.items()}
    usual = {"solver": "lamp" if has_latents else "best-of-n", "two_routes": False}
    return under(context, examiners, **usual | changes)


def _one_reply(context: Context, **changes: Any) -> Context | None:
    return _under_key(context, solver="direct", **changes) if context.card.follows_instructions else None


def _by_curator(context: Context) -> Context | None:
    if context.curator_card == context.card or not context.curator_card.follows_instructions:
        return None
    models = replace(context.models, backbone=context.models.curator)
    return _under_key(replace(context, card=context.curator_card, models=models), solver="best-of-n")


def _afresh(attempt: Attempt, context: Context) -> Attempt:
    prompt = prompt_for(attempt, attempt.prompt.recall, context)
    room = context.models.backbone.context
    return Attempt(attempt.problem, attempt.position, room, needs_recall=False, prompt=prompt)


def _sampled(attempt: Attempt, context: Context) -> Attempt:
    return replace(_afresh(attempt, context), is_retry=True)


def _in_steps(attempt: Attempt, context: Context) -> Attempt | None:
    """Steps are long. Where like problems yield to a program, they seldom mend what it missed."""
    if not attempt.prompt.asks_program or any(map(is_program, attempt.prompt.recall.sheet)):
        return None
    return _afresh(attempt, context)


def _corrected(attempt: Attempt, context: Context) -> Attempt | None:
    """Only a calculation can be checked for having been copied, so no other kind is shown its key."""
    key, kind = context.examiners[attempt.position].item.target, kind_of(attempt.problem)
    is_calculation = kind.has_arithmetic and kind.ask_for_program(attempt.problem)
    if key is None or attempt.chosen is None or not is_calculation:
        return None
    turns = (Message("assistant", attempt.chosen.reply), correction_prompt(kind.accepted(key)[0]))
    return replace(_afresh(attempt, context), feedback=turns)


REMEDIES = (
    Remedy("search", _under_key, _sampled),
    Remedy("correction", _one_reply, _corrected, shows_key=True),
    Remedy("steps", lambda context: _one_reply(context, prompt="steps"), _in_steps),
    Remedy("curator", _by_curator, _afresh),
)
"""In the order in which they are tried."""

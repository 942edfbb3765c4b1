"""Skills: stored templates, which answer problems that have the same wording and other numbers."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lampwright.memory.examples import conversation_of, is_from_conversation_of
from lampwright.memory.outcome import Outcome
from lampwright.memory.probation import is_harmful
from lampwright.memory.records import CONFIRMED_ON, Draft, Entry, Kind
from lampwright.memory.reuse.programs import answer_of
from lampwright.memory.reuse.source import Origin, Proposal, Query, RunProgram, TrackRecord
from lampwright.memory.templates import bind_skill, learn_skill, shape
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Checker, Problem

CONFIRMATIONS = 3
"""The distinct problems on which a skill must be known to be right before it is trusted."""

_MOST_TRIED = 4


class Skills:
    is_fallback = False

    def propose(self, query: Query) -> Iterator[Proposal]:
        if query.run is None:
            return
        problem, sheet = query.problem, query.sheet
        stored = sheet.with_cue(Kind.SKILL, shape(problem.own_text))
        distinct: dict[str, Entry] = {}  # One wave can teach a skill twice, and copies would seem to agree.
        for skill in sorted(
            stored, key=lambda skill: (not sheet.is_confirmed(skill), skill.harmed - skill.helped)
        ):
            if is_from_conversation_of(skill, problem) and not is_harmful(skill):
                distinct.setdefault(skill.text, skill)
        for skill in list(distinct.values())[:_MOST_TRIED]:
            record = TrackRecord(len(_confirmed_on(skill)), skill.harmed)
            yield Proposal(Origin.SKILL, _reply(skill, problem, query.run, query.checker), skill, record)


def skill_of(outcome: Outcome, run: RunProgram, checker: Checker | None) -> Draft | None:
    """Generalises the outcome's program. None if there is none, or it does not give the answer again."""
    problem = outcome.problem
    if outcome.program is None:
        return None

    def passes(output: str) -> bool:
        answer = answer_of(problem, output, checker)
        return answer is not None if checker else outcome.has_answer(answer)

    if (draft := learn_skill(problem.own_text, outcome.program, run, passes)) is None:
        return None
    confirmed_on = [_digest(problem)] if outcome.evidence.is_exact else []
    data = {**draft.data, **conversation_of(problem), CONFIRMED_ON: confirmed_on}
    return replace(draft, evidence=outcome.evidence, data=data)


def with_confirmation(skill: Entry, problem: Problem, *, afresh: bool = False) -> Draft:
    """The skill, confirmed on one more problem. With `afresh`, its earlier confirmations do not count."""
    confirmed_on, digest = () if afresh else _confirmed_on(skill), _digest(problem)
    if digest in confirmed_on or len(confirmed_on) >= CONFIRMATIONS:
        return skill
    return replace(skill, data={**skill.data, CONFIRMED_ON: [*confirmed_on, digest]})


def _reply(skill: Entry, problem: Problem, run: RunProgram, checker: Checker | None) -> str | None:
    program = bind_skill(skill, problem.own_text)
    output = program and run(program)
    if not (program and output) or (answer := answer_of(problem, output, checker)) is None:
        return None
    return f"```python\n{program.strip()}\n```\nThis program gives {kind_of(problem).present(answer)}"


def _confirmed_on(skill: Entry) -> Sequence[str]:
    confirmed: Sequence[str] = skill.data.get(CONFIRMED_ON, ())
    return confirmed


def _digest(problem: Problem) -> str:
    return hashlib.sha256(" ".join(problem.own_text.split()).encode(errors="replace")).hexdigest()[:16]

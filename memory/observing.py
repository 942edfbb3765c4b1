"""What an outcome adds to the cheatsheet's track records."""

from collections.abc import Iterator

from lampwright.memory.outcome import Outcome, Supervision
from lampwright.memory.records import Observation
from lampwright.memory.track_record import step_taken
from lampwright.tasks.grading import same_answer
from lampwright.tasks.kinds import kind_of


def observations_of(outcome: Outcome, supervision: Supervision) -> Iterator[Observation]:
    for reply in outcome.judged if outcome.has_verdict else ():
        if (is_right := _is_right(reply.answer, outcome, supervision)) is not None:
            yield Observation(outcome.model, reply.features, is_right)
    for name, helped in outcome.steps:
        yield step_taken(outcome.model, name, helped=helped and outcome.success is not False)
    if (claim := outcome.claim) is None:
        return
    if outcome.has_verdict and (holds := _is_right(claim.answer, outcome, supervision)) is not None:
        right = supervision.correction or outcome
        yield from claim.checked(holds, right.answer if right.success else supervision.answer)
    elif outcome.audit is not None:
        yield from claim.checked(same_answer(outcome.problem, claim.answer, outcome.audit), outcome.audit)


def _is_right(answer: str, outcome: Outcome, supervision: Supervision) -> bool | None:
    if outcome.has_answer(answer):
        return outcome.success
    reply = kind_of(outcome.problem).present(answer)
    is_right = supervision.is_right(reply)
    return (
        supervision.checker(outcome.problem, reply).correct
        if is_right is None and supervision.checker
        else is_right
    )

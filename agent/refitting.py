"""Refitting the self-reward to a model, from exact verdicts on replies that its verifiers had judged."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from lampwright.agent.context import Context
from lampwright.agent.solvers.search import Candidate
from lampwright.memory.outcome import Judged
from lampwright.memory.records import Observation
from lampwright.rewards.calibration import FEATURES, Weights, features
from lampwright.rewards.verifiers import VERIFIERS

_LATEST = 1000
_FEWEST = 30
_FEWEST_OF_EACH = 5


def judged(candidates: Iterable[Candidate]) -> tuple[Judged, ...]:
    """The whole replies that have all four verdicts."""
    return tuple(
        Judged(c.answer, features(c.rules, c.gaps))
        for c in candidates
        if c.answer and c.rules and c.rules.completeness == 1 and c.gaps.keys() == VERIFIERS.keys()
    )


def observations(
    replies: Iterable[Judged], model: str, is_right: Callable[[str], bool | None]
) -> list[Observation]:
    verdicts = ((reply, is_right(reply.answer)) for reply in replies)
    return [Observation(model, reply.features, right) for reply, right in verdicts if right is not None]


def refitted(context: Context) -> Weights | None:
    """None until the memory has enough right and wrong replies of this model."""
    if context.memory is None or not context.settings.reward.refit:
        return None
    seen = context.memory.observations(context.card.name, _LATEST)
    rows = tuple((tuple(each.features.get(name, 0.0) for name in FEATURES), each.correct) for each in seen)
    right = sum(each.correct for each in seen)
    if len(seen) < _FEWEST or min(right, len(seen) - right) < _FEWEST_OF_EACH:
        return None
    return _fit(rows, tuple(context.settings.reward.calibration.items()))


@lru_cache(maxsize=4)
def _fit(rows: tuple[tuple[tuple[float, ...], bool], ...], prior: tuple[tuple[str, float], ...]) -> Weights:
    from lampwright.rewards.fitting import refit  # SciPy is slow to import.

    return refit([row for row, _ in rows], [correct for _, correct in rows], dict(prior))

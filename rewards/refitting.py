"""Refitting the self-reward to a model, from exact verdicts on replies that its verifiers had judged."""

from collections.abc import Iterable
from functools import lru_cache

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.outcome import Judged
from lampwright.rewards.calibration import FEATURES, Weights, features, fitted_weights
from lampwright.rewards.candidates import Candidate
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


def weights_for(model: str, sheet: Cheatsheet | None) -> Weights | None:
    """The model's packaged weights, refitted once the cheatsheet has enough right and wrong replies."""
    packaged, seen = fitted_weights(model), sheet.observations(model, _LATEST) if sheet else []
    rows = tuple((tuple(each.features.get(name, 0.0) for name in FEATURES), each.correct) for each in seen)
    right = sum(each.correct for each in seen)
    if len(seen) < _FEWEST or min(right, len(seen) - right) < _FEWEST_OF_EACH:
        return packaged
    return _fit(rows, tuple((packaged or {}).items()))


@lru_cache(maxsize=4)
def _fit(rows: tuple[tuple[tuple[float, ...], bool], ...], prior: tuple[tuple[str, float], ...]) -> Weights:
    from lampwright.rewards.fitting import refit  # SciPy is slow to import.

    return refit([row for row, _ in rows], [correct for _, correct in rows], dict(prior))

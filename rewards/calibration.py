"""From the verifiers' logit gaps and the rules to one probability that a reply is right."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib import resources

from lampwright.rewards.rules import Rules
from lampwright.rewards.verifiers import VERIFIERS

Weights = Mapping[str, float]
"""A logistic model's weights are keyed by the name of their feature."""

FEATURES = ("bias", "slip", "agreeing", "disagreeing", *VERIFIERS)

# Not fitted to anything. With no verdicts, a flawless reply stays in doubt until another agrees with it.
UNCALIBRATED: Weights = {"bias": 0.0, "slip": -2.0, "agreeing": 1.5, "disagreeing": -0.5} | dict.fromkeys(
    VERIFIERS, 1 / len(VERIFIERS)
)


@cache
def fitted_weights(model: str) -> Weights | None:
    """Returns the weights that `lampwright calibrate` fitted for this model, if the package has them."""
    file = resources.files(__package__) / "weights.json"
    fitted: dict[str, Weights] = json.loads(file.read_bytes())
    return fitted.get(model)


def features(rules: Rules, gaps: Mapping[str, float]) -> dict[str, float]:
    counts = {
        "bias": 1,
        "slip": bool(rules.slips),
        "agreeing": rules.agreeing,
        "disagreeing": rules.disagreeing,
    }
    return {name: math.log2(1 + count) for name, count in counts.items()} | dict(gaps)


def probability(rules: Rules, gaps: Mapping[str, float], weights: Weights) -> float:
    logit = sum(weights[name] * value for name, value in features(rules, gaps).items())
    return sigmoid(logit) * rules.completeness


def step_probability(has_slip: bool, gaps: Mapping[str, float]) -> float:
    """Scores a solution's opening steps. The score only has to rank them, so it is not calibrated."""
    return sigmoid(sum(gaps.values()) / max(len(gaps), 1) + UNCALIBRATED["slip"] * has_slip)


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)

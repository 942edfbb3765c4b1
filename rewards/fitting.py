"""Fitting the self-reward's weights to graded replies, and measuring them on questions they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from lampwright.rewards.calibration import FEATURES, UNCALIBRATED, Weights, features, probability
from lampwright.rewards.rules import Rules
from lampwright.rewards.verifiers import VERIFIERS

_FOLDS = 5
_RIDGE = 0.3
_PULL = 2.0  # A refit may have only a few dozen verdicts.


@dataclass(frozen=True)
class Graded:
    question: str
    rules: Rules
    gaps: dict[str, float]
    correct: bool


def fit(replies: Sequence[Graded]) -> Weights:
    """Fits a ridge logistic regression. The verdicts move together, so unpenalised weights would swing."""
    whole = [reply for reply in replies if reply.rules.completeness == 1]
    x = np.array([[features(reply.rules, reply.gaps)[name] for name in FEATURES] for reply in whole])
    return _logistic(x, np.array([reply.correct for reply in whole]), np.zeros(len(FEATURES)), _RIDGE)


def refit(rows: Sequence[Sequence[float]], correct: Sequence[bool], prior: Weights) -> Weights:
    """Moves from the prior as far as these verdicts warrant. Without one, it starts from the rules alone."""
    prior = prior or {**UNCALIBRATED, **dict.fromkeys(VERIFIERS, 0.0)}
    return _logistic(np.array(rows), np.array(correct), np.array([prior[name] for name in FEATURES]), _PULL)


def _logistic(
    x: NDArray[np.float64], y: NDArray[np.bool_], prior: NDArray[np.float64], ridge: float
) -> Weights:
    penalised = np.array([name != "bias" for name in FEATURES])

    def loss(w: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits, shrunk = x @ w, (w - prior) * penalised
        value = (np.logaddexp(0, logits) - y * logits).sum() + ridge / 2 * shrunk @ shrunk
        return value, x.T @ (expit(logits) - y) + ridge * shrunk

    weights = minimize(loss, prior, jac=True).x
    return {name: round(float(weight), 3) for name, weight in zip(FEATURES, weights, strict=True)}


def held_out(replies: Sequence[Graded]) -> list[float]:
    """Returns each reply's probability, under weights fitted without any reply to its question."""
    questions = dict.fromkeys(reply.question for reply in replies)
    fold = {question: index % _FOLDS for index, question in enumerate(questions)}
    weights = [fit([r for r in replies if fold[r.question] != left_out]) for left_out in range(_FOLDS)]
    return [probability(reply.rules, reply.gaps, weights[fold[reply.question]]) for reply in replies]


def auroc(scores: Sequence[float], replies: Sequence[Graded]) -> tuple[float, float, float]:
    """Returns the area and its 95% interval. The bootstrap draws questions, since their replies are alike."""
    values, labels = np.array(scores), np.array([reply.correct for reply in replies])
    _, question = np.unique([reply.question for reply in replies], return_inverse=True)
    groups = [np.flatnonzero(question == index) for index in range(question.max() + 1)]
    draws = np.random.default_rng(0).integers(len(groups), size=(1000, len(groups)))
    samples = (np.concatenate([groups[index] for index in draw]) for draw in draws)
    areas = [_area(values[rows], labels[rows]) for rows in samples if 0 < labels[rows].sum() < len(rows)]
    low, high = np.quantile(areas, [0.025, 0.975])
    return _area(values, labels), float(low), float(high)


def _area(values: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    right, wrong = labels.sum(), (~labels).sum()
    return float((rankdata(values)[labels].sum() - right * (right + 1) / 2) / (right * wrong))

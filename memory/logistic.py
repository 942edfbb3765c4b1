"""Logistic regression that starts from known weights, and moves as far as the data warrant."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def fit_logistic(
    x: ArrayLike, y: ArrayLike, prior: ArrayLike, pull: ArrayLike, row_weights: ArrayLike = 1.0
) -> Floats:
    """The most probable weights under a Gaussian around `prior`, whose precision is `pull`."""
    from scipy.optimize import minimize  # SciPy is slow to import.
    from scipy.special import expit

    rows, labels, start, precision, counts = (np.asarray(a, float) for a in (x, y, prior, pull, row_weights))

    def loss(w: Floats) -> tuple[float, Floats]:
        logits, moved = rows @ w, w - start
        value = (counts * (np.logaddexp(0, logits) - labels * logits)).sum() + precision * moved @ moved / 2
        return value, rows.T @ (counts * (expit(logits) - labels)) + precision * moved

    weights: Floats = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return weights


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def log_odds(probability: float, most: float = 7.0) -> float:
    """The inverse of `sigmoid`, kept within plus or minus `most`."""
    bounded = min(max(probability, sigmoid(-most)), sigmoid(most))
    return math.log(bounded / (1 - bounded))

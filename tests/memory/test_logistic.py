"""The logistic regression that every confidence comes from."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from lampwright.memory.logistic import fit_logistic


@pytest.mark.parametrize("scale", [1, 50])
def test_from_a_prior_of_zero_it_is_scikit_learns(scale):
    rng = np.random.default_rng(0)
    x, counts = scale * rng.normal(size=(200, 4)), rng.uniform(0.1, 1, 200)
    y = x @ [2, -1, 0, 0.5] + rng.logistic(size=200) > 0
    theirs = LogisticRegression(C=2, fit_intercept=False, tol=1e-10, max_iter=1000).fit(x, y, counts)
    assert fit_logistic(x, y, np.zeros(4), 0.5, counts) == pytest.approx(theirs.coef_[0], abs=1e-4)


def test_it_recovers_from_a_prior_that_is_sure_and_wrong():
    [weight] = fit_logistic([[1]] * 100, [True, False] * 50, [30], 0.001)
    assert weight == pytest.approx(0, abs=0.01)


def test_with_no_rows_it_keeps_the_prior():
    assert fit_logistic([], [], [1.5, -2], 0.3).tolist() == [1.5, -2]

"""Conjugate gradients on columns that are not centred."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

import proxfast as pf

MEANS = {"gaussian": lambda eta: eta, "logistic": expit, "poisson": np.exp}


@pytest.mark.parametrize("seed", range(12))
def test_the_answer_meets_the_conditions_of_optimality(seed):
    rng = np.random.default_rng(seed)
    family, n, p = list(MEANS)[seed % 3], 1000, 1400
    l1_ratio, low = (1, 0.5)[seed % 2], (-np.inf, -0.02)[seed // 6]
    X = rng.random((n, p)) * (rng.random((n, p)) < 0.3) * rng.choice([-1, 1], p)
    X[:, 0], X[:, 1] = 1, 0
    mean = MEANS[family](X @ rng.normal(0, 0.1, p))
    draws = {"gaussian": rng.normal, "logistic": lambda m: rng.random(n) < m}
    y, weights = draws.get(family, rng.poisson)(mean), rng.integers(0, 4, n)
    alpha = 5e-4 / l1_ratio
    model = pf.fit(
        sp.csc_array(X) if seed % 4 < 2 else X,
        y,
        alpha,
        family=family,
        l1_ratio=l1_ratio,
        bounds=(low, np.inf),
        sample_weight=weights,
        fit_intercept=False,
        tol=1e-9,
    )
    assert "means" in model.work["route"]
    b = model.coef
    slope = X.T @ (weights * (MEANS[family](X @ b) - y)) / weights.sum()
    target = b - slope - alpha * (1 - l1_ratio) * b
    shrunk = np.sign(target) * np.maximum(np.abs(target) - alpha * l1_ratio, 0)
    assert np.abs(np.maximum(shrunk, low) - b).max() < 1e-6 * alpha


def test_columns_of_mean_zero_do_without():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 700))
    model = pf.fit(X, X @ rng.standard_normal(700), 0.01, fit_intercept=False)
    assert "conjugate gradients" in model.work["route"]
    assert "means" not in model.work["route"]

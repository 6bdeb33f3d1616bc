"""A very small alpha on wide X, which is approached by way of larger ones."""

import numpy as np
import pytest

import proxfast as pf


def problem(n, p, mean=0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + mean
    eta = X[:, :30] @ rng.standard_normal(30)
    return X, (eta - eta.mean()) / eta.std() + 5 + rng.standard_normal(n)


@pytest.mark.parametrize("size", [1, 5])
def test_the_answer_meets_the_conditions_of_optimality(size):
    (X, y), alpha = problem(200, 1500), 1e-3
    groups = np.arange(1500) // size if size > 1 else None
    model = pf.fit(X, y, alpha, feature_groups=groups, tol=1e-9)
    assert "rough" in model.work["route"]
    pulls = (X.T @ (y - model.predict(X)) / (200 * alpha * size**0.5)).reshape(-1, size)
    coef = model.coef.reshape(-1, size)
    norms = np.linalg.norm(coef, axis=1)
    assert np.linalg.norm(pulls, axis=1).max() < 1 + 1e-6
    used = norms > 0
    np.testing.assert_allclose(pulls[used], coef[used] / norms[used, None], atol=1e-6)


@pytest.mark.parametrize("penalty", [None, pf.SLOPE(np.linspace(2, 1, 3500))])
def test_columns_that_look_alike_take_few_steps(penalty):
    options = {"family": pf.families.Huber(1.0), "fit_intercept": False}
    model = pf.fit(
        *problem(60, 3500, 10), 2e-3, l1_ratio=0.5, penalty=penalty, **options
    )
    assert model.converged
    assert model.n_iter < 2000


def test_few_iterations_are_all_spent_on_the_alpha_asked_for():
    factors = np.where(np.arange(1000) > 2, np.inf, 1)
    assert pf.fit(
        *problem(210, 1000), 1e-3, penalty_factor=factors, max_iter=5
    ).converged

"""Losses of a linear predictor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxfast as pf

LOSSES = [pf.LogisticLoss, pf.PoissonLoss, pf.HuberLoss, pf.SquaredHingeLoss]


@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson"])
def test_fista_agrees_with_fit(family, store, rng):
    X = rng.standard_normal((80, 10))
    counts = rng.poisson(np.exp(X[:, :3] @ [0.6, -0.5, 0.3]))
    loss, y = {
        "gaussian": (pf.LeastSquaresLoss, counts),
        "logistic": (pf.LogisticLoss, counts > 0),
        "poisson": (pf.PoissonLoss, counts),
    }[family]
    options = {"family": family, "l1_ratio": 0.7, "fit_intercept": False, "tol": 1e-12}
    model = pf.fit(X, y, 0.05, **options)
    f, g = 1 / 80 * loss(store(X), y), pf.ElasticNetPenalty(0.05, 0.7)
    assert model.coef.any()
    assert_allclose(pf.fista(f, g, tol=1e-10).x, model.coef, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_columns_of_y_are_separate_problems(loss, store, rng):
    X, x = rng.standard_normal((20, 4)), rng.standard_normal((4, 3))
    y = rng.integers(2, size=(3, 20)).T
    value, gradient = loss(store(X), y).value_and_gradient(x)
    parts = [loss(X, y[:, k]).value_and_gradient(x[:, k]) for k in range(3)]
    assert_allclose(value, sum(part[0] for part in parts))
    assert_allclose(gradient.T, [part[1] for part in parts])


def test_logistic_loss_at_large_margins():
    f = pf.LogisticLoss([[1.0]], [1])
    for margin in -1e300, -800, -40, 40, 600:
        value, gradient = f.value_and_gradient([margin])
        assert_allclose(value, np.logaddexp(0, -margin), 1e-12)
        assert_allclose(gradient, -np.exp(-np.logaddexp(0, margin)), 1e-12)


def test_poisson_loss_at_large_predictors():
    f = pf.PoissonLoss([[1.0], [1.0]], [0, 2])
    assert f([800.0]) > 1e307
    assert_allclose(f([-800.0]), 1598 + 2 * np.log(2))
    assert_allclose(f([300.0]), 2 * np.exp(300))

"""Many classes, whose conjugate gradients have a Kronecker preconditioner."""

import numpy as np
import pytest
import scipy.sparse as sp
from ridge_reference import assert_ridge_optimum, classes
from scipy.special import softmax

import proxfast as pf

pytestmark = pytest.mark.usefixtures("one_blas_thread")
X, y = classes(1000, 80, 10)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False},
        {"standardize": True},
        {"sample_weight": np.arange(1000) % 4},
        {"penalty_factor": np.geomspace(0.1, 10, 80)},
    ],
    ids=lambda options: next(iter(options), "plain"),
)
def test_ridge(options):
    model = pf.fit(X, y, 1e-3, l1_ratio=0, family="multinomial", **options)
    assert "kronecker" in model.work["route"]
    assert_ridge_optimum(X, y, model, family="multinomial", **options)


@pytest.mark.parametrize("form", [np.asfortranarray, sp.csr_array])
def test_dependent_columns_and_a_rare_class(form):
    twins, labels = np.c_[X, X[:, :3], np.ones(1000)], np.r_[10, 10, y[2:]]
    model = pf.fit(form(twins), labels, 1e-3, l1_ratio=0, family="multinomial")
    assert "kronecker" in model.work["route"]
    assert_ridge_optimum(twins, labels, model, family="multinomial")


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_lasso_and_elastic_net(l1_ratio):
    alpha = 1e-3
    model = pf.fit(X, y, alpha, l1_ratio=l1_ratio, family="multinomial")
    assert model.converged
    assert "kronecker" in model.work["route"]
    B = model.coef
    residuals = (np.eye(10)[y] - softmax(X @ B.T + model.intercept, axis=1)) / len(y)
    pull = (residuals.T @ X / alpha - (1 - l1_ratio) * B) / l1_ratio
    assert 0 < np.count_nonzero(B) < B.size
    np.testing.assert_allclose(pull[B != 0], np.sign(B[B != 0]), atol=1e-3)
    assert np.abs(pull).max() <= 1 + 1e-3
    assert np.abs(residuals.sum(axis=0)).max() <= 1e-3 * alpha


@pytest.mark.parametrize("family", ["multinomial", "gaussian"])
def test_one_support_for_all_outputs(family):
    alpha, Y = 2e-3, np.eye(10)[y]
    target = Y if family == "gaussian" else y
    model = pf.fit(X, target, alpha, multitask=True, family=family)
    assert "kronecker" in model.work["route"]
    assert model.work["passes"] < 200
    mean = X @ model.coef.T + model.intercept
    mean = mean if family == "gaussian" else softmax(mean, axis=1)
    slopes, norms = (Y - mean).T @ X / len(y) / alpha, np.hypot.reduce(model.coef)
    used = norms > 0
    np.testing.assert_allclose(
        slopes[:, used], model.coef[:, used] / norms[used], atol=1e-3
    )
    assert (np.hypot.reduce(slopes[:, ~used]) <= 1 + 1e-6).all()

"""The homotopy that cross-validates a batch of lassos, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import lasso_path

import proxfast as pf
from proxfast._batch._homotopy import Homotopy, standardised
from proxfast._batch._solve import SharedDesign
from proxfast._matrix._table import as_matrix
from proxfast._options._options import Options
from proxfast._problem._problem import Problem
from proxfast._runtime._team import Team

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")


def data(seed, n, p, count=4):
    """Return columns so alike that features often leave a path again."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    X *= rng.uniform(0.5, 2, p)
    return X + 5, X[:, :4] @ rng.normal(size=(4, count)) + rng.normal(size=(n, count))


def follow(X, Y, alphas):
    """Return predictions of the rows of X, gaps and steps."""
    team = Team(1)
    problem = Problem(as_matrix(X), np.empty((0, len(X))), None, Options(), 10**8)
    shared, Y = SharedDesign(problem, team, 1000), np.ascontiguousarray(Y.T)
    columns = np.ascontiguousarray(standardised(shared.design, X).T)
    homotopy = Homotopy(shared.weights, columns, team, 1e-6, 10_000)
    products = shared.design.products(Y, team)
    found, means, gaps, steps = homotopy.follow(
        Y, products, np.tile(alphas, (len(Y), 1))
    )
    return found + means.sum(axis=1)[:, None, None], gaps, steps


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "p"), [(30, 1), (50, 7), (120, 45), (150, 97), (25, 70)])
def test_predictions(seed, n, p):
    X, Y = data(seed, n, max(p, 4))
    X, alphas = X[:, :p], np.geomspace(20, 0.01, 23)
    found, gaps, _ = follow(X, Y, alphas)
    assert gaps.max() <= 1e-6
    Z = X - X.mean(axis=0)
    for y, predictions in zip(Y.T, found, strict=True):
        _, coef, _ = lasso_path(
            Z, y - y.mean(), alphas=alphas, tol=1e-13, max_iter=10**6
        )
        assert_allclose(predictions, (Z @ coef).T + y.mean(), atol=1e-7)


def test_the_steps_are_about_the_kinks():
    X, Y = data(0, 150, 97)
    *_, steps = follow(X, Y, np.geomspace(20, 1e-3, 50))
    assert 4 * 97 < steps < 4 * 1.6 * 97


def test_the_gap_sees_a_feature_that_was_wrongly_barred():
    X, Y = data(0, 60, 5)
    nudge = np.random.default_rng(1).normal(size=(60, 1))
    _, gaps, _ = follow(np.c_[X, X[:, :1] + 1e-6 * nudge], Y + nudge, [1, 1e-9])
    assert gaps.min() > 1e-2


@pytest.mark.parametrize("seed", range(12))
def test_awkward_columns_and_responses_choose_as_they_would_alone(seed):
    rng = np.random.default_rng(seed)
    X, Y = data(seed, 70, 12)
    dummies = np.eye(3)[np.arange(70) % 3]
    X = np.c_[X, dummies, -X[:, 0], X[:, 1] + X[:, 2], np.ones(70), X[:, 5] + 1e7]
    Y = np.c_[Y + 1e6 * (seed % 2), np.ones(70), X[:, 3]]
    options = {
        "cv": 4,
        "standardize": seed % 3 == 0,
        "scoring": "mae" if seed % 4 == 0 else "deviance",
        "sample_weight": rng.integers(1, 4, 70),
        "penalty_factor": np.r_[rng.uniform(0.5, 2, 11), np.inf, np.ones(7)],
    }
    alphas = np.geomspace(3, 1e-3, 15)
    batch = pf.fit_batch_cv(X, Y, alphas, **options)
    assert "homotopy" in batch.work["route"]
    assert batch.converged.all()
    for i, y in enumerate(Y.T):
        errors = pf.fit_cv(X, y, alphas, **options).mean_error
        assert_allclose(batch.mean_error[i], errors.min(), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0.5},
        {"bounds": (0, None)},
        {"penalty_factor": [0, 1, 1, 1, 1, 1]},
        {"feature_groups": [0, 0, 1, 1, 2, 2]},
        {"penalty": pf.MCP(1.0, 3.0)},
        {"alphas": [1, 0.1, 0]},
    ],
)
def test_other_penalties_go_to_the_engine(options):
    batch = pf.fit_batch_cv(*data(0, 60, 6), cv=3, **options)
    assert "homotopy" not in batch.work["route"]

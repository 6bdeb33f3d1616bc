"""The reported gap bounds the true suboptimality, converged or not."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import Objective

import proxfast as pf
from regression_reference import assert_certified, problem


def check(X, y, alpha, **options):
    objective = Objective(X, y, **options)
    least = objective.least(alpha)
    floor = 1e6 * np.finfo(float).eps * objective.value(0, np.zeros((X.shape[1], 1)), 0)
    for form in (np.asarray, sp.csc_array):
        for max_iter in (1, 2, 4, 8, 16, 100_000):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                model = pf.fit(form(X), y, alpha, max_iter=max_iter, **options)
            reached = objective(model)
            assert (reached - least) / max(reached, floor) <= model.gap + 1e-12
            assert model.converged == (model.gap <= 1e-6)
            expected = [] if model.converged else [pf.ConvergenceWarning]
            assert [warning.category for warning in caught] == expected
        assert model.converged


@pytest.mark.parametrize("alpha", [0.05, 0])
def test_every_option(data, options, alpha):
    check(*data, alpha, **options)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"l1_ratio": 0},
        {"bounds": (0, None)},
        {"penalty_factor": np.r_[0, 0, np.ones(10), 0, 0, 1]},
    ],
    ids=["lasso", "ridge", "non-negative", "free"],
)
@pytest.mark.parametrize("alpha", [0.05, 0])
def test_dependent_columns(alpha, given):
    X, y = problem()
    check(np.c_[X, X[:, 0], X[:, 0] - X[:, 1], -X[:, 2]], y, alpha, **given)


def test_an_unconverged_path_is_whole_and_honest():
    X, y = problem(30, 70)
    with pytest.warns(pf.ConvergenceWarning, match="of 8 alphas") as caught:
        path = pf.fit_path(X, y, 8, max_iter=1)
    assert caught[0].filename == __file__
    assert len(path) == 8
    objective = Objective(X, y)
    for model in path:
        assert 1 - objective.least(model.alpha) / objective(model) <= model.gap + 1e-12


@pytest.mark.parametrize("l1_ratio", [1, 0.1, 0])
def test_large_working_sets_cut_short(l1_ratio):
    X, y = problem(200, 1500)
    best = pf.fit(X, y, 0.01, l1_ratio=l1_ratio, tol=1e-9)
    assert_certified(X, y, [best], l1_ratio)
    objective = Objective(X, y, l1_ratio=l1_ratio)
    # Bounds that never bind keep a ridge from being solved in one step.
    options = {"l1_ratio": l1_ratio, "bounds": None if l1_ratio else (-1e3, 1e3)}
    for max_iter in (1, 5, 25 if l1_ratio else 15):
        with pytest.warns(pf.ConvergenceWarning):
            model = pf.fit(X, y, 0.01, max_iter=max_iter, **options)
        assert 1 - objective(best) / objective(model) <= model.gap + 1e-12

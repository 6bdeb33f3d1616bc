"""From 1024 rows on, a Newton step reads the working set in stretches, in threads."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import KINDS, Objective, assert_same, loss, problem, row_options

import proxfast as pf
from proxfast._problem import _tuning

NAMES = ["logistic", "poisson", "gamma", "group logistic"]


@pytest.fixture(autouse=True)
def _threads_for_small_fits(monkeypatch):
    monkeypatch.setattr(_tuning, "SMALL_WORK", 0)
    monkeypatch.setattr(_tuning, "THREADED_WORK", 0)


def assert_stationary(X, y, model, **options):
    assert model.converged
    assert Objective(X, y, model.alpha, **options).kkt_violation(model) < 1e-4


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("n", [1023, 1024, 1031, 2049, 9001])
@pytest.mark.parametrize("name", NAMES)
def test_paths(name, n, n_threads):
    X, y = problem(KINDS[name], n)
    for options in KINDS[name], KINDS[name] | row_options({}, n):
        path = pf.fit_path(
            X, y, 12, alpha_min_ratio=0.01, tol=1e-11, n_threads=n_threads, **options
        )
        for model in path:
            assert_stationary(X, y, model, **options)


@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_a_large_working_set_takes_short_stretches(name):
    X, y = problem(KINDS[name], 2503, 300)
    options = KINDS[name] | row_options({}, len(y))
    model = pf.fit(X, y, 1e-3, tol=1e-11, n_threads=3, **options)
    assert np.count_nonzero(model.coef) > 200
    assert_stationary(X, y, model, **options)


@pytest.mark.parametrize("name", NAMES)
def test_no_intercept_agrees_with_the_unfused_sparse_route(name):
    X, y = problem(KINDS[name], 3001)
    options = KINDS[name] | row_options({}, 3001)
    options |= {"fit_intercept": False, "tol": 1e-12}
    assert_same(
        pf.fit(X, y, 0.01, **options), pf.fit(sp.csc_array(X), y, 0.01, **options)
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_gap_is_a_bound(name):
    X, y = problem(KINDS[name], 2500)
    options = KINDS[name] | row_options({}, 2500)
    best = pf.fit_path(X, y, 30, tol=1e-12, **options)
    assert_stationary(X, y, best[-1], **options)
    for tol in 0.3, 1e-2, 1e-5:
        path = pf.fit_path(X, y, best.alphas, tol=tol, **options)
        for model, optimum in zip(path, best, strict=True):
            objective = Objective(X, y, model.alpha, **options)
            assert 1 - objective(optimum) / objective(model) <= model.gap + 1e-13


@pytest.mark.parametrize("own_weights", [False, True])
@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_batches(name, own_weights, rng):
    X, y = problem(KINDS[name], 2100)
    Y = np.c_[y, rng.permutation(y), y[::-1], y]
    offsets = 0.3 * rng.standard_normal(Y.shape)
    weights = rng.integers(0, 4, Y.shape if own_weights else len(y))
    options = {"family": name, "tol": 1e-11, "n_threads": 3}
    batch = pf.fit_batch(X, Y, 0.005, sample_weight=weights, offset=offsets, **options)
    for k, model in enumerate(batch):
        w = weights[:, k] if own_weights else weights
        assert_stationary(
            X, Y[:, k], model, family=name, sample_weight=w, offset=offsets[:, k]
        )


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_cross_validation(name):
    X, y = problem(KINDS[name], 3001)
    rows, labels = row_options({}, 3001), np.arange(3001) % 3
    w, offset = rows["sample_weight"], rows["offset"]
    options = {"family": name, "tol": 1e-12}
    cv = pf.fit_cv(X, y, [0.05, 0.01, 0.002], cv=labels, n_threads=3, **options, **rows)
    for fold in range(3):
        train = {"sample_weight": w * (labels != fold), "offset": offset}
        for k, model in enumerate(
            pf.fit_path(X, y, cv.path.alphas, **options, **train)
        ):
            assert_stationary(X, y, model, family=name, **train)
            eta = X @ model.coef + model.intercept + offset
            deviance = 2 * loss(options, y, w * (labels == fold), eta[:, None])
            assert cv.fold_errors[fold, k] == pytest.approx(deviance, rel=1e-5)

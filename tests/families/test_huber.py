"""Huber regression: its optimum, its certificate, its units and its default delta."""

import io
import warnings

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import huber

import proxfast as pf
from proxfast.families import Huber


def problem(n=80, p=10, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1)) + 1
    return X, X[:, :3] @ [3, -2, 1] + 4 + rng.standard_t(2, n)


def delta_of(result):
    return result.family_parameters["delta"]


GROUPS, RANKS = np.arange(10) // 2, np.linspace(2, 1, 10)
PENALTIES = {
    "lasso": ({}, cp.norm1),
    "ridge": ({"l1_ratio": 0}, lambda b: cp.sum_squares(b) / 2),
    "free": ({"penalty_factor": np.r_[0, np.ones(9)]}, lambda b: cp.norm1(b[1:])),
    "none": ({"penalty_factor": np.zeros(10)}, lambda b: 0),
    "groups": (
        {"feature_groups": GROUPS},
        lambda b: 2**0.5 * sum(cp.norm(b[j : j + 2]) for j in range(0, 10, 2)),
    ),
    "slope": ({"penalty": pf.SLOPE(RANKS)}, lambda b: cp.dotsort(cp.abs(b), RANKS)),
}


@pytest.mark.parametrize("delta", [1e-3, 1])
@pytest.mark.parametrize("name", PENALTIES)
def test_the_optimum_and_truncated_gaps_against_cvxpy(name, delta):
    (X, y), (options, penalty), rng = (
        problem(),
        PENALTIES[name],
        np.random.default_rng(1),
    )
    w, offset, alpha = rng.integers(0, 4, 80), rng.standard_normal(80), 0.1 * delta
    b, b0 = cp.Variable(10), cp.Variable()
    losses = cp.huber(y - offset - X @ b - b0, delta) / 2
    objective = w / w.sum() @ losses + alpha * penalty(b)
    cp.Problem(cp.Minimize(objective / delta)).solve("CLARABEL")
    best = objective.value

    def fit(**limits):
        rows = {"sample_weight": w, "offset": offset}
        model = pf.fit(X, y, alpha, family=Huber(delta), **rows, **options, **limits)
        b.value, b0.value = model.coef, model.intercept
        assert model.objective == pytest.approx(objective.value, rel=1e-11)
        assert objective.value - model.gap * model.gap_scale <= best * (1 + 1e-12)
        return model

    assert fit(tol=1e-9).objective == pytest.approx(best, rel=1e-6)
    with warnings.catch_warnings(action="ignore", category=pf.ConvergenceWarning):
        gaps = [fit(max_iter=steps).gap for steps in (1, 2, 4, 8, 16, 32)]
    assert gaps[0] > 1e-6


def test_a_huge_delta_is_least_squares():
    X, y = problem()
    path, squares = pf.fit_path(X, y, 10, family=Huber(1e200)), pf.fit_path(X, y, 10)
    assert_allclose(path.alphas, squares.alphas)
    assert_allclose(path.predict(X), squares.predict(X), atol=1e-5)


@pytest.mark.parametrize("shape", [(80, 10), (40, 120)])
@pytest.mark.parametrize("delta", [None, 0.01])
@pytest.mark.parametrize(("c", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e7)])
def test_units_do_not_matter(shape, delta, c, shift):
    X, y = problem(*shape)
    plain = pf.fit_path(X, y, 10, family=Huber(delta), tol=1e-9)
    moved = pf.fit_path(
        X, c * y + shift, 10, family=Huber(delta and c * delta), tol=1e-9
    )
    assert delta_of(moved) == pytest.approx(c * delta_of(plain), rel=1e-6)
    assert_allclose(moved.alphas, c * plain.alphas, rtol=1e-6)
    assert_allclose((moved.predict(X) - shift) / c, plain.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "delta", "ceiling"),
    [
        ((500, 20), 1, 36),
        ((500, 20), 1e-5, 750),
        ((50, 200), 1, 54),
        ((50, 200), 1e-5, 550),
    ],
)
def test_work_along_a_path(shape, delta, ceiling):
    path = pf.fit_path(*problem(*shape), 20, family=Huber(delta))
    assert path.converged.all()
    assert path.work["hessians"] <= ceiling


def test_a_fit_with_no_inlier_is_certified():
    model = pf.fit([[1], [0], [0], [1]], [0, 1, 5, 9], 1, family=Huber(1e-3))
    assert model.converged
    assert 1 < model.intercept < 5


def test_a_fit_at_the_end_of_a_flat_stretch_is_certified():
    for seed in range(10):
        X, y = problem(30, 3, seed)
        X = np.c_[X, np.arange(30) < 2]  # Only two outliers, one each way, have this.
        y[:2] += 10, 40
        assert pf.fit(X, y, 0, family=Huber(0.5)).converged


@pytest.mark.parametrize(
    ("delta", "form"), [(1, np.array), (1e-3, np.array), (1, da.array)]
)
def test_it_does_not_matter_how_far_an_outlier_lies(delta, form):
    X, y = problem(301, 8)
    near, far = (
        pf.fit(
            form(X), y + size * (np.arange(301) < 5), 0.05 * delta, family=Huber(delta)
        )
        for size in (1e3, 1e36)
    )
    assert_allclose(far.predict(X), near.predict(X), atol=1e-5)


def test_the_default_delta_reproduces_itself():
    X, y = problem(300, 5)
    model = pf.fit(X, y, 0, family="huber")
    scale = np.median(np.abs(y - model.predict(X))) / 0.6745
    assert delta_of(model) == pytest.approx(1.345 * scale, rel=0.01)


@pytest.mark.parametrize(("n", "p", "most"), [(1000, 20, 1.2), (200, 1000, 1.6)])
def test_the_default_delta_follows_the_noise_and_not_the_signal(n, p, most):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = X[:, :5] @ np.full(5, 100) + rng.standard_normal(n)
    y[: n // 20] += 1e6
    assert 0.8 < delta_of(pf.fit(X, y, 1, family="huber")) / 1.345 < most


def test_every_function_takes_the_same_delta():
    X, y = problem()
    delta = delta_of(pf.fit(X, y, 0.3, family="huber", l1_ratio=0.5))
    assert delta_of(
        pf.fit_path(sp.csc_array(X), y, 3, family="huber")
    ) == pytest.approx(delta)
    found, given = (pf.fit_cv(X, y, 20, cv=3, family=Huber(d)) for d in (None, delta))
    assert delta_of(found.model()) == delta
    assert_allclose(found.mean_error, given.mean_error)


@pytest.mark.parametrize(
    "y", [np.full(80, 3.0), np.arange(80) // 70, problem()[0][:, 0]]
)
def test_a_y_without_noise_still_has_a_delta(y):
    assert pf.fit_path(problem()[0], y, 5, family="huber").converged.all()


def test_each_problem_of_a_batch_has_its_own_delta_and_keeps_it():
    X, y = problem()
    Y, file = np.c_[y, 1e4 * problem(seed=1)[1]], io.BytesIO()
    batch = pf.fit_batch(X, Y, [0.1, 1e3], family="huber")
    batch.save(file)
    file.seek(0)
    again = pf.fit_batch(X, Y, batch.alphas, family=Huber(delta_of(batch)))
    for result in batch, pf.load(file), again:
        for i in range(2):
            alone = pf.fit(X, Y[:, i], batch.alphas[i], family="huber")
            assert delta_of(result[i]) == pytest.approx(delta_of(alone))
            assert_allclose(result[i].predict(X), alone.predict(X), rtol=1e-5)


def test_a_batch_cross_validates_as_each_problem_does():
    X, y = problem()
    options = {"family": "huber", "cv": np.arange(80) % 3}
    batch = pf.fit_batch_cv(X, np.c_[y, 100 * y], 20, **options)
    alone = pf.fit_cv(X, y, 20, **options).model()
    assert_allclose(batch.alphas, [alone.alpha, 100 * alone.alpha], rtol=1e-6)


def test_scores_and_a_start():
    (X, y), offset = problem(), np.linspace(0, 9, 80)
    options = {"family": Huber(0.7), "offset": offset}
    model = pf.fit(X, y, 0.05, **options)
    misses, scores = y - model.predict(X, offset), model.evaluate(X, y, offset=offset)
    assert scores["deviance"] == pytest.approx(2 * huber(0.7, misses).mean())
    assert scores["r2"] == pytest.approx(1 - np.mean(misses**2) / y.var())
    assert pf.fit(X, y, 0.05, start=model, **options).n_iter <= 1


@pytest.mark.parametrize(
    ("delta", "c", "shift"), [(1, 1, 0), (1, 1e-8, 0), (1, 1, 1e8), (0.01, 1e8, 0)]
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_dask_agrees(delta, c, shift, fit_intercept):
    X, y = problem(301, 6)  # An even count leaves the median a whole interval.
    y, chunked = c * y + shift * fit_intercept, da.from_array(X, (150, 6))
    options = {"family": Huber(c * delta), "fit_intercept": fit_intercept}
    options |= {"offset": c * np.cos(np.arange(301)), "alpha_min_ratio": 0.05}
    lazy, held = (pf.fit_path(each, y, 4, **options) for each in (chunked, X))
    assert_allclose(lazy.alphas, held.alphas, rtol=1e-6)
    assert_allclose(lazy.objective, held.objective, rtol=2e-6)
    assert_allclose(lazy.null_deviance, held.null_deviance, rtol=2e-6)
    assert_allclose(lazy.intercept, held.intercept, atol=1e-3 * c)


def test_cross_validation_on_dask_agrees():
    X, y = problem(100, 6)
    options = {"family": Huber(1), "cv": np.arange(100) % 2, "offset": X[:, 0]}
    with warnings.catch_warnings(action="ignore", category=pf.GridEdgeWarning):
        lazy, held = (
            pf.fit_cv(each, y + 1e6, [0.3, 0.1], **options)
            for each in (da.from_array(X, (50, 6)), X)
        )
    assert_allclose(lazy.mean_error, held.mean_error, rtol=1e-5)


def test_refusals():
    X, y = problem()
    for delta in 0, -1, np.inf, np.nan, [1, 0]:
        with pytest.raises(ValueError, match="delta"):
            Huber(delta)
    with pytest.raises(ValueError, match="only a batch"):
        pf.fit(X, y, 1, family=Huber([1, 2]))
    with pytest.raises(ValueError, match="each of the 2 problems"):
        pf.fit_batch(X, np.c_[y, y], 1, family=Huber([1, 2, 3]))
    with pytest.raises(ValueError, match="one delta for data on Dask"):
        pf.fit(da.from_array(X), y, 1, family="huber")
    with pytest.raises(ValueError, match="huber"):
        pf.fit_cv(X, y, cv="loo", family="huber")
    with pytest.raises(ValueError, match="no bic"):
        pf.fit_path(X, y, 3, family="huber").criterion("bic")

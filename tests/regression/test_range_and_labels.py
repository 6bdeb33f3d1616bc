"""Ties, labels and scales that must not pass silently as something else."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")


def problem(seed=0, n=80, p=5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :3] @ [3, -2, 1] + rng.standard_normal(n)


@pytest.mark.parametrize("seed", range(10))
def test_rounding_does_not_choose_the_relaxed_alpha(seed):
    X, y = problem(seed, p=8)
    dense, sparse = (pf.fit_cv(A, y, relax=True) for A in (X, sp.csc_array(X)))
    assert dense.alpha_min == pytest.approx(sparse.alpha_min)
    assert dense.gamma_min == sparse.gamma_min


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_cross_validation_at_an_extreme_scale(scale):
    X, y = problem()
    plain, scaled = pf.fit_cv(X, y), pf.fit_cv(X, y * scale)
    assert scaled.alpha_min / scale == pytest.approx(plain.alpha_min)
    assert scaled.alpha_1se / scale == pytest.approx(plain.alpha_1se)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda X, y: pf.fit(X * 1e-200, y * 1e200, 0),
        lambda X, y: pf.fit(X * 1e200, y * 1e-200, 0),
        lambda X, y: pf.fit(X * 1e-305, y, 0),
        lambda X, y: pf.fit(sp.csc_array(X * 1e-305), y, 0),
        lambda X, y: pf.fit(X, y * 1e-305, 0),
        lambda X, y: pf.fit_path(X * 1e200, y * 1e200),
        lambda X, y: pf.fit_cv(X, y * 1e170),
    ],
)
def test_results_beyond_float64_are_refused(attempt):
    with pytest.raises(ValueError, match="rescale"):
        attempt(*problem())


def test_one_split_has_no_standard_error():
    result = pf.fit_cv(*problem(), cv=[(np.arange(60), np.arange(60, 80))])
    assert np.isnan(result.standard_error).all()
    assert result.alpha_1se == result.alpha_min


def test_a_mislabelled_series_is_refused():
    X, y = problem()
    factor = pd.Series([np.inf, 1, 1, 1, 1], index=list("edcbA"))
    with pytest.raises(ValueError, match="labels of penalty_factor"):
        pf.fit(pd.DataFrame(X, columns=list("abcde")), y, 0.1, penalty_factor=factor)


def test_stacked_frames_share_their_columns():
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcde"))
    assert pf.fit_batch([frame, frame], [y, y], 0.1).feature_names == list("abcde")
    with pytest.raises(ValueError, match="same columns"):
        pf.fit_batch([frame, frame[list("edcba")]], [y, y], 0.1)


def test_unusual_frames_equal_their_numbers():
    X, y = problem()
    X = np.round(X)
    X[:, 4] = X[:, 4] > 0
    kinds = [pd.SparseDtype(float, 0)] * 4 + [pd.SparseDtype(bool, False)]
    sparse = pd.DataFrame(X).astype(dict(enumerate(kinds)))
    for frame in (sparse, pl.DataFrame(X).cast(pl.Int128)):
        np.testing.assert_allclose(pf.fit(frame, y, 0.1).coef, pf.fit(X, y, 0.1).coef)


def test_a_sparse_outlier_without_weight_has_no_effect():
    X, y = problem()
    X *= 1e-10
    expected = pf.fit(X[1:], y[1:], 1e-11)
    X[0, 0] = 1e300
    model = pf.fit(sp.csc_array(X), y, 1e-11, sample_weight=np.arange(80) > 0)
    np.testing.assert_allclose(model.coef, expected.coef)


def test_bounds_that_exclude_zero_do_not_raise_the_floor_of_the_gap():
    # At the lower bounds the loss is 1e12 times y's, until the twin columns cancel.
    X, y = problem()
    X = np.c_[X, 1e6 * X[:, 4], -1e6 * X[:, 4]]
    lower = np.r_[np.full(5, -np.inf), 1, 0]
    with pytest.warns(pf.ConvergenceWarning):
        early = pf.fit(X, y, 1e-3, bounds=(lower, None), max_iter=1)
    best = pf.fit(X, y, 1e-3, bounds=(lower, None))

    def objective(model):
        return (
            np.mean((y - model.predict(X)) ** 2) / 2 + 1e-3 * np.abs(model.coef).sum()
        )

    assert early.gap >= 1 - objective(best) / objective(early) > 1e-3

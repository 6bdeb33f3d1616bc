"""Bad data and options are refused by name, by all four functions."""

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from regression_reference import problem

X, y = problem()
CALLS = {
    "fit": lambda X, y, alpha=0.1, **more: pf.fit(X, y, alpha, **more),
    "path": lambda X, y, alpha=0.1, **more: pf.fit_path(X, y, [alpha] * 10, **more),
    "cv": lambda X, y, alpha=0.1, **more: pf.fit_cv(X, y, [alpha] * 10, cv=2, **more),
    "batch": lambda X, y, alpha=0.1, **more: pf.fit_batch(X, y[:, None], alpha, **more),
}


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


@pytest.mark.parametrize("weight", [None, 1, 0])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_non_finite_cell_is_located(call, form, value, weight):
    bad = X.copy()
    bad[3, 7] = value
    weights = None if weight is None else np.where(np.arange(60) == 3, weight, 1)
    with pytest.raises(ValueError, match=r"column 7 .* row 3"):
        call(form(bad), y, sample_weight=weights)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (X, np.r_[np.inf, y[1:]], "[yY] must be finite"),
        (X, np.r_[np.nan, y[1:]], "[yY] must be finite"),
        (X, y[:-1], "60"),
        (X[:, 0], y, "matrix"),
        (X[:, :0], y, "empty"),
        (X + 0j, y, "real"),
        (X.astype(str), y, "real"),
        (np.ma.masked_greater(X, 2), y, "masked"),
    ],
)
def test_bad_data(call, X, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(X, y)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "alpha": [-0.1, np.nan, np.inf, "1"],
        "family": ["probit", None],
        "l1_ratio": [-0.1, 1.1, np.nan],
        "fit_intercept": ["no", None],
        "standardize": ["yes"],
        "sample_weight": [-np.ones(60), np.zeros(60), np.ones(59), y * np.nan],
        "offset": [np.ones(59), y * np.inf],
        "penalty_factor": [-np.ones(12), np.ones(11), np.nan],
        "bounds": [(1, 0), 0, (0, 1, 2), (np.nan, 1), (np.zeros(11), None)],
        "start": [np.zeros(12)],
        "tol": [-1, np.nan],
        "max_iter": [0, 1.5],
        "n_threads": [0, 1.5],
        "progress": ["yes"],
        "lamda": [1],
    }.items(),
)
def test_bad_option(call, name, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=name):
            call(X, y, **{name: value})


def test_contradictory_options(call):
    with pytest.raises(ValueError, match=r"penalty_factor.*bounds"):
        call(X, y, penalty_factor=np.inf, bounds=(1, 2))
    with pytest.raises(ValueError, match="start has 5 features"):
        call(X, y, start=pf.fit(X[:, :5], y, 0.1))


def test_matrix_response_points_to_the_alternatives():
    with pytest.raises(ValueError, match=r"(?=.*fit_batch)(?=.*multitask)"):
        pf.fit(X, X[:, :2], 0.1)


@pytest.mark.parametrize(
    ("alphas", "ratio"),
    [(0, None), (0.5, None), ([], None), ([[1]], None), ([1], 0.1), (9, 1), (9, 0)],
)
def test_bad_grid(alphas, ratio):
    with pytest.raises((TypeError, ValueError), match="alpha"):
        pf.fit_path(X, y, alphas, alpha_min_ratio=ratio)


def test_a_borrowed_option_points_to_ours(call):
    with pytest.raises(TypeError, match=r"'weights' \(use sample_weight\)"):
        call(X, y, weights=np.ones(len(y)))


@pytest.mark.parametrize("dtype", [str, object])
def test_labels_point_to_a_family(dtype):
    with pytest.raises(TypeError, match='use family="logistic"'):
        pf.fit(X, np.where(y > 0, "yes", "no").astype(dtype), 0.1)

"""`fit_batch_cv` against plain loops of `fit_cv`."""

import io
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

import proxfast as pf
from proxfast._matrix import _matrix

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")

N, P = 48, 8
ROWS = np.arange(N)


def data(n=N, p=P, count=3):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + 1
    Y = X[:, :3] @ rng.standard_normal((3, count)) + rng.standard_normal((n, count))
    return X, Y * rng.uniform(0.3, 1, count)


def assert_agrees(batch, i, alone, rule="min"):
    model = alone.model(rule)
    at = np.flatnonzero(alone.path.alphas == model.alpha)[0]
    assert_allclose(batch.alphas[i], model.alpha, rtol=1e-7)
    assert_allclose(batch.mean_error[i], alone.mean_error[at], rtol=1e-4, atol=1e-20)
    assert_allclose(batch.standard_error[i], alone.standard_error[at], 1e-3, 1e-20)
    assert_allclose(batch[i].coef, model.coef, atol=1e-4)
    assert batch.converged[i]


def check(X, Y, alphas=12, rule="min", **options):
    options = {"cv": 4, "tol": 1e-10} | options
    batch = pf.fit_batch_cv(X, Y, alphas, rule=rule, **options)
    for i in range(Y.shape[1]):
        assert_agrees(batch, i, pf.fit_cv(X, Y[:, i], alphas, **options), rule)
    return batch


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(N, P), (N, 70), (N, 3)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rule": "1se", "standardize": True},
        {"fit_intercept": False, "scoring": "mae", "random_state": 3},
        {"sample_weight": ROWS % 4, "offset": np.sin(ROWS), "groups": ROWS // 3},
        {"alphas": [0.01, 3, 0.3, 0.1], "cv": ROWS % 3, "bounds": (-0.2, 1)},
        {"cv": TimeSeriesSplit(3), "alpha_min_ratio": 0.01},
        {"cv": ShuffleSplit(5, test_size=0.4, random_state=0), "rule": "1se"},
    ],
)
def test_least_squares(shape, l1_ratio, options):
    check(*data(*shape), l1_ratio=l1_ratio, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty_factor": [0, 0, 1, 2, np.inf, 1, 1, 1]},
        {"penalty_factor": [3, 1, 1, 2, np.inf, 1, 1, 1], "l1_ratio": 0},
        {"feature_groups": np.arange(P) // 2},
        {"alphas": [1, 0.1, 0], "l1_ratio": 0},
    ],
)
def test_penalties(options):
    check(*data(), **options)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_sparse_matrices_and_factors(l1_ratio):
    X, Y = data()
    check(sp.csr_array(X * (X > 1)), Y, l1_ratio=l1_ratio)
    frame = pd.DataFrame({"x": X[:, 0], "f": pd.Categorical(ROWS % 3)})
    check(frame, Y, l1_ratio=l1_ratio, cv=KFold(3))


@pytest.mark.parametrize("shape", [(N, P), (N, 70)])
def test_a_ridge_stays_in_the_eigenbasis(shape):
    X, Y = data(*shape)
    work = pf.fit_batch_cv(X, Y, l1_ratio=0, cv=4).work
    assert {"spectral", "kernel"} & set(work["route"])
    assert work["passes"] < 30  # for 1200 fits


@pytest.mark.parametrize("shape", [(90, 40), (60, 90)])
def test_a_long_grid_of_ridges_has_the_errors_of_plain_solves(shape):
    (X, Y), alphas = data(*shape), np.geomspace(30, 0.03, 100)
    folds, errors = np.arange(len(X)) % 3, 0
    for fold in range(3):
        centre, mean = X[folds != fold].mean(axis=0), Y[folds != fold].mean(axis=0)
        A, Z = X[folds != fold] - centre, Y[folds != fold] - mean
        ridges = len(A) * alphas[:, None, None] * np.eye(shape[1])
        coef = np.linalg.solve(A.T @ A + ridges, A.T @ Z)
        misses = (X[folds == fold] - centre) @ coef + mean - Y[folds == fold]
        errors += (misses**2).mean(axis=1) / 3
    batch = pf.fit_batch_cv(X, Y, alphas, cv=folds, l1_ratio=0)
    assert_array_equal(batch.alphas, alphas[errors.argmin(axis=0)])
    assert_allclose(batch.mean_error, errors.min(axis=0), rtol=1e-10)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_constant_response(l1_ratio):
    X, Y = data()
    Y[:, 1] = 0
    assert check(X, Y, l1_ratio=l1_ratio).mean_error[1] == 0


@pytest.mark.parametrize("shape", [(N, P), (N, 70)])
@pytest.mark.parametrize("gains", [(1.05, 1), (1, 1.05)])
def test_a_wrong_eigendecomposition_is_noticed(monkeypatch, shape, gains):
    (X, Y), eigh = data(*shape), np.linalg.eigh
    options = {"alphas": 12, "cv": 4, "l1_ratio": 0, "tol": 1e-10}
    sound = pf.fit_batch_cv(X, Y, **options)
    monkeypatch.setattr(
        np.linalg, "eigh", lambda M: [*map(np.multiply, eigh(M), gains)]
    )
    batch = pf.fit_batch_cv(X, Y, **options)
    assert_allclose(batch.mean_error, sound.mean_error, rtol=1e-4)


def test_a_ridge_that_rounding_hides_goes_to_the_engine():
    X, Y = data()
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    Y[:, 0] = X[:, 0] - X[:, 1]
    options = {"alphas": [1e-15], "l1_ratio": 0, "cv": 4, "tol": 1e-8}
    batch = pf.fit_batch_cv(X, Y[:, :1], **options)
    alone = pf.fit_cv(X, Y[:, 0], **options)
    assert_allclose(batch.mean_error, alone.mean_error, rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "logistic", "scoring": "auc"},
        {"family": "logistic", "cv": StratifiedKFold(3), "rule": "1se"},
        {"family": "multinomial"},
        {"family": "poisson", "exposure": 1 + ROWS % 2},
        {"family": "cox", "strata": ROWS % 2},
        {"multitask": True},
    ],
)
def test_families(options):
    X, Y = data(count=2)
    ranks = Y.argsort(axis=0).argsort(axis=0)
    Y = {
        "logistic": np.where(ranks > 20, "yes", "no"),
        "multinomial": ranks // 16,
        "poisson": ranks // 10,
        "cox": np.stack([ranks + 1, ranks % 4 > 0], axis=2),
        None: np.stack([Y, Y**2], axis=2),
    }[options.get("family")]
    check(X, Y, 5, alpha_min_ratio=0.05, **options)


def test_a_stack_with_its_own_weights():
    X, Y = data()
    stack, weights = np.stack([X, X[:, ::-1], X**2]), (ROWS + np.c_[:3]) % 4
    batch = pf.fit_batch_cv(stack, Y.T, 8, cv=3, sample_weight=weights)
    for i in range(3):
        alone = pf.fit_cv(stack[i], Y[:, i], 8, cv=3, sample_weight=weights[i])
        assert_agrees(batch, i, alone)


def test_folds_that_can_be_drawn_only_once_serve_every_problem():
    X, Y = data()
    Y, options = np.tile(Y[:, :1] > np.median(Y[:, 0]), 2), {"family": "logistic"}
    for drawn in {"cv": KFold(3).split(X)}, {"cv": 3, "random_state": None}:
        batch = pf.fit_batch_cv(X, Y, [0.1, 0.05], **drawn, **options)
        assert batch.mean_error[0] == batch.mean_error[1]


def test_a_problem_without_a_solution_spoils_no_other():
    X, Y = data()
    Y = np.round(np.abs(Y)) * [1, 0, 1]
    with pytest.warns(pf.ConvergenceWarning, match="1 of 3"):
        batch = pf.fit_batch_cv(X, Y, 5, cv=3, family="poisson")
    assert_array_equal(batch.converged, [True, False, True])
    assert_array_equal(np.isnan(batch.mean_error), [False, True, False])


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("budget", [3000, 100_000])
def test_waves_and_threads_change_nothing(monkeypatch, l1_ratio, budget):
    X, Y = data(count=40)
    options = {"alphas": 10, "cv": 4, "l1_ratio": l1_ratio, "tol": 1e-10}
    whole = pf.fit_batch_cv(X, Y, n_threads=1, **options)
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", budget)
    monkeypatch.setattr("proxfast._problem._tuning.THREADED_WORK", 0)
    pieces = pf.fit_batch_cv(X, Y, n_threads=3, **options)
    assert_allclose(pieces.alphas, whole.alphas)
    assert_allclose(pieces.mean_error, whole.mean_error, rtol=1e-5)


def test_memory_grows_only_with_the_result(monkeypatch):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 8_000_000)
    peaks = []
    for count in 500, 2000:
        X, Y = data(count=count)
        tracemalloc.start()
        pf.fit_batch_cv(X, Y, cv=3, l1_ratio=0, n_threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # One curve of errors would take 800 bytes.
    assert peaks[1] - peaks[0] < 400 * 1500


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_absolute_errors_on_many_rows_keep_to_the_budget(monkeypatch, l1_ratio):
    X, Y = data(n=20_000, p=3, count=2)
    options = {"cv": 2, "scoring": "mae", "l1_ratio": l1_ratio, "n_threads": 1}
    whole = pf.fit_batch_cv(X, Y, **options)
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 4_000_000)
    monkeypatch.setattr("proxfast._problem._scoring.SCORED_ENTRIES", 10_000)
    tracemalloc.start()
    pieces = pf.fit_batch_cv(X, Y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6  # One path's predictions would take 8 MB.
    assert_allclose(pieces.mean_error, whole.mean_error, rtol=1e-6)


@pytest.mark.parametrize("lazy_X", [False, True])
def test_dask(lazy_X):
    X, Y = data(count=5)
    options = {"alphas": 8, "cv": 3, "groups": ROWS // 2, "rule": "1se"}
    given = da.from_array(X, chunks=(20, P)) if lazy_X else X
    batch = pf.fit_batch_cv(given, da.from_array(Y, chunks=(N, 2)), **options)
    del options["rule"]
    for i in range(5):
        assert_agrees(batch, i, pf.fit_cv(X, Y[:, i], **options), "1se")


def test_errors_are_tabled_and_saved():
    batch, stream = pf.fit_batch_cv(*data(), 8, scoring="mae"), io.BytesIO()
    batch.save(stream)
    stream.seek(0)
    for copy in pf.load(stream), pickle.loads(pickle.dumps(batch)):
        assert copy.scoring == "mae"
        assert_array_equal(copy.table()["error"], batch.mean_error)
        assert_array_equal(copy.table()["standard_error"], batch.standard_error)
    assert "error" not in pf.fit_batch(*data(), 0.1).table()


def test_warnings_count_the_problems():
    with pytest.warns(pf.GridEdgeWarning, match="3 of 3 problems"):
        pf.fit_batch_cv(*data(), 3, alpha_min_ratio=0.8)
    with pytest.warns(pf.ConvergenceWarning) as caught:
        pf.fit_batch_cv(*data(), [1e-3], max_iter=1)
    assert any("3 of 3 problems, in some fold" in str(w.message) for w in caught)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rule": "best"}, "rule"),
        ({"scoring": "auc"}, "scoring must be one of"),
        ({"relax": True}, "does not take relax"),
        ({"cv": "loo"}, 'does not take cv="loo"'),
        ({"l1_ratio": [0.5, 1]}, "a list of l1_ratio"),
        ({"groups": da.arange(N)}, "in memory"),
        ({"cv": StratifiedKFold(3)}, "without y"),
        ({"offset": np.ones((N, 3)) * [0, 1e200, 0]}, "problem 1, squared errors"),
    ],
)
def test_refusals(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        pf.fit_batch_cv(*data(), **options)


def test_groups_must_be_in_the_order_of_the_rows():
    X, Y = data()
    with pytest.raises(ValueError, match="groups"):
        pf.fit_batch_cv(pd.DataFrame(X), Y, groups=pd.Series(ROWS // 2)[::-1])

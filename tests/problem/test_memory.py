"""The routes for dense solutions keep to the memory budget.

The least budget is lowered, so that small data stands for large. Each limit is the
budget, the result and a stated number of vectors of length n or p.
"""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from ridge_reference import classes, text

import proxfast as pf
from proxfast._matrix import _matrix
from proxfast._matrix._mixed import FactorDesign, JoinedDesign
from proxfast._runtime._team import Team
from regression_reference import problem

pytestmark = [
    pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning"),
    pytest.mark.usefixtures("one_blas_thread"),
]
VECTORS = 30


@pytest.fixture(autouse=True)
def _no_least_budget(monkeypatch):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 0)


def traced(call, *arguments, **options):
    """Return a call's result, and the most bytes that it held."""
    tracemalloc.start()
    try:
        return call(*arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_within_budget(X, route, result, peak):
    assert np.all(result.converged)
    assert route in result.work["route"]
    limit = 0.6 * X.nbytes + 8 * VECTORS * sum(X.shape) + 12 * result.coef.size
    # The floor shows that the workspace is traced.
    assert 8 * max(X.shape) < peak <= limit < X.nbytes


@pytest.fixture(scope="module", params=[(10_000, 200), (200, 10_000)], ids=str)
def large(request):
    return problem(*request.param)


@pytest.fixture(scope="module")
def tall():
    return classes(52_000, 160, 2)


@pytest.mark.parametrize("alphas", [1, 10])
def test_ridge_path(large, alphas):
    X, y = large
    assert_within_budget(X, "spectral", *traced(pf.fit_path, X, y, alphas, l1_ratio=0))


def test_a_lone_fit_lets_go_of_its_sketch_before_it_forms_a_gram_matrix(rng):
    X = rng.standard_normal((6000, 850))
    y = X @ rng.standard_normal(850)
    direct = traced(pf.fit_path, X, y, np.linspace(0.02, 0.01, 10), n_threads=1)[1]
    model, peak = traced(pf.fit, X, y, 0.01, n_threads=1)
    assert {"sketch", "gram"} <= set(model.work["route"])
    assert peak < direct + X.size  # The sketch takes two bytes for each entry.


def test_ridge_cv(large):
    X, y = large
    cv, peak = traced(pf.fit_cv, X, y, np.geomspace(9, 1, 10), cv=3, l1_ratio=0)
    assert_within_budget(X, "spectral", cv.path, peak)


def test_ridge_batch(large):
    X, y = large
    Y = np.outer(y, np.arange(1, 21))
    fitted = traced(pf.fit_batch, X, Y, 0.1, l1_ratio=0, n_threads=1)
    assert_within_budget(X, "spectral", *fitted)


def test_row_space():
    X, y = classes(200, 10_000, 2)
    fitted = traced(pf.fit, X, y, 0.1, l1_ratio=0, family="logistic")
    assert_within_budget(X, "row space", *fitted)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4")])
def test_tall_logistic(tall, order, dtype, l1_ratio):
    X, y = tall[0].astype(dtype, order), tall[1]
    fitted = traced(pf.fit, X, y, 1e-4, l1_ratio=l1_ratio, family="logistic")
    assert_within_budget(X, "subsample", *fitted)


def test_many_classes():
    X, y = classes(8000, 150, 4)
    model, peak = traced(pf.fit, X, y, 1e-3, l1_ratio=0, family="multinomial")
    assert "kronecker" in model.work["route"]
    assert peak <= 0.6 * X.nbytes + 8 * VECTORS * 4 * sum(X.shape)


def test_dual_descent_copies_its_rows_at_most_once():
    X, score = text(2000, 4000, 400)
    model, peak = traced(pf.fit, X, score > 0, 1e-3, l1_ratio=0, family="logistic")
    assert "dual descent" in model.work["route"]
    size = X.data.nbytes + X.indices.nbytes
    assert peak <= 1.6 * size + 8 * VECTORS * sum(X.shape)


@pytest.mark.parametrize(("budget", "is_dense"), [(1e6, False), (8e6, True)])
def test_a_sparse_ridge_is_made_dense_only_within_the_budget(
    budget, is_dense, monkeypatch
):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", int(budget))
    X, y = problem(150, 1500, density=0.3)
    path, peak = traced(pf.fit_path, sp.csc_array(X), y, 10, l1_ratio=0)
    assert ("spectral" in path.work["route"]) == is_dense
    assert peak <= budget + 8 * VECTORS * sum(X.shape) + 12 * path.coef.size


def test_stretches_of_a_wide_matrix_by_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 1100), np.float32).T
    y = X[:, 0] + rng.standard_normal(len(X)) > 0
    options = {"family": "logistic", "l1_ratio": 0, "bounds": (-9, 9), "n_threads": 4}
    model, peak = traced(pf.fit, X, y, 1, **options)
    assert model.converged
    assert 8 * max(X.shape) < peak <= 0.6 * X.nbytes + 8 * 2 * VECTORS * sum(X.shape)


def test_cross_tabulation_of_many_small_factors():
    n, count, budget = 10_000, 200, 1 << 22
    draws = np.random.default_rng(0).integers(0, 2, (count, n))
    codes = (draws + 2 * np.arange(count)[:, None]).astype(np.intc)
    factors = FactorDesign(codes, 2 * count, None, True, budget)
    factors.shares()
    design = JoinedDesign((n, 2 * count), factors, [], None, True, budget)
    _, peak = traced(design.tabulate, Team(1))
    gram = 8 * (2 * count) ** 2  # It is held twice.
    assert gram < peak <= budget + 2 * gram

"""Sparse X: its conversion to columns, and products with several outputs at once."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf
from proxfast._matrix._table import as_matrix
from proxfast._runtime._team import Cancelled
from proxfast._runtime._threads import team_of


def scattered(rng, n, p, density):
    return rng.uniform(0.5, 2, (n, p)) * (rng.random((n, p)) < density)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
@pytest.mark.parametrize("entries", [0, 30, 60_000])
def test_unsorted_and_repeated_entries_convert_as_for_scipy(
    entries, dtype, threads, rng
):
    n, p = 3001, 97
    starts = np.r_[0, np.sort(rng.integers(0, entries + 1, n - 1)), entries]
    values = rng.integers(1, 5, entries).astype(dtype)
    repeated = sp.csr_array((values, rng.integers(0, p, entries), starts), (n, p))
    distinct = sp.csr_array(repeated.toarray())[:, rng.permutation(p)]
    for X in repeated, distinct:
        given = X.indices.copy()
        with team_of(threads) as team:
            columns = as_matrix(X).by_columns(team)
        assert_array_equal(X.indices, given)
        assert_array_equal(columns.toarray(), X.toarray())
        assert sp.csc_array(columns.copy()).has_canonical_format


def test_a_conversion_can_be_stopped_and_begun_again(rng):
    X = scattered(rng, 3000, 20, 0.2)
    matrix = as_matrix(sp.csr_array(X))
    with team_of(1) as team:
        team.cancel()
        with pytest.raises(Cancelled):
            matrix.by_columns(team)
    assert_array_equal(matrix.data.toarray(), X)


@pytest.mark.parametrize("shape", [(9001, 30, 0.2), (700, 150, 0.03)])
@pytest.mark.parametrize("outputs", [3, 8, 11])
@pytest.mark.parametrize(
    "options",
    [
        {"family": "multinomial", "l1_ratio": 0},
        {"family": "multinomial", "l1_ratio": 0.5},
        {"family": "multinomial", "multitask": True},
        {"multitask": True},
    ],
    ids=["ridge", "elastic net", "grouped classes", "tasks"],
)
def test_several_outputs_fit_as_on_the_dense_matrix(shape, outputs, options, rng):
    X = scattered(rng, *shape)
    y = X @ rng.standard_normal((shape[1], outputs)) + rng.gumbel(
        size=(len(X), outputs)
    )
    y = y.argmax(axis=1) if "family" in options else y
    weights = rng.integers(0, 3, len(X))
    options = options | {"sample_weight": weights, "tol": 1e-11, "n_threads": 2}
    model = pf.fit(sp.csr_array(X), y, 1e-3, **options)
    expected = pf.fit(X, y, 1e-3, **options)
    assert model.converged
    assert model.objective == pytest.approx(expected.objective, rel=1e-10)
    assert_allclose(model.predict(X[:5]), expected.predict(X[:5]), atol=1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_tall_least_squares_reads_its_rows_only_for_the_gram_matrix(fit_intercept, rng):
    X = scattered(rng, 9001, 30, 0.1)
    X[:, 3] += 1e6
    y = X[:, :5] @ [1, -2, 3, 0, 1] + rng.standard_normal(len(X))
    options = {"fit_intercept": fit_intercept, "standardize": fit_intercept}
    path = pf.fit_path(sp.csr_array(X), y, 20, **options)
    expected = pf.fit_path(X, y, path.alphas, tol=1e-12, **options)
    assert "gram" in path.work["route"]
    assert path.work["passes"] <= (0 if fit_intercept else 20)
    assert_allclose(path.objective, expected.objective, rtol=1e-6)

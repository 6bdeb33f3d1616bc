"""Different ways to pose one problem have one answer."""

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from reference import assert_close
from regression_reference import assert_same_fit, problem

ALPHAS = np.geomspace(2, 0.02, 12)


def test_dense_equals_sparse(data, options):
    X, y = data
    paths = (pf.fit_path(A, y, 12, **options) for A in (X, sp.csr_array(X)))
    for dense, sparse in zip(*paths, strict=True):
        assert sparse.alpha == pytest.approx(dense.alpha, rel=1e-9)
        assert_same_fit(sparse, dense)


def test_weights_equal_repeated_rows(data, options, rng):
    X, y = data
    counts = options.pop("sample_weight", rng.integers(0, 4, len(y)))
    weighted = pf.fit(X, y, 0.1, sample_weight=counts, **options)
    if "offset" in options:
        options["offset"] = options["offset"].repeat(counts)
    repeated = pf.fit(X.repeat(counts, 0), y.repeat(counts), 0.1, **options)
    assert_same_fit(weighted, repeated)


def test_path_equals_single_fits_equals_batch(data, options):
    X, y = data
    path = pf.fit_path(X, y, ALPHAS, **options)
    batch = pf.fit_batch(X, np.tile(y[:, None], 12), ALPHAS, **options)
    for i, alpha in enumerate(ALPHAS):
        single = pf.fit(X, y, alpha, **options)
        assert_same_fit(path[i], single)
        assert_same_fit(batch[i], single)


def test_any_start_gives_the_same_fit(data, options):
    X, y = data
    start = pf.fit(X, -10 * y, 0.01, l1_ratio=0)
    before = start.coef.copy()
    warm = pf.fit(X, y, 0.1, start=start, **options)
    assert_same_fit(warm, pf.fit(X, y, 0.1, **options))
    np.testing.assert_array_equal(start.coef, before)


def test_a_start_at_the_optimum_needs_no_work(data):
    with pytest.warns(pf.ConvergenceWarning):
        pf.fit(*data, 0.01, max_iter=1)
    assert pf.fit(*data, 0.01, max_iter=1, start=pf.fit(*data, 0.01)).converged


@pytest.mark.parametrize("of_y", [1e-60, 1, 1e60])
@pytest.mark.parametrize("of_X", [1e-60, 7, 1e60])
def test_scale(data, of_X, of_y):
    X, y = data
    scaled = pf.fit(of_X * X, of_y * y, 0.1 * of_X * of_y)
    assert_close(scaled.coef * of_X / of_y, pf.fit(X, y, 0.1).coef, 1e-9)


def test_standardised_fits_ignore_units_and_origins(data, rng):
    X, y = data
    units = 10 ** rng.uniform(-6, 6, X.shape[1])
    moved = (X + rng.uniform(-1e3, 1e3, X.shape[1])) * units
    plain = pf.fit(X, y, 0.1, standardize=True)
    model = pf.fit(moved, y + 50, 0.1, standardize=True)
    assert_close(model.coef * units, plain.coef, 1e-9)
    assert_close(model.predict(moved) - 50, plain.predict(X), 1e-9)


@pytest.mark.parametrize(("shape", "ratio"), [((60, 12), 1e-4), ((30, 70), 1e-2)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 1e-4])
def test_default_grid(shape, ratio, l1_ratio):
    X, y = problem(*shape)
    largest = np.abs(X.T @ (y - y.mean())).max() / len(y) / max(l1_ratio, 1e-3)
    path = pf.fit_path(X, y, l1_ratio=l1_ratio)
    np.testing.assert_allclose(path.alphas, largest * np.geomspace(1, ratio, 100))
    assert path[0].coef.any() == (l1_ratio < 1e-3)
    assert path[1].coef.any()

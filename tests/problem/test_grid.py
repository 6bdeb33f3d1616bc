"""The default grid of a ridge must hold the best alpha, wherever the data puts it."""

import numpy as np
import pytest
from family_reference import problem

import proxfast as pf

pytestmark = pytest.mark.usefixtures("one_blas_thread")


def held_out_errors(X, y, labels, alphas):
    errors = np.zeros(len(alphas))
    for fold in np.unique(labels):
        out = labels == fold
        A, z = X - X[~out].mean(axis=0), y - y[~out].mean()
        U, s, Vt = np.linalg.svd(A[~out], full_matrices=False)
        B = z[~out] @ U * s / (s**2 + len(U) * alphas[:, None]) @ Vt
        errors += np.sum((z[out] - B @ A[out].T) ** 2, axis=1)
    return errors / len(y)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("noise", [0.01, 1, 30])
@pytest.mark.parametrize("columns", ["alike", "unlike", "correlated"])
@pytest.mark.parametrize(("n", "p"), [(200, 5), (200, 30), (60, 50), (40, 300)])
def test_no_alpha_does_much_better(n, p, columns, noise, rng):
    X = rng.standard_normal((n, p))
    if columns == "correlated":
        X = 0.1 * X + rng.standard_normal((n, 1))
    y = X @ rng.standard_normal(p) / np.sqrt(p) + noise * rng.standard_normal(n)
    if columns == "unlike":
        X *= np.geomspace(0.03, 30, p)
    labels = np.arange(n) % 4
    cv = pf.fit_cv(X, y, cv=labels, l1_ratio=0)
    best = held_out_errors(X, y, labels, np.geomspace(1e-14, 1e10, 400)).min()
    assert 0.999 * best <= cv.mean_error.min() <= 1.01 * best


@pytest.mark.parametrize("shape", [(100, 8), (100, 30), (30, 100)])
def test_the_grid_follows_the_unit_of_x_and_not_that_of_y(shape):
    X, y = problem({}, *shape)
    alphas = pf.fit_path(X, y, 5, l1_ratio=0).alphas
    scaled = pf.fit_path(1e3 * X, 1e-5 * y, 5, l1_ratio=0).alphas
    np.testing.assert_allclose(scaled, 1e6 * alphas, rtol=1e-9)


@pytest.mark.parametrize("family", ["logistic", "poisson", "gamma", "multinomial"])
def test_other_families_find_their_best_alpha_inside(family):
    X, y = problem({"family": family}, 200, 20)
    cv = pf.fit_cv(X, y, 20, cv=3, l1_ratio=0, family=family)
    assert cv.path.alphas[-2] < cv.alpha_min < cv.path.alphas[1]

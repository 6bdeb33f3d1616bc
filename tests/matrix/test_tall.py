"""Tall X of every kind, whose sweeps and Gram blocks are summed a stretch at a time."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from family_reference import Objective, cox_terms, response
from numpy.testing import assert_allclose

import proxfast as pf
from proxfast._matrix._table import as_matrix
from proxfast._runtime._threads import team_of

# A prime, so that the last stretch and the last vector are both ragged.
N = 20_011


def numbers(rng, p=37):
    return np.float32(rng.standard_normal((N, p)) + rng.uniform(-1, 1, p))


def as_dense(convert):
    def make(rng):
        X = numbers(rng).astype(float)
        return convert(X), X

    return make


def as_sparse(convert, most=0.3, least=0.01):
    def make(rng):
        X = numbers(rng, 60) * (rng.random((N, 60)) < np.geomspace(most, least, 60))
        if most == 1:  # A mean that the design must take out at once.
            X[:, 0] = 1 + X[:, 0] / 10
        return convert(X.astype(float)), X.astype(float)

    return make


def factors(*counts, skew=1.0):
    """Return a maker of frames, in which each level is `skew` times its neighbour."""

    def make(rng):
        frame = pd.DataFrame(numbers(rng, 3).astype(float), columns=list("abc"))
        for j, count in enumerate(counts):
            shares = skew ** np.arange(count)
            codes = rng.choice(count, N, p=shares / shares.sum())
            frame[f"f{j}"] = pd.Categorical(codes)
        return frame, pd.get_dummies(frame).to_numpy(float)

    return make


KINDS = {
    "rows": as_dense(np.ascontiguousarray),
    "columns": as_dense(np.asfortranarray),
    "float32 rows": as_dense(np.float32),
    "float32 columns": as_dense(lambda X: np.asfortranarray(X, np.float32)),
    "strided": as_dense(lambda X: np.repeat(X, 2, axis=1)[:, ::2]),
    "csr": as_sparse(sp.csr_array),
    "csc": as_sparse(sp.csc_array),
    "crowded csr": as_sparse(sp.csr_array, 1, 0.2),
    "nearly empty csr": as_sparse(sp.csr_array, 0.01, 0.002),
    "one factor": factors(40),
    "small factors": factors(2, 3, 2, 4, 5, 3, 7, 2, 6),
    "small and large factors": factors(3, 150, 2, 11, 22),
    "lopsided factors": factors(2, 3, 3, 2, skew=0.08),
}
kinds = pytest.mark.parametrize("kind", KINDS)


@kinds
@pytest.mark.parametrize("threads", [1, 2])
def test_a_gram_block(kind, threads, rng):
    held, X = KINDS[kind](rng)
    weights = rng.uniform(0.1, 3, N) * (rng.random(N) < 0.9)
    chosen = rng.permutation(X.shape[1])[: X.shape[1] * 3 // 4]
    shares = weights / weights.sum()
    Z = np.sqrt(shares)[:, None] * (X - shares @ X)[:, chosen]
    Z /= np.linalg.norm(Z, axis=0)
    matrix = as_matrix(held)
    design = matrix.design(weights, True, matrix.budget, None)
    with team_of(threads) as team:
        design.statistics(team)
        assert_allclose(design.gram_of(chosen, team), Z.T @ Z, atol=1e-12)


@kinds
@pytest.mark.parametrize("family", ["logistic", "poisson", "multinomial"])
def test_a_lasso_is_stationary(kind, family, rng):
    held, X = KINDS[kind](rng)
    options = {"family": family}
    if family != "logistic":
        options["sample_weight"] = rng.integers(0, 3, N)
    y = response(X, options)
    model = pf.fit(held, y, 3e-4, tol=1e-10, n_threads=2, **options)
    assert model.converged
    assert Objective(X, y, **options).kkt_violation(model) < 1e-4


@pytest.mark.parametrize("kind", ["rows", "columns", "csc", "small factors"])
@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_a_cox_ridge_is_stationary(kind, ties, rng):
    held, X = KINDS[kind](rng)
    time = np.ceil(30 * rng.exponential(np.exp(-X[:, 0] / 2)))
    y, w = np.c_[time, rng.random(N) < 0.015], rng.integers(1, 3, N)
    strata = rng.integers(0, 3, N)
    options = {"family": "cox", "ties": ties, "sample_weight": w, "strata": strata}
    model = pf.fit(held, y, 1e-3, l1_ratio=0, tol=1e-12, **options)
    (c, M, _), risks = cox_terms(y, w, ties, strata), np.exp(X @ model.coef)
    residuals = w * y[:, 1] - risks * (c / (M @ risks) @ M)
    assert_allclose(residuals @ X / w.sum(), 1e-3 * model.coef, atol=1e-7)


@kinds
def test_threads_do_not_change_a_path(kind, rng):
    held, X = KINDS[kind](rng)
    y = response(X, {"family": "poisson"})
    one, two = (pf.fit_path(held, y, 8, family="poisson", n_threads=k) for k in (1, 2))
    assert_allclose(one.objective, two.objective, rtol=1e-6)

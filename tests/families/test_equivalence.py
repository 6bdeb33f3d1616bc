"""Different ways to pose one problem give one answer."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import assert_same, features, problem, response, row_options

import proxfast as pf

ALPHAS = [0.1, 0.04, 0.01]


@pytest.fixture
def options(kind):
    return kind | {"tol": 1e-12}


@pytest.mark.parametrize("standardize", [False, True])
def test_storage(options, standardize):
    X, y = problem(options)
    X = X.astype(np.float32)
    options |= row_options(options) | {"standardize": standardize}
    expected = pf.fit(X.astype(float), y, 0.02, **options)
    for stored in (
        X,
        np.asfortranarray(X),
        sp.csr_array(X),
        sp.csc_array(X, dtype=float),
    ):
        assert_same(pf.fit(stored, y, 0.02, **options), expected)


def test_weights_are_repeated_rows(options):
    X, y = problem(options)
    if options.get("family") == "cox":
        options["ties"] = "breslow"
    w, offset = row_options(options).values()
    rows, options = np.repeat(np.arange(60), w), options | {"standardize": True}
    assert_same(
        pf.fit(X, y, 0.02, sample_weight=w, offset=offset, **options),
        pf.fit(X[rows], y[rows], 0.02, offset=offset[rows], **options),
    )


def test_a_path_is_its_single_fits(options):
    X, y = problem(options)
    for model in pf.fit_path(X, y, ALPHAS, **options):
        assert_same(model, pf.fit(X, y, model.alpha, **options))


@pytest.mark.parametrize("rows", ["plain", "shared rows", "own rows"])
@pytest.mark.parametrize("stacked", [False, True])
def test_a_batch_is_its_single_fits(options, stacked, rows):
    Xs = [features(seed=seed * stacked) for seed in range(3)]
    ys = [response(X, options, seed) for seed, X in enumerate(Xs)]
    axis, given, own = 0 if stacked else 1, {}, [{}] * 3
    if rows != "plain":
        given = row_options(options)
        own = [given] * 3
    if rows == "own rows":
        own = [{k: np.roll(v, i, 0) for k, v in given.items()} for i in range(3)]
        given = {k: np.stack([each[k] for each in own], axis) for k in given}
    X = np.stack(Xs) if stacked else Xs[0]
    batch = pf.fit_batch(X, np.stack(ys, axis), ALPHAS, **options, **given)
    for model, X, y, alpha, more in zip(batch, Xs, ys, ALPHAS, own, strict=True):
        assert_same(model, pf.fit(X, y, alpha, **options, **more))


def test_any_start_gives_the_same_answer(options):
    X, y = problem(options)
    expected = pf.fit(X, y, 0.02, **options)
    near, far = (pf.fit(X, y, alpha, **options) for alpha in (0.03, 0.005))
    far.coef *= -30
    for start in near, far:
        assert_same(pf.fit(X, y, 0.02, start=start, **options), expected)


def test_a_start_at_the_optimum_needs_no_work(kind):
    X, y = problem(kind)
    start = pf.fit(X, y, 0.02, tol=1e-12, **kind)
    assert pf.fit(X, y, 0.02, start=start, max_iter=1, **kind).converged

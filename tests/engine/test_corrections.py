"""Large fits that are certified by a Newton step which they do not take."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from family_reference import Objective, response

import proxfast as pf

N, P = 12_000, 40
FAMILIES = {
    "logistic": {"family": "logistic"},
    "poisson": {"family": "poisson"},
    "gamma": {"family": "gamma"},
    "tweedie": {"family": pf.families.Tweedie(1.5)},
    "negative binomial": {"family": pf.families.NegativeBinomial(3)},
    "cox": {"family": "cox", "ties": "breslow"},
}


def data(kind, rng):
    X = rng.standard_normal((N, P)) + 0.7 * rng.standard_normal((N, 1))
    X[:, 1] = rng.exponential(1, N)
    if kind == "sparse":
        X *= rng.random((N, P)) < 0.2
        return sp.csc_array(X), X
    if kind == "frame":
        frame = pd.DataFrame(X[:, :3], columns=list("abc"))
        frame["level"] = pd.Categorical(rng.choice(P - 3, N))
        return frame, pd.get_dummies(frame).to_numpy(float)
    return (np.asfortranarray(X) if kind == "columns" else X), X


def assert_within_gaps(held, X, y, tol=1e-6, **options):
    """Compare a path with a tight one, which takes every step, by the formula."""
    path = pf.fit_path(held, y, 30, alpha_min_ratio=1e-3, tol=tol, **options)
    tight = pf.fit_path(held, y, path.alphas, tol=1e-12, **options)
    assert "correction" in path.work["route"]
    assert "correction" not in tight.work["route"]
    assert path.converged.all()
    objective = Objective(X, y, **options)
    assert path[20].objective == pytest.approx(objective(path[20]), rel=1e-11)
    for model, best in list(zip(path, tight, strict=True))[1:]:
        assert np.array_equal(model.coef != 0, best.coef != 0)
        move = X @ (model.coef - best.coef) + model.intercept - best.intercept
        assert np.abs(move).max() < 0.05
    assert np.all(path.objective - tight.objective <= path.gap * path.gap_scale + 1e-14)
    return path, tight


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", ["rows", "columns", "sparse", "frame"])
def test_the_gap_holds_in_fewer_passes(kind, family, rng):
    (held, X), options = data(kind, rng), FAMILIES[family]
    path, tight = assert_within_gaps(held, X, response(X, options), **options)
    assert path.work["passes"] < 0.8 * tight.work["passes"]


@pytest.mark.parametrize(("l1_ratio", "tol"), [(1, 1e-6), (0.3, 1e-4), (0, 1e-6)])
def test_with_options(l1_ratio, tol, rng):
    X = data("rows", rng)[0]
    options = {
        "family": "poisson",
        "l1_ratio": l1_ratio,
        "standardize": True,
        "sample_weight": rng.integers(0, 9, N) ** 2,
        "offset": 0.3 * rng.standard_normal(N),
        "penalty_factor": np.r_[0, rng.uniform(0.5, 2, P - 1)],
        "bounds": (-0.05, None),
    }
    assert_within_gaps(X, X, response(X, options), tol, **options)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("family", ["logistic", "cox"])
def test_a_wide_hessian_is_summed_by_patches(family, threads, rng):
    X = rng.standard_normal((2100, 211)) + 0.5 * rng.standard_normal((2100, 1))
    options = FAMILIES[family] | {"sample_weight": rng.integers(1, 4, 2100)}
    y = response(X, options)
    path = pf.fit_path(X, y, 30, alpha_min_ratio=1e-2, n_threads=threads, **options)
    tight = pf.fit_path(X, y, path.alphas, tol=1e-12, n_threads=threads, **options)
    assert "correction" in path.work["route"]
    assert np.count_nonzero(path[-1].coef) > 150
    objective = Objective(X, y, **options)
    assert path[-1].objective == pytest.approx(objective(path[-1]), rel=1e-11)
    assert np.all(path.objective - tight.objective <= path.gap * path.gap_scale + 1e-14)
    assert path.work["passes"] < 36


def test_a_hessian_from_a_sample_of_the_rows(rng):
    X = rng.standard_normal((100_000, 20))
    y = response(X, {"family": "logistic"})
    assert_within_gaps(X, X, y, family="logistic")


def test_an_unpenalised_fit_takes_every_step(rng):
    X = data("rows", rng)[0]
    y = response(X, {"family": "logistic"})
    assert "correction" not in pf.fit(X, y, 0, family="logistic").work["route"]


def test_a_feature_is_left_out_just_above_its_knot():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 80))
    y = rng.poisson(np.exp(X[:, :20] @ rng.normal(size=20) * 0.15))
    options = {"family": "poisson", "penalty_factor": 1.0 * (np.arange(80) >= 5)}
    model, tight = (pf.fit(X, y, 0.038505, tol=t, **options) for t in (1e-6, 1e-12))
    assert np.array_equal(model.coef != 0, tight.coef != 0)

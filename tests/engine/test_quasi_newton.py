"""Large ridges by L-BFGS, and the certificate of their free features."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from ridge_reference import classes, text
from scipy.special import expit

import proxfast as pf

# A loss, its slope and its curvature in η.
LOSSES = {
    "gaussian": lambda y, e: ((y - e) ** 2 / 2, e - y, np.ones(len(e))),
    "logistic": lambda y, e: (
        np.logaddexp(0, e) - y * e,
        expit(e) - y,
        expit(e) * expit(-e),
    ),
    "poisson": lambda y, e: (np.exp(e) - y * e, np.exp(e) - y, np.exp(e)),
}


def problem(family, seed):
    rng = np.random.default_rng(seed)
    X = sp.random_array((1200, 420), density=0.03, rng=rng).toarray()
    X[:, :3] += X[:, 3:60].sum(axis=1, keepdims=True)  # These resemble the rest.
    eta = X[:, 3:] @ rng.normal(0, 0.5, 417)
    draws = {
        "gaussian": rng.normal(eta),
        "logistic": rng.random(len(eta)) < expit(eta),
        "poisson": rng.poisson(np.exp(eta / 2)),
    }
    return X, draws[family].astype(float)


def excess(X, y, family, ridges, model):
    """Return how far Newton's method in NumPy can lower a model's objective."""
    A, ridges = np.c_[X, np.ones(len(X))], np.r_[ridges, 0]
    b, values = np.r_[model.coef, model.intercept], []
    for _ in range(6):
        loss, slope, curvature = LOSSES[family](y, A @ b)
        values.append(loss.mean() + ridges @ b**2 / 2)
        hessian = A.T * curvature @ A / len(A) + np.diag(ridges)
        b = b - np.linalg.solve(hessian, A.T @ slope / len(A) + ridges * b)
    return values[0] - min(values)


@pytest.mark.parametrize("family", LOSSES)
@pytest.mark.parametrize("n_free", [0, 3])
def test_the_gap_is_a_bound_at_every_stage(family, n_free):
    (X, y), factor = problem(family, n_free), 1.0 * (np.arange(420) >= n_free)
    options = {"l1_ratio": 0, "family": family, "penalty_factor": factor}
    stops = [{"tol": tol} for tol in (1e-2, 1e-4, 1e-6, 1e-10)]
    stops += [{"max_iter": steps, "tol": 1e-3} for steps in (3, 6, 10)]
    for stop in stops:
        with warnings.catch_warnings(action="ignore", category=pf.ConvergenceWarning):
            model = pf.fit(sp.csr_array(X), y, 2e-3, **options, **stop)
        found = excess(X, y, family, 2e-3 * factor, model)
        assert found <= model.gap * model.gap_scale + 1e-15
        assert model.converged or "max_iter" in stop


def test_a_path_keeps_its_secants_and_its_accuracy():
    X, score = text(600, 1500)
    y = 1.0 * (score > 0)
    path = pf.fit_path(X, y, np.geomspace(1, 1e-3, 20), l1_ratio=0, family="logistic")
    assert "quasi-newton" in path.work["route"]
    assert path.work["passes"] < 10 * len(path)
    last = path[-1]
    found = excess(X.toarray(), y, "logistic", np.full(1500, 1e-3), last)
    assert found <= last.gap * last.gap_scale <= 1e-6 * last.gap_scale


@pytest.mark.parametrize(
    "options", [{"bounds": (0, None)}, {"penalty_factor": np.r_[0, np.ones(79)]}]
)
def test_kinks_and_free_features_keep_newtons_method(options):
    X, y = classes(1000, 80, 10)
    model = pf.fit(X, y, 1e-3, l1_ratio=0, family="multinomial", **options)
    assert model.converged
    assert "quasi-newton" not in model.work["route"]

"""The gap bounds the distance from the optimum, converged or not."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import KINDS, Objective, problem, row_options

import proxfast as pf


@pytest.mark.parametrize("rich", [False, True], ids=["plain", "all options"])
def test_the_gap_is_a_bound(kind, rich):
    X, y = problem(kind, 40)
    options = dict(kind)
    if rich:
        factor = [1, 2, 0.5, 0] + [1] * (0 if "feature_groups" in kind else 4)
        options |= {"l1_ratio": 0.7, "standardize": True, "penalty_factor": factor}
        options |= row_options(kind, 40)
    objective = Objective(X, y, 0.02, **options)
    best = objective.least()
    models = [pf.fit(X, y, 0.02, tol=tol, **options) for tol in (0.5, 1e-2, 1e-6)]
    with pytest.warns(pf.ConvergenceWarning):
        cut = [pf.fit(X, y, 0.02, max_iter=k, tol=1e-13, **options) for k in (1, 3, 9)]
    assert not cut[0].converged
    for model in models + cut:
        assert 1 - best / objective(model) <= model.gap + 1e-13
    assert objective(models[-1]) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("store", [np.asarray, sp.csc_array])
@pytest.mark.parametrize(
    "name",
    ["logistic", "poisson", "multinomial", "multitask", "group", "group logistic"],
)
def test_large_supports(name, store, rng, monkeypatch):
    """Descent serves where it is cheaper than a factor, or that exceeds the budget."""
    options = dict(KINDS[name])
    if name in ("logistic", "poisson", "multinomial"):
        monkeypatch.setattr("proxfast._matrix._matrix.LEAST_BUDGET", 1)
    if "feature_groups" in options:
        options["feature_groups"] = rng.permutation(600) // 4
    X, y = problem(options, 1200, 600)
    X *= rng.random(X.shape) < 0.05
    model = pf.fit(store(X), y, 1e-3, tol=1e-10, **options)
    assert np.count_nonzero(model.coef) > 250
    assert "conjugate gradients" in model.work["route"]
    assert Objective(X, y, 1e-3, **options).kkt_violation(model) < 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_a_start_that_saturates_rare_levels(seed):
    """The loss is flat to rounding along those, which is no dependence of columns."""
    rng = np.random.default_rng(seed)
    X, y = np.c_[np.eye(30), rng.random((30, 20)) < 0.1], np.arange(30) % 3
    options = {"family": "multinomial", "fit_intercept": False, "standardize": True}
    cold, start = (pf.fit(X, y, 0.004, **options) for _ in range(2))
    start.coef *= rng.choice([1, 15], start.coef.shape, p=[0.8, 0.2])
    warm = pf.fit(X, y, 0.004, start=start, **options)
    assert warm.objective == pytest.approx(cold.objective, rel=2e-6)

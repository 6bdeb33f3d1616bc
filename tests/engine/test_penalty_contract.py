"""Convex penalties find CVXPY's optimum, and bound their distance when cut short."""

import numpy as np
import pytest
from family_reference import GROUPS, Objective, problem, row_options

import proxfast as pf
from proxfast._options._penalties import PENALTIES

CONVEX = [kind for kind in PENALTIES if kind not in (pf.MCP, pf.SCAD)]
# A new penalty fails here until it has an example, and its norm in the reference.
EXAMPLES = {
    pf.FusedLasso: pf.FusedLasso(0.4, 0.7),
    pf.SLOPE: pf.SLOPE([2, 1.5, 1.5, 1, 0.8, 0.5, 0.1, 0], lam=0.7),
    pf.SparseGroupNorm: pf.SparseGroupNorm(GROUPS, 0.7, 0.4, [1, 2, 0.5, 1.5]),
}


@pytest.fixture(
    params=["L1", "groups", *CONVEX], ids=lambda row: getattr(row, "__name__", row)
)
def penalty(request):
    built_in = {"L1": {}, "groups": {"feature_groups": GROUPS}}
    if request.param in built_in:
        return built_in[request.param]
    return {"penalty": EXAMPLES[request.param]}


@pytest.mark.parametrize("rich", [False, True], ids=["plain", "all options"])
@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson", "gamma", "cox"])
def test_against_cvxpy(penalty, family, rich):
    options = penalty | {"family": family}
    X, y = problem(options, 40, seed=1)
    if rich:
        factor = [1, 0, 0.5, np.inf] + [2, 1] * (
            0 if "feature_groups" in options else 2
        )
        options |= {"l1_ratio": 0.7, "standardize": True, "penalty_factor": factor}
        options |= row_options(options, 40)
    objective = Objective(X, y, **options)
    least = objective.least(0.03)
    models = [pf.fit(X, y, 0.03, tol=tol, **options) for tol in (0.3, 1e-3, 1e-6)]
    with pytest.warns(pf.ConvergenceWarning):
        cut = [pf.fit(X, y, 0.03, max_iter=k, tol=1e-13, **options) for k in (1, 2, 6)]
    assert not cut[0].converged
    for model in models + cut:
        assert 1 - least / objective(model) <= model.gap + 1e-13
    assert objective(models[-1]) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "gamma", "cox"])
def test_a_path_starts_where_the_first_feature_enters(penalty, family):
    options = penalty | {"family": family, "tol": 1e-12}
    X, y = problem(options)
    path = pf.fit_path(X, y, 5, **options)
    assert not path[0].coef.any()
    assert pf.fit(X, y, 0.999 * path.alphas[0], **options).coef.any()

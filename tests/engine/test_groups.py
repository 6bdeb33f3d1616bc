"""Group and multi-task penalties against CVXPY."""

import numpy as np
import pandas as pd
import pytest
from family_reference import (
    GROUPS,
    KINDS,
    assert_optimal,
    assert_same,
    problem,
    row_options,
)

import proxfast as pf

NAMES = ["group", "group logistic", "group poisson", "multitask", "group multitask"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("columns", ["correlated", "dependent", "uneven", "wide"])
def test_awkward_columns(name, columns):
    # Columns 0, 4 and 7 are one group, and 1 and 3 another.
    X, y = problem(KINDS[name], 7 if columns == "wide" else 60)
    if columns == "correlated":
        X[:, [4, 7]] = X[:, [0]] + 1e-3 * X[:, [4, 7]]
    elif columns == "dependent":
        X[:, 7], X[:, 3], X[:, 5] = X[:, 0] - X[:, 4], X[:, 1], 0
    elif columns == "uneven":
        X[:, [4, 7, 3]] *= [1e3, 1e-3, 100]
    assert_optimal(X, y, pf.fit(X, y, 0.02, **KINDS[name]), **KINDS[name])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("variant", ["factors", "net", "standardize", "origin", "all"])
def test_options(name, variant):
    X, y = problem(KINDS[name])
    X[:, 4] *= 20
    factors = [0.5, 0, 2, np.inf] + [1] * (4 if name == "multitask" else 0)
    each = {
        "factors": {"penalty_factor": factors},
        "net": {"l1_ratio": 0.4},
        "standardize": {"standardize": True},
        "origin": {"fit_intercept": False},
    }
    each["all"] = (
        each["factors"] | each["net"] | each["standardize"] | row_options(KINDS[name])
    )
    options = KINDS[name] | each[variant]
    assert_optimal(X, y, pf.fit(X, y, 0.05, **options), **options)


def test_the_grid_starts_where_the_first_feature_enters(kind):
    X, y = problem(kind)
    options = kind | row_options(kind)
    path = pf.fit_path(X, y, 2, alpha_min_ratio=0.99, **options)
    assert [model.coef.any() for model in path] == [False, True]


@pytest.mark.parametrize(
    "labels", [[7, -3, 0, -3, 7, 0, 99, 7], list(GROUPS), pd.Categorical(GROUPS)]
)
def test_any_labels_in_any_order(labels, rng):
    X, y = problem({})
    options = {"tol": 1e-12, "feature_groups": labels}
    model, order = pf.fit(X, y, 0.1, **options), rng.permutation(8)
    shuffled = pf.fit(X[:, order], y, 0.1, feature_groups=GROUPS[order], tol=1e-12)
    np.testing.assert_allclose(shuffled.coef, model.coef[order], atol=1e-5)


@pytest.mark.parametrize("mapping", [dict, pd.Series])
def test_factors_by_label(mapping):
    X, y = problem({})
    found, expected = (
        pf.fit(X, y, 0.1, feature_groups=GROUPS, penalty_factor=factor)
        for factor in (mapping({"d": 0, "a": 3, "c": 1, "b": 2}), [3, 2, 1, 0])
    )
    assert_same(found, expected, 0)


@pytest.mark.parametrize("size", [1e-30, 1e-160, 1e-170, 1e-320])
def test_a_start_with_dust_in_place_of_zeros(rng, size):
    for _ in range(10):
        X = rng.normal(size=(12, 40))
        y = X[:, :2] + rng.normal(size=(12, 2))
        start = pf.fit(X, y, 0.01, multitask=True)
        start.coef += size
        assert pf.fit(X, y, 0.001, multitask=True, start=start).converged

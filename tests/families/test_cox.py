"""What is particular to survival times."""

import io

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import assert_same, problem, row_options

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
COX = {"family": "cox", "tol": 1e-12}


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
def test_risk_is_relative_to_the_training_mean(form):
    X, y = problem(COX)
    X[:, 0] += 2015
    rows = row_options(COX)
    offset = rows["offset"] = rows["offset"] + 900
    relaxed = pf.fit_cv(form(X), y, [0.2, 0.05], cv=3, relax=True, **COX | rows)
    relaxed.mean_errors[2] = -1  # so that a blend is chosen
    for model in (
        pf.fit(form(X), y, 0.02, **COX | rows),
        pf.fit_path(form(X), y, 5, **COX | rows)[3],
        pf.fit_batch(form(X), y[:, None], 0.02, **COX | rows)[0],
        relaxed.model(),
    ):
        eta = X @ model.coef + offset
        expected = np.exp(eta - np.average(eta, weights=rows["sample_weight"]))
        stream = io.BytesIO()
        model.save(stream)
        for each in (model, pf.load(stream)):
            assert each.intercept == 0
            np.testing.assert_allclose(each.linear_predictor(X, offset), eta)
            np.testing.assert_allclose(each.predict(X, offset), expected)


@pytest.mark.parametrize("scoring", ["deviance", "concordance"])
def test_times_equal_to_rounding_are_tied(rng, scoring):
    X, y = problem(COX)
    entry = rng.uniform(40, 80, 60)
    rounded = np.c_[(entry + y[:, 0] / 12) - entry, y[:, 1]]
    assert len(set(rounded[:, 0])) > len(set(y[:, 0]))
    found, expected = (
        pf.fit_cv(X, each, [0.1, 0.01], cv=3, scoring=scoring, **COX)
        for each in (rounded, y)
    )
    assert_same(found.path[1], expected.path[1])
    np.testing.assert_allclose(found.mean_error, expected.mean_error)
    assert_same(pf.fit_batch([X], [rounded], 0.01, **COX)[0], expected.path[1])


@pytest.mark.parametrize(
    "rescale", [lambda t: 1e-12 * t, lambda t: 1.7e9 + t, lambda t: 10.0**t, np.log]
)
def test_distinct_times_stay_distinct(rescale):
    X, y = problem(COX)
    moved = np.c_[rescale(y[:, 0]), y[:, 1]]
    assert_same(pf.fit(X, moved, 0.01, **COX), pf.fit(X, y, 0.01, **COX))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_a_free_column_outside_every_risk_set(seed, alpha):
    X, y = problem(COX, 100, seed=seed)
    y[0] = 0.5, 0
    wider = np.c_[X, np.arange(100) == 0]
    model = pf.fit(wider, y, alpha, family="cox", penalty_factor=[1] * 8 + [0])
    expected = np.r_[pf.fit(X, y, alpha, **COX).coef, 0]
    np.testing.assert_allclose(model.coef, expected, atol=2e-3)

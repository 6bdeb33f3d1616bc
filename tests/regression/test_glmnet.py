"""Values from a tight run of glmnet, stored by data/glmnet.R."""

import json
from pathlib import Path

import numpy as np
import pytest

import proxfast as pf
from reference import assert_close

DATA = Path(__file__).with_name("data")
GLMNET = json.loads((DATA / "glmnet.json").read_text())
TABLE = np.loadtxt(DATA / "problem.csv", delimiter=",", skiprows=1)
(y, weights, offset, folds), X = TABLE.T[:4], TABLE[:, 4:]
ALPHAS = 2.0 ** np.arange(1, -9, -1)
FACTORS = [0, 2, 0.5, 1.5, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("name", "given"),
    {
        "lasso": {},
        "weights": {"sample_weight": weights},
        "offset": {"offset": offset},
        "standardize": {"standardize": True, "sample_weight": weights},
        "factors": {"penalty_factor": FACTORS},
        "bounds": {"bounds": (-1, 2)},
        "elastic_net": {"standardize": True, "l1_ratio": 0.4},
        "no_intercept": {"standardize": True, "fit_intercept": False},
    }.items(),
)
def test_path(name, given):
    path = pf.fit_path(X, y, ALPHAS, **given)
    expected = np.reshape(GLMNET[name], (10, 9))
    assert_close(np.c_[path.intercept, path.coef.toarray()], expected, 1e-7)
    np.testing.assert_array_equal(path.coef.toarray() != 0, expected[:, 1:] != 0)


def test_default_grid():
    given = {"sample_weight": weights, "penalty_factor": FACTORS, "standardize": True}
    np.testing.assert_allclose(pf.fit_path(X, y, 10, **given).alphas, GLMNET["grid"])


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize(
    ("name", "given"),
    {
        "cv": {},
        "cv_weights": {"sample_weight": weights},
        "cv_mae": {"scoring": "mae"},
    }.items(),
)
def test_cross_validation(name, given):
    cv = pf.fit_cv(X, y, ALPHAS, cv=folds, standardize=True, **given)
    found = np.r_[cv.mean_error, cv.standard_error, cv.alpha_min, cv.alpha_1se]
    np.testing.assert_allclose(found, GLMNET[name])


def test_relaxed():
    cv = pf.fit_cv(X, y, ALPHAS, cv=folds, standardize=True, relax=True)
    # glmnet blends with gamma = 1e-5 in place of 0.
    for found, name in (cv.mean_errors, "mean"), (cv.standard_errors, "se"):
        expected = np.reshape(GLMNET[f"relaxed_{name}"], (5, 10))
        np.testing.assert_allclose(found[1:], expected[1:])
        np.testing.assert_allclose(found[0], expected[0], rtol=1e-4)
    choice = [cv.alpha_min, cv.gamma_min, cv.alpha_1se, cv.gamma_1se]
    assert choice == GLMNET["relaxed_choice"]

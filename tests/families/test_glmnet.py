"""Values from a tight run of glmnet on real data, stored by data/glmnet.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from family_reference import KINDS

import proxfast as pf

DATA = Path(__file__).with_name("data")
GLMNET = json.loads((DATA / "glmnet.json").read_text())
ALPHAS = 0.2 / 2.0 ** np.arange(6)


def case(key):
    """Return X, y, the fold labels and the options behind a stored value."""
    variant, name = key.split()
    file = DATA / f"{KINDS[variant]['family']}.csv"
    header = file.read_text().splitlines()[0].replace('"', "").split(",")
    table = np.loadtxt(file, delimiter=",", skiprows=1)
    roles = np.array([column.split(".")[0] for column in header])
    X, y, w, offset, folds = (
        table[:, roles == role].squeeze() for role in ("x", "y", "w", "offset", "fold")
    )
    given = {
        "lasso": {"standardize": False},
        "standardize": {},
        "weights": {"sample_weight": w},
        "offset": {"offset": offset},
        "elastic_net": {"l1_ratio": 0.4, "sample_weight": w, "offset": offset},
        "bounds": {"bounds": (-0.3, 0.5), "l1_ratio": 0.9},
        "multitask": {"multitask": True},
        "cv": {},
        "cv_weights": {"sample_weight": w},
    }[name]
    return X, y, folds, KINDS[variant] | {"standardize": True, "tol": 1e-12} | given


@pytest.mark.parametrize("key", [key for key in GLMNET if " cv" not in key])
def test_path(key):
    X, y, _, options = case(key)
    path = pf.fit_path(X, y, ALPHAS, **options)
    found = path.coef.toarray().reshape(6, -1, X.shape[1])
    if options["family"] != "cox":
        found = np.concatenate([path.intercept.reshape(6, -1, 1), found], axis=2)
    expected = np.reshape(GLMNET[key], found.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("key", [key for key in GLMNET if " cv" in key])
def test_cross_validated_deviance(key):
    X, y, folds, options = case(key)
    cv = pf.fit_cv(X, y, ALPHAS, cv=folds, **options)
    found = np.r_[cv.mean_error, cv.standard_error]
    np.testing.assert_allclose(found, GLMNET[key], rtol=1e-5)

"""The Poisson, gamma and Tweedie regressors, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from proxfast import estimators

NAMES = ["PoissonRegressor", "GammaRegressor", "TweedieRegressor"]
POWERS = [0, 1, 1.2, 1.8, 2]
MODELS = [(name, {}) for name in NAMES] + [(NAMES[2], {"power": p}) for p in POWERS]


@pytest.mark.parametrize("name", NAMES)
def test_parameters(name):
    ours, theirs = (getattr(m, name)().get_params() for m in (estimators, linear_model))
    added = {"l1_ratio": 0, "standardize": False}
    assert ours == theirs | added | {"penalty_factor": None, "feature_groups": None}


@pytest.mark.parametrize(("name", "parameters"), MODELS)
@pytest.mark.parametrize("more", [{}, {"alpha": 0}, {"fit_intercept": False}])
def test_agreement(name, parameters, more, X, y, weights):
    y, parameters = np.exp(y / 4), parameters | more
    if name != "GammaRegressor" and parameters.get("power") != 2:
        y[::4] = 0
    parameters |= {"tol": 1e-12, "solver": "newton-cholesky"}
    ours, theirs = (
        getattr(module, name)(**parameters).fit(X, y, weights)
        for module in (estimators, linear_model)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5, strict=True)
    assert_allclose(ours.score(X, y, weights), theirs.score(X, y, weights), atol=1e-6)


@pytest.mark.parametrize("power", POWERS)
def test_a_lasso_is_stationary(power, X, y):
    y = np.exp(y / 4)
    model = estimators.TweedieRegressor(power=power, alpha=0.1, l1_ratio=1, tol=1e-12)
    mean, used = model.fit(X, y).predict(X), model.coef_ != 0
    slopes = (y - mean) * (mean ** (1 - power) if power else 1) @ X / len(y)
    assert 0 < used.sum() < len(used)
    assert_allclose(slopes[used], 0.1 * np.sign(model.coef_[used]), atol=1e-6)
    assert (abs(slopes[~used]) <= 0.1).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        *(({"power": power}, "power must be") for power in (-1, 0.5, 3, np.nan, "1")),
        ({"link": "log"}, 'link="log" is not supported for power=0'),
        ({"power": 1.5, "link": "identity"}, 'link="identity"'),
        ({"link": "logit"}, "link"),
    ],
)
def test_refusals(parameters, message, X, y):
    with pytest.raises(ValueError, match=message):
        estimators.TweedieRegressor(**parameters).fit(X, np.exp(y))

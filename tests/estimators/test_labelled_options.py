"""A Series of options follows its labels, although scikit-learn drops the frame."""

import numpy as np
import pandas as pd

from proxfast.estimators import GroupLasso, SparsePoissonRegression

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.standard_normal((80, 4)), columns=list("abcd"))
y = rng.poisson(np.exp(X["a"] / 2 + X["d"] / 2))


def test_penalty_factors():
    factor = pd.Series([np.inf, 1, 1, 1], index=list("dcba"))
    coef = SparsePoissonRegression(penalty_factor=factor).fit(X, y).coef_
    assert coef[3] == 0 != coef[0]


def test_numbered_columns():
    factor = pd.Series([np.inf, 1, 1, 1], index=[3, 2, 1, 0])
    model = SparsePoissonRegression(penalty_factor=factor)
    coef = model.fit(X.set_axis(range(4), axis=1), y).coef_
    assert coef[3] == 0 != coef[0]


def test_groups():
    groups = pd.Series([1, 0, 0, 0], index=list("dcba"))
    labelled = GroupLasso(0.1, feature_groups=groups).fit(X, y)
    in_order = GroupLasso(0.1, feature_groups=[0, 0, 0, 1]).fit(X, y)
    np.testing.assert_array_equal(labelled.coef_, in_order.coef_)

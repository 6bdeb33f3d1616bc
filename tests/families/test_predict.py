"""Predictions, and class labels of any kind."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from family_reference import KINDS, mean, problem, row_options

import proxfast as pf


def test_values_and_shapes(kind):
    X, y = problem(kind)
    offset = row_options(kind)["offset"]
    path = pf.fit_path(X, y, [0.1, 0.02], offset=offset, **kind)
    centre, typical_offset = X.mean(axis=0), offset.mean()
    X, offset = X[:9], offset[:9]
    for column, model in enumerate(path):
        eta = X @ model.coef.T + model.intercept + offset
        expected = {"linear_predictor": eta, "predict": mean(kind, eta)}
        if kind.get("family") == "cox":
            expected["predict"] /= np.exp(centre @ model.coef + typical_offset)
        if kind.get("family") in ("logistic", "multinomial"):
            p = expected["predict"]
            p = p if p.ndim == 2 else np.c_[1 - p, p]
            expected |= {"predict_proba": p, "predict": p.argmax(axis=1)}
        else:
            with pytest.raises(TypeError, match="no classes"):
                model.predict_proba(X, offset)
        for method, values in expected.items():
            alone, both = (getattr(fit, method)(X, offset) for fit in (model, path))
            np.testing.assert_allclose(alone, values, strict=True)
            np.testing.assert_allclose(both[:, column], values, strict=True)
            with pytest.raises(ValueError, match="offset"):
                getattr(model, method)(X)


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
def test_extreme_rows_have_probabilities(family):
    X, y = problem(KINDS[family])
    p = pf.fit(X, y, 0.02, family=family).predict_proba(1e6 * X)
    np.testing.assert_allclose(p.sum(axis=1), 1)


@pytest.mark.parametrize("family", ["logistic", "multinomial"])
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("labels", [["yes", "no", "é"], [1, -1, 7], [2.0, -3.0, 0.0]])
def test_labels(family, wrap, labels):
    X, codes = problem(KINDS[family])
    y = [labels[code] for code in codes]
    model, coded = (pf.fit(X, each, 0.02, family=family) for each in (wrap(y), codes))
    assert model.classes.tolist() == sorted(set(y))
    assert model.predict(X).tolist() == [labels[code] for code in coded.predict(X)]
    order = [labels.index(label) for label in model.classes]
    np.testing.assert_allclose(
        model.predict_proba(X), coded.predict_proba(X)[:, order], atol=1e-4
    )


def test_boolean_labels():
    X, y = problem(KINDS["logistic"])
    found, coded = (pf.fit(X, v, 0.02, family="logistic") for v in (y == 1, y))
    np.testing.assert_array_equal(found.predict(X), coded.predict(X) == 1, strict=True)


@pytest.mark.parametrize("family", ["poisson", "gamma", "cox"])
def test_a_mean_beyond_float64_is_inf_without_a_warning(family):
    X, y = problem({"family": family})
    model = pf.fit(X, y, 0.001, family=family)
    far = 1e6 * np.array([model.coef, -model.coef])
    assert model.predict(far).tolist() == [np.inf, 0]

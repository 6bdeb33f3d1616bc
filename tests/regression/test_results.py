"""Prediction, indexing and reprs."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import proxfast as pf
from reference import assert_close
from regression_reference import problem

X, y = problem()


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array, np.ndarray.tolist])
def test_predict(form):
    path, new = pf.fit_path(X, y, 5), problem(7)[0]
    expected = new @ path.coef.toarray().T + path.intercept
    assert_close(path.predict(form(new)), expected, 1e-14)
    for model, column in zip(path, expected.T, strict=True):
        assert_close(model.predict(form(new)), column, 1e-14)


def test_predict_in_several_chunks():
    path, new = pf.fit_path(X, y, 1000), problem(1200)[0]
    assert_close(path.predict(new), new @ path.coef.T + path.intercept, 1e-14)


def test_predict_needs_the_offset():
    offset = np.arange(60) / 60
    model = pf.fit(X, y, 0.1, offset=offset)
    expected = X @ model.coef + model.intercept + offset
    assert_close(model.predict(X, offset), expected, 1e-14)
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)


@pytest.mark.parametrize(("new", "message"), [(X[:, 1:], "11"), (X * np.nan, "finite")])
def test_predict_refuses_bad_data(new, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(X, y, 0.1).predict(new)


def test_path_lookup():
    path = pf.fit_path(X, y, [0.1, 1, 0.5])
    assert isinstance(path.coef, sp.csr_array)
    assert [model.alpha for model in path] == [1, 0.5, 0.1]
    assert_close(path.at(0.1).coef, path[-1].coef, 0)
    with pytest.raises(ValueError, match=r"start=path\[1\]"):
        path.at(0.45)
    with pytest.raises(IndexError):
        path[3]


def test_reprs_are_one_line():
    cv = pf.fit_cv(X, y)
    for result, start in [
        (pf.fit(X, y, 100), "Model(alpha=100, 0 of 12 features"),
        (cv.path, "Path(100 alphas"),
        (cv, f"CrossValidation(alpha_min={cv.alpha_min:.4g}"),
        (pf.fit_batch(X, X, 0.1), "Batch(12 problems"),
    ]:
        assert repr(result).startswith(start)
        assert len(repr(result)) < 100
        assert "\n" not in repr(result)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_repr_does_not_call_an_error_the_auc():
    cv = pf.fit_cv(X, y > np.median(y), 5, cv=3, family="logistic", scoring="auc")
    assert f"1-auc={cv.mean_error.min():.4g}" in repr(cv)


def test_selected():
    frame = pd.DataFrame(np.eye(4), columns=list("abcd"))
    target, options = [0, 4, 0, -4], {"fit_intercept": False}
    assert pf.fit(frame, target, 0.1, **options).selected == ["b", "d"]
    assert pf.fit(frame.to_numpy(), target, 0.1, **options).selected == [1, 3]
    assert pf.fit(frame, target, 100, **options).selected == []
    tasks = np.column_stack([target, [4, 0, 0, 0]])
    model = pf.fit(frame, tasks, 0.1, multitask=True, **options)
    assert model.selected == ["a", "b", "d"]


def test_evaluate():
    model, weights = pf.fit(X, y, 0.1), np.arange(len(y))
    scores = model.evaluate(X, y, sample_weight=weights)
    expected = np.average((y - model.predict(X)) ** 2, weights=weights)
    assert scores["mse"] == pytest.approx(expected)

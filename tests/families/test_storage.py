"""Saving, loading and pickling results with classes or several outputs."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from family_reference import problem

import proxfast as pf

DATA = Path(__file__).with_name("data")


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("dtype", [str, object])
def test_round_trip(kind, dtype, tmp_path):
    X, y = problem(kind)
    if kind.get("family") in ("logistic", "multinomial"):
        y = np.array(["b", "é", "a"], dtype)[y]
    cv = pf.fit_cv(X, y, [0.2, 0.1], cv=2, relax=True, **kind)
    batch = pf.fit_batch(X, np.stack([y, y], axis=1), [0.1, 0.02], **kind)
    for result in cv, cv.path, cv.path[1], batch:
        result.save(tmp_path / "fit")
        for copy in pf.load(tmp_path / "fit"), pickle.loads(pickle.dumps(result)):
            assert repr(copy) == repr(result)
            a, b = (r.model() if result is cv else r for r in (copy, result))
            np.testing.assert_array_equal(a.linear_predictor(X), b.linear_predictor(X))
            np.testing.assert_array_equal(a.predict(X), b.predict(X), strict=True)


# Files in format 1 must load for ever, so they are never written again.
def test_format_1_with_classes_in_an_array():
    model = pf.load(DATA / "format1_logistic.npz")
    assert (model.family, model.intercept) == ("logistic", 0.5)
    assert model.predict([[0, 0], [0, 1]]).tolist() == [1, -1]
    np.testing.assert_array_equal(model.coef, [0, -2])


def test_format_1_with_classes_in_the_header():
    model = pf.load(DATA / "format1_multinomial.npz")
    assert model.predict([[1, 0], [0, 0], [0, 1]]).tolist() == ["a", "b", "é"]
    np.testing.assert_array_equal(model.coef, [[2, 0], [0, 0], [-1, 3]])
    np.testing.assert_array_equal(model.intercept, [-0.5, 1, -0.5])


def test_format_1_with_tasks():
    path = pf.load(DATA / "format1_multitask.npz")
    assert path.classes is None
    np.testing.assert_array_equal(path[1].coef, [[1, 0, 2], [3, 0, 4]])
    np.testing.assert_array_equal(path.predict([[1, 1, 1]]), [[[5, 6], [10, 15]]])

"""Saving, loading and pickling results with classes or several outputs."""

import pickle

import numpy as np
import pytest
from family_reference import problem

import proxfast as pf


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

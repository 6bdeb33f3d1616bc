"""The level that separates y is named and left out, even if it is the reference."""

import numpy as np
import pandas as pd
import pytest

import proxfast as pf

ORDERS = ["ABCD", "BCDA", "DABC"]


def policies(rng, order):
    """Return a frame, and counts of which level A has none."""
    levels = np.r_[["A"] * 10, rng.choice(list("BCD"), 590)]
    rates = pd.Series(levels).map({"A": 0, "B": 0.3, "C": 1, "D": 3})
    frame = pd.DataFrame({"x": rng.normal(size=600)})
    return frame.assign(g=pd.Categorical(levels, list(order))), rng.poisson(rates)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("family", ["poisson", "logistic", "cox"])
@pytest.mark.parametrize("alpha", [0, 0.01])
def test_the_error_names_that_level(order, family, alpha, rng):
    frame, y = policies(rng, order)
    y = {"poisson": y, "logistic": y > 0, "cox": np.c_[rng.random(600), y > 0]}[family]
    with pytest.raises(ValueError, match=r"separate y: 'g\[A\]'\. "):
        pf.fit(frame, y, alpha, family=family, penalty_factor={"g": int(alpha == 0)})


def test_a_fold_keeps_the_other_levels():
    errors, options = [], {"family": "poisson", "penalty_factor": {"g": 0}}
    for order in ORDERS:
        frame, y = policies(np.random.default_rng(0), order)
        y[0] = 1
        with (
            pytest.warns(pf.GridEdgeWarning),
            pytest.warns(UserWarning, match=r"without them: 'g\[A\]'$"),
        ):
            cv = pf.fit_cv(frame, y, [0.01], cv=np.arange(600) % 5, **options)
        errors.append(cv.mean_error[0])
    without = pf.fit(frame[["x"]], y, 0.01, family="poisson").deviance
    assert max(errors) < 0.7 * without

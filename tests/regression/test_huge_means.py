"""A gap covers the rounding of the intercept, as exact arithmetic shows."""

from fractions import Fraction

import dask.array as da
import numpy as np
import pytest

import proxfast as pf

exact = np.vectorize(Fraction, otypes=[object])


@pytest.mark.filterwarnings("ignore::proxfast.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("of_X", [0, 1e12])
@pytest.mark.parametrize(
    ("shape", "l1_ratio", "form"),
    [
        ((100, 5), 1, np.asarray),
        ((100, 5), 1, da.from_array),
        ((100, 20), 0, np.asarray),
        ((20, 40), 0, np.asarray),
    ],
)
def test_gap_covers_the_mean_residual(shape, l1_ratio, form, of_X, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + of_X
    y = (X - of_X) @ rng.normal(size=shape[1]) + 0.01 * rng.normal(size=len(X))
    y += 1e12 - of_X
    model = pf.fit(form(X), y, 1e-4, l1_ratio=l1_ratio)
    residuals = exact(y) - exact(X) @ exact(model.coef) - Fraction(model.intercept)
    excess = float(residuals.mean() ** 2 / 2)
    assert excess <= 1.01 * model.gap * model.gap_scale + 1e-20

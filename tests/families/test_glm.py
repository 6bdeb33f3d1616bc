"""Unpenalised fits, against the values that data/glm.R stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import proxfast as pf

STORED = pd.read_csv(Path(__file__).with_name("data") / "glm.csv", index_col=0)
i = np.arange(1, 41)
X, years = np.c_[np.sin(i), np.cos(3 * i)], 1 + i % 3
y = np.floor(i * 7 % 5 * np.exp(X[:, 0]))
CASES = {
    "tweedie": (y, 40, {"family": pf.families.Tweedie(1.6)}),
    "negative_binomial": (
        y,
        40,
        {"family": pf.families.NegativeBinomial(1.5), "exposure": years},
    ),
    "binomial": (np.c_[years, y], (y + years).sum(), {"family": "binomial"}),
}


@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_r(name, tmp_path):
    response, weight, options = CASES[name]
    pf.fit(X, response, 0, tol=1e-13, **options).save(tmp_path / "model")
    model = pf.load(tmp_path / "model")
    found = [model.intercept, *model.coef, weight * model.deviance]
    np.testing.assert_allclose(found, STORED[name], rtol=0, atol=1e-6)

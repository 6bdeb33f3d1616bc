"""A combination that is not built is refused by name, before the data are read."""

import numpy as np
import pytest

import proxfast as pf
from proxfast.families import Quantile

RNG = np.random.default_rng(0)
X = RNG.standard_normal((30, 4))
y = X[:, 0] + RNG.standard_normal(30)
FLOATING = pf.FusedLasso(0, 1)


@pytest.mark.parametrize(
    ("function", "options", "this", "that"),
    [
        (pf.fit_cv, {"family": "huber", "cv": "loo"}, "loo", "huber"),
        (pf.fit_cv, {"family": Quantile(0.5), "cv": "loo"}, "loo", "quantile"),
        (pf.fit_cv, {"penalty": pf.MCP(), "cv": "loo"}, "loo", "penalty"),
        (pf.fit_debiased, {"family": "huber"}, "fit_debiased", "huber"),
        (pf.fit_stability, {"l1_ratio": 0}, "fit_stability", "l1_ratio=0"),
        (pf.fit_path, {"l1_ratio": 0, "max_features": 2}, "max_features", "l1_ratio"),
        (pf.fit_stability, {"penalty": FLOATING}, "fit_stability", "lam=0"),
        (
            pf.fit_cv,
            {"penalty": FLOATING, "alphas": [0.1], "adaptive": True},
            "adaptive",
            "lam=0",
        ),
    ],
)
def test_refusal_comes_before_the_data_are_read(function, options, this, that):
    with pytest.raises(ValueError, match=f"{this}.* cannot be combined with .*{that}"):
        function(X, np.full(7, np.nan), **options)


def test_no_advice_leads_to_another_refusal():
    da = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match=r'^penalty cannot .* family="quantile"$'):
        pf.fit(da.from_array(X), y, 0.1, family=Quantile(0.5), penalty=pf.MCP())
    path = pf.fit_path(X, y, 3, family=Quantile(0.5), l1_ratio=0.5)
    with pytest.raises(ValueError, match=r"choose alpha with fit_cv$"):
        path.model("bic")


def test_a_ridge_ignores_that_its_fused_penalty_floats():
    path = pf.fit_path(X, y, 3, l1_ratio=0, penalty=FLOATING)
    plain = pf.fit_path(X, y, 3, l1_ratio=0)
    np.testing.assert_allclose(path.objective, plain.objective, rtol=1e-6)

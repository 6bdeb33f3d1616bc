"""Batches of GLMs whose starts are found together."""

import tracemalloc

import numpy as np
import pytest

import proxfast as pf
from proxfast._matrix import _matrix

pytestmark = pytest.mark.usefixtures("one_blas_thread")
N, P, M = 600, 120, 10
rng = np.random.default_rng(0)
X = rng.normal(size=(N, P)).cumsum(axis=1) / 8 + rng.normal(size=(N, P)) + 3
ETA = (X - 3) @ rng.normal(size=(P, M)) / 20
YS = {
    "logistic": ETA + rng.logistic(size=ETA.shape) > 0,
    "poisson": rng.poisson(np.exp(ETA / 2) * np.arange(1, M + 1)),
    "gamma": rng.gamma(3, np.exp(ETA)),
}
OPTIONS = {
    "ridge": {"l1_ratio": 0},
    "elastic net": {"l1_ratio": 0.1},
    "standardized": {"l1_ratio": 0.1, "standardize": True},
    "weights": {"l1_ratio": 0, "sample_weight": np.arange(N) % 4},
    "offset": {"l1_ratio": 0, "offset": np.linspace(-1, 1, N)},
    "bounds": {"l1_ratio": 0, "bounds": (-0.05, 0.1)},
    "factors": {"l1_ratio": 0, "penalty_factor": np.r_[0, np.inf, 1 : P - 1] / 50},
}


@pytest.mark.parametrize("family", YS)
@pytest.mark.parametrize("name", OPTIONS)
def test_equals_single_fits_with_few_hessians(family, name):
    options = OPTIONS[name] | {"family": family}
    batch = pf.fit_batch(X, YS[family], 5e-3, **options)
    assert "lockstep" in batch.work["route"]
    assert batch.work["hessians"] <= 1.5 * M
    for i in 0, M - 1:
        alone = pf.fit(X, YS[family][:, i], 5e-3, **options)
        assert batch.objective[i] == pytest.approx(alone.objective, rel=2e-6)
        np.testing.assert_allclose(batch[i].coef, alone.coef, atol=2e-3)


def test_sparse_solutions_are_left_to_the_engine():
    batch = pf.fit_batch(X, YS["logistic"], 0.1, family="logistic")
    assert "lockstep" not in batch.work["route"]


def test_a_problem_without_a_solution_spoils_no_other():
    Y = YS["logistic"].copy()
    Y[:, 3] = False
    with pytest.warns(pf.ConvergenceWarning):
        batch = pf.fit_batch(X, Y, 5e-3, l1_ratio=0, family="logistic")
    assert batch.converged.tolist() == [i != 3 for i in range(M)]


def test_dense_solutions_wait_within_the_budget(monkeypatch):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", budget := 8_000_000)
    X, Y = rng.normal(size=(20, 2000)), rng.normal(size=(20, 1000))
    tracemalloc.start()
    pf.fit_batch(X, Y, 0.1, l1_ratio=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 2000 * 1000 + budget

"""Stopping, reporting and refusing, which all methods share."""

import pickle
import tracemalloc

import numpy as np
import pytest

import proxfast as pf
from reference import lasso_terms, user_function

f, g = lasso_terms()


def test_zero_tol_runs_every_iteration_in_silence(solve):
    # More than the driver asks of one compiled call.
    result = solve(f, g, tol=0, max_iter=70_000, history=True)
    assert result.n_iter == len(result.history) == 70_000
    assert result.history[-1] == pytest.approx(result.objective, rel=1e-14)


def test_no_iterations_returns_the_start(solve):
    result = solve(f, g, np.ones(20), tol=0, max_iter=0)
    assert (result.x.tolist(), result.converged) == ([1] * 20, False)
    assert result.history is None


def test_running_out_warns_at_the_call(solve):
    with pytest.warns(pf.ConvergenceWarning, match="max_iter=3") as caught:
        result = solve(f, g, max_iter=3)
    assert caught[0].filename == __file__
    assert (result.n_iter, result.converged) == (3, False)


def test_tol_bounds_the_residual(solve):
    loose, tight = solve(f, g, tol=1e-3), solve(f, g, tol=1e-12)
    assert tight.residual <= 1e-12 < loose.residual <= 1e-3


def test_callback_gets_a_copy_and_may_stop(solve):
    calls = []

    def callback(x):
        x[:] = np.nan
        calls.append(x)
        return len(calls) == 4

    result = solve(f, g, callback=callback)
    assert (result.n_iter, result.converged) == (4, False)
    assert result.x.tolist() == solve(f, g, tol=0, max_iter=4).x.tolist()


@pytest.mark.parametrize("callback", [None, len])
def test_memory_does_not_grow_with_iterations(solve, callback):
    solve(f, g)
    tracemalloc.start()
    try:
        solve(f, g, tol=0, max_iter=3000, callback=callback)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50_000


@pytest.mark.parametrize("solve", [pf.ista, pf.fista])
@pytest.mark.parametrize("step", [0.5, 1e300])
def test_divergence_names_the_step(solve, step):
    with pytest.raises(pf.DivergenceError) as caught:
        solve(f, g, step=step)
    assert f"step {step:g}" in str(caught.value)


def test_nan_from_a_prox_is_divergence(solve):
    with pytest.raises(pf.DivergenceError):
        solve(f, user_function(prox=lambda v, step: v * np.nan))


@pytest.mark.parametrize(
    ("solve", "option"), [(pf.ista, {"step": 1e-30}), (pf.admm, {"rho": 1e20})]
)
def test_standing_still_is_not_convergence(solve, option):
    with pytest.warns(pf.ConvergenceWarning):
        solve(f, g, np.ones(20), max_iter=50, **option)


def test_result_pickles_and_prints_briefly(solve):
    result = solve(f, g, history=True)
    assert pickle.loads(pickle.dumps(result)).x.tolist() == result.x.tolist()
    assert len(repr(result)) < 120


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("f", np.sum, TypeError),
        ("g", pf.NormL1, TypeError),
        ("x0", np.ones(19), ValueError),
        ("x0", np.full(20, np.nan), ValueError),
        ("x0", "zeros", TypeError),
        ("tol", -1, ValueError),
        ("tol", np.nan, ValueError),
        ("max_iter", -1, ValueError),
        ("max_iter", 1.5, TypeError),
        ("callback", 1, TypeError),
    ],
)
def test_bad_argument(solve, name, value, error):
    with pytest.raises(error, match=f"^{name} must"):
        solve(**{"f": f, "g": g, name: value})


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_bad_step(solve, value):
    name = "rho" if solve is pf.admm else "step"
    with pytest.raises(ValueError, match=f"^{name} must"):
        solve(f, g, **{name: value})


def test_shape_must_be_known_and_agreed(solve):
    with pytest.raises(ValueError, match=r"^x0 is needed"):
        solve(pf.SquaredNormL2(), g)
    with pytest.raises(ValueError, match=r"^f takes shape \(20,\), but g"):
        solve(f, lasso_terms(9, 4)[0])

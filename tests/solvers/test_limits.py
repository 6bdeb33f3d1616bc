"""Solves that cannot finish: the bar, the time limit, and constraints that conflict."""

import itertools
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import proxfast as pf
from proxfast.solvers import _driver
from reference import lasso_terms

f, g = lasso_terms()
METHODS = {
    "ista": lambda **options: pf.ista(f, g, **options),
    "fista": lambda **options: pf.fista(f, g, **options),
    "admm": lambda **options: pf.admm(f, g, **options),
    "douglas_rachford": lambda **options: pf.douglas_rachford(f, g, **options),
    "davis_yin": lambda **options: pf.davis_yin(f, g, pf.Zero(), **options),
    "primal_dual": lambda **options: pf.primal_dual(f, None, g, np.eye(20), **options),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@pytest.fixture
def clock(monkeypatch):
    """Let a second pass whenever the driver looks."""
    ticks = itertools.count()
    monkeypatch.setattr(_driver, "time", SimpleNamespace(monotonic=ticks.__next__))


@every_method
def test_running_out_of_time(method, clock):
    with pytest.warns(pf.ConvergenceWarning, match="max_time=2.5 s") as caught:
        result = method(max_time=2.5, callback=len)
    assert (result.n_iter, result.converged) == (3, False)
    assert caught[0].filename == __file__
    assert "max_iter" not in str(caught[0].message)


def test_time_limit_stops_a_compiled_loop():
    with pytest.warns(pf.ConvergenceWarning, match="max_time"):
        assert not pf.fista(f, g, tol=0, max_iter=10**15, max_time=0.01).converged


@every_method
def test_bar_shows_the_residual_and_changes_nothing(method, capsys):
    quiet = method()
    assert capsys.readouterr().err == ""
    shown = method(progress=True, max_time=1e6)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith("100%")
    assert f"iteration {shown.n_iter}, residual {shown.residual:.1e}" in last
    assert shown.x.tolist() == quiet.x.tolist()


def test_bar_of_an_unfinished_solve_is_not_full(capsys):
    pf.fista(f, g, progress=True, callback=lambda x: True)
    assert "100%" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"), [("max_time", 0), ("max_time", np.nan), ("progress", "yes")]
)
def test_bad_option(name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
        pf.fista(f, g, **{name: value})


BALL, ORIGIN = pf.IndBallL2(1.0), np.zeros(4)
PULL = pf.Translate(pf.SquaredNormL2(), np.arange(4.0))
TWICE = np.array([[1.0, 2, 0, 1], [1, 2, 0, 1], [0, 1, 1, 0]])
# Each has its distance between the sets.
INFEASIBLE = {
    "ball and box": (1, lambda **o: pf.admm(BALL, pf.IndBox(1, 2), ORIGIN, **o)),
    "two balls": (
        4,
        lambda **o: pf.douglas_rachford(BALL, pf.Translate(BALL, 3), ORIGIN, **o),
    ),
    "float32": (1, lambda **o: pf.admm(BALL, pf.IndBox(1, 2), np.zeros(4, "f4"), **o)),
    "with a loss": (1, lambda **o: pf.davis_yin(PULL, BALL, pf.IndBox(1, 2), **o)),
    "linear program": (
        0.5,
        lambda **o: pf.admm(
            pf.IndAffine(np.ones((1, 4)), [-1]),
            pf.Tilt(pf.IndNonnegative(), np.arange(4.0)),
            **o,
        ),
    ),
    "equations": (
        2**0.5,
        lambda **o: pf.primal_dual(
            None, pf.NormL1(), pf.IndBox([1, 3, 0], [1, 3, 0]), TWICE, **o
        ),
    ),
    "signs": (
        3**0.5,
        lambda **o: pf.primal_dual(
            PULL, pf.IndNonnegative(), pf.IndBox(-2, -1), TWICE, **o
        ),
    ),
}


@pytest.mark.parametrize("options", [{}, {"max_iter": 50}], ids=["default", "short"])
@pytest.mark.parametrize(("gap", "method"), INFEASIBLE.values(), ids=INFEASIBLE)
def test_infeasible_problem_says_so(gap, method, options):
    with pytest.warns(
        pf.ConvergenceWarning, match=f"infeasible.* {gap:.3g} "
    ) as caught:
        result = method(**options)
    assert not result.converged
    assert result.n_iter <= 1000
    assert "max_iter" not in str(caught[0].message)


@pytest.mark.parametrize("seed", range(12))
def test_a_hard_problem_is_not_called_infeasible(seed):
    rng = np.random.default_rng(seed)
    K = rng.standard_normal((6, 6)) * 10.0 ** rng.uniform(-seed, seed, 6)
    b = K @ (rng.random(6) / np.linalg.norm(K, axis=0))
    tangent = pf.Translate(BALL, 1.0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pf.primal_dual(None, pf.IndNonnegative(), pf.IndBox(b, b), K, max_iter=20)
        pf.admm(BALL, tangent, 9 * rng.standard_normal(4), max_iter=3)
    assert caught
    assert all("raise max_iter" in str(each.message) for each in caught)


@pytest.mark.parametrize("small", [1e-9, 1e-12])
@pytest.mark.parametrize("first", [0, 1], ids=["short", "nearly parallel"])
def test_awkward_rows_are_not_called_infeasible(first, small):
    K, b = [[1, 1], [first + small, first - small]], [0, 1]
    with pytest.warns(pf.ConvergenceWarning, match="raise max_iter"):
        pf.primal_dual(None, None, pf.IndBox(b, b), K, max_iter=50)

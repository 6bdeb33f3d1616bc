"""A slice of the hunt, and proof that the hunt would notice each kind of fault."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import family_reference
import numpy as np
import pytest

import proxfast as pf
import regression_reference
from hunt import run
from hunt.judge import Judge, is_refuted
from hunt.problems import Problem, draw

FAMILIES = family_reference.KINDS
LEAST_SQUARES = regression_reference.option_sets(60, 12)

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="the judge needs a real long double"
)


def test_a_slice_has_no_fault():
    command = [sys.executable, run.__file__, "1000", "400"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_seed_fixes_its_problem():
    for seed in range(20):
        first, second = draw(seed), draw(seed)
        assert str(first) == str(second)
        assert np.array_equal(first.X, second.X)
        assert np.array_equal(first.y, second.y)


def claim(model, coef):
    """Return the model with other coefficients, and the claim that they are optimal."""
    return SimpleNamespace(
        coef=coef, intercept=model.intercept, alpha=model.alpha, gap=1e-8
    )


def assert_measures_errors(X, y, options, objective):
    """Check the judge, who sees only the spoilt fit, against another reference."""
    model = pf.fit(X, y, 0.02, tol=1e-12, **options)
    judge = Judge(Problem("test", X, y, options))
    lower, upper = options.get("bounds", (-np.inf, np.inf))
    dropped = np.where(abs(model.coef) == abs(model.coef).max(), 0, model.coef)
    assert not is_refuted(model, *judge.errors([model]))
    for coef in (0.998 * model.coef, dropped):
        spoilt = claim(model, np.clip(coef, lower, upper))
        true_gap = 1 - objective(model) / objective(spoilt)
        for use_clarabel in (False, True):
            (error,) = judge.errors([spoilt], use_clarabel)
            assert is_refuted(spoilt, error)
            assert error == pytest.approx(true_gap, rel=0.01)


@pytest.mark.parametrize("name", LEAST_SQUARES)
def test_a_false_certificate_of_least_squares_is_caught(name):
    X, y = regression_reference.problem()
    options = dict(LEAST_SQUARES[name])
    if "bounds" in options:
        lower, upper = options["bounds"]
        options["bounds"] = (
            -np.inf if lower is None else lower,
            np.inf if upper is None else upper,
        )
    objective = regression_reference.Objective(X, y, **options)
    assert_measures_errors(X, y, options, objective)


@pytest.mark.parametrize("extras", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_false_certificate_of_any_family_is_caught(name, extras):
    options = FAMILIES[name]
    X, y = family_reference.problem(options)
    if extras:
        options = options | family_reference.row_options(options)
        options |= {"standardize": True, "l1_ratio": 0.5}
    objective = family_reference.Objective(X, y, 0.02, **options)
    assert_measures_errors(X, y, options, objective)


def test_a_fit_outside_its_bounds_is_caught():
    X, y = regression_reference.problem()
    model = pf.fit(X, y, 0.02)
    judge = Judge(Problem("test", X, y, {"bounds": (0, np.inf)}))
    assert is_refuted(model, *judge.errors([model]))


def test_an_engine_that_ignores_an_option_is_reported(monkeypatch):
    def careless(X, y, alpha, fit=pf.fit, **options):
        return fit(X, y, alpha, **options | {"fit_intercept": False})

    monkeypatch.setattr(pf, "fit", careless)
    outcomes = [outcome for seed in range(8) for outcome, _ in run.examine(seed)]
    assert "false certificate" in outcomes


def test_a_hang_is_reported_and_the_hunt_goes_on():
    results = list(run.supervise([60, 0], 0.3, task=time.sleep))
    assert results == [(60, [("hang", "no answer in 0.3 s")]), (0, None)]


def test_a_crash_is_reported():
    results = list(run.supervise([3], 20, task=os._exit))
    assert results == [(3, [("crash", "exit code 3")])]

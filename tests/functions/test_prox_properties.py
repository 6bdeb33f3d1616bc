"""What every prox must satisfy, on seeded random points and steps."""

import pickle

import numpy as np
import pytest

import proxfast as pf
from reference import STORAGES, assert_close, lasso

SIZE = 20
FUNCTIONS = {
    "l1": pf.NormL1(0.7),
    "weighted l1": pf.NormL1(0.7, np.arange(SIZE) / 10),
    "squared l2": pf.SquaredNormL2(0.7),
    "tall least squares": pf.LeastSquaresLoss(*lasso(60, SIZE)[:2]),
    "wide least squares": pf.LeastSquaresLoss(*lasso(8, SIZE)[:2]),
    "sparse least squares": pf.LeastSquaresLoss(
        STORAGES["sparse"](lasso(8, SIZE)[0]), lasso(8, SIZE)[1]
    ),
}


@pytest.fixture(params=FUNCTIONS)
def function(request):
    return FUNCTIONS[request.param]


@pytest.fixture
def trials(rng):
    """Triples of two points and a step."""
    return [
        (*10 ** rng.uniform(-1, 1) * rng.standard_normal((2, SIZE)), step)
        for step in 10 ** rng.uniform(-3, 2, 25)
    ]


def test_prox_yields_a_subgradient(function, trials):
    for v, direction, step in trials:
        value, point = function.value_and_prox(v, step)
        for move in (direction, 1e-4 * direction, -1e-4 * direction):
            bound = value + (v - point) @ move / step
            assert function(point + move) >= bound - 1e-12 * abs(bound)


def test_prox_is_firmly_nonexpansive(function, trials):
    for v, w, step in trials:
        gap = function.prox(v, step) - function.prox(w, step)
        assert gap @ gap <= gap @ (v - w) * (1 + 1e-12)


def test_resolvent_identity(function, trials):
    for v, _, step in trials:
        point = function.prox(v, step)
        assert_close(function.prox((v + point) / 2, step / 2), point, 1e-10)


def test_value_and_prox_matches_its_parts(function, trials):
    for v, _, step in trials:
        value, point = function.value_and_prox(v, step)
        assert_close(point, function.prox(v, step), 0)
        assert_close(value, function(point), 1e-14)


def test_prox_in_place(function, trials):
    for v, _, step in trials:
        expected = function.prox(v, step)
        assert function.prox(v, step, out=v) is v
        assert_close(v, expected, 1e-14)


def test_pickles_after_use(function, rng):
    v = rng.standard_normal(SIZE)
    expected = function.prox(v)
    assert_close(pickle.loads(pickle.dumps(function)).prox(v), expected, 1e-13)

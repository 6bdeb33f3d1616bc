"""The norms and soft thresholding, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import proxfast as pf
from reference import assert_close, shrink

# Either side of the kernels' blocks of 16.
SIZES = [0, 1, 15, 16, 17, 33, 1000]
PRECISIONS = [(np.float64, 1e-14), (np.float32, 1e-6)]


@pytest.mark.parametrize(
    ("penalty", "x", "objective", "nonzeros"),
    [
        (pf.NormL1(1), [2, 0], 3, 1),
        (pf.NormL1(4), [0, 0], 5, 0),
        (pf.NormL1(0), [3, -1], 0, 2),
        (pf.SquaredNormL2(1), [3 / 2, -1 / 2], 5 / 2, 2),
        (pf.SquaredNormL2(1 / 2), [2, -2 / 3], 5 / 3, 2),
    ],
)
def test_two_dimensional_table(penalty, x, objective, nonzeros):
    value, point = penalty.value_and_prox([3, -1])
    assert_close(point, x, 1e-15)
    assert_close(value + 0.5 * np.sum((point - [3, -1]) ** 2), objective, 1e-15)
    assert np.count_nonzero(point) == nonzeros


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("weighted", [False, True])
def test_l1(rng, size, dtype, tolerance, weighted):
    v = rng.standard_normal(size).astype(dtype)
    weights = rng.integers(0, 4, size).astype(dtype) if weighted else 1
    g = pf.NormL1(0.5, weights if weighted else None)
    value, point = g.value_and_prox(v, 0.25)
    assert_array_equal(point, shrink(v, 0.125 * weights), strict=True)
    assert_close(value, 0.5 * np.sum(weights * abs(point), dtype=float), tolerance)
    assert_close(g(v), 0.5 * np.sum(weights * abs(v), dtype=float), tolerance)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_squared_l2(rng, size, dtype, tolerance):
    v, h = rng.standard_normal(size).astype(dtype), pf.SquaredNormL2(3.0)
    value, gradient = h.value_and_gradient(v)
    assert_close(value, 1.5 * np.sum(v.astype(float) ** 2), tolerance)
    assert_close(gradient, 3 * v, tolerance)
    assert_close(h.prox(v, 2.0), v / 7, tolerance)
    assert h.lipschitz() == 3


def test_weights_align_with_rows():
    point = pf.NormL1(1.0, [1, 2]).prox([[3, 3], [3, 3]])
    assert_array_equal(point, [[2, 2], [1, 1]])


def test_thresholds_broadcast_as_in_numpy():
    assert_array_equal(pf.soft_threshold([[3, 3], [3, 3]], [1, 2]), [[2, 1], [2, 1]])


@pytest.mark.parametrize("t", [1, np.float32(1), np.array(1.0)])
@pytest.mark.parametrize(
    "v", [np.array(-3.0), np.zeros((0, 3)), np.full((2, 3, 4), 3.0)]
)
def test_any_number_of_axes(v, t):
    assert_array_equal(pf.soft_threshold(v, t), shrink(v, 1.0), strict=True)


def test_finite_values_whose_sum_overflows():
    assert_array_equal(pf.soft_threshold([1e308] * 40, 1), [1e308] * 40)


def test_subgradient_distance():
    distances = pf.NormL1(2.0).subgradient_distance([1, -1, 0, 0], [5, 5, 1, -3])
    assert_array_equal(distances, [3, 7, 0, 1])

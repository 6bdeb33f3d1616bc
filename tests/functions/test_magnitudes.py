"""Proxes and gradients where the numbers are of very unlike size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import proxfast as pf
from reference import user_function

precisions = pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-5), ("f8", 1e-11)])
OWN_L1 = user_function(prox=lambda v, step: v - np.clip(v, -step, step))


@precisions
@pytest.mark.parametrize(
    ("f", "v", "expected"),
    [
        (pf.NormL1(0.3), [1e4, 1e8, -1e30, 0.1], [0.3, 0.3, -0.3, 0.1]),
        (OWN_L1, [1e20, -0.5], [1, -0.5]),
        (pf.NormL2(5), [3e20, 4e20], [3, 4]),
        (pf.NormLinf(), [1e20, 1e19], [1, 0]),
        (pf.GroupNormL2([0, 0, 1]), [3e15, 4e15, 0.5], [0.6, 0.8, 0.5]),
        (pf.SLOPE(np.float32([2, 1])), [1e20, -3e20], [1, -2]),
        (pf.TotalVariation1D(), [1e20, -1e20, 3e19], [1, -2, 1]),
        (pf.NuclearNorm(), [[1e20, 0], [0, 1e19]], [[1, 0], [0, 1]]),
        (pf.Huber(), [1e20, 0.5], [1, 0.25]),
        (pf.Hinge(), [-1e20, 1e20], [-1, 0]),
        (pf.SquaredNormL2(1e-20), [1e20, 2e20], [1, 2]),
        (pf.NegLog(), [1e10, 2e10], [-1e-10, -5e-11]),
        (pf.Linear(0.3), [1e20, 5], [0.3, 0.3]),
    ],
)
def test_the_conjugate_of_a_huge_point(f, v, expected, dtype, rtol):
    v = np.array(v, dtype)
    point = pf.Conjugate(f).prox(v)
    assert_allclose(point, expected, atol=rtol * np.abs(expected).max(), rtol=0)
    assert_allclose(pf.Conjugate(f).prox(v, out=v), point, rtol=0)


@precisions
def test_the_envelope_of_a_huge_point(dtype, rtol):
    slope = pf.MoreauEnvelope(pf.NormL1(0.3), 2).gradient(np.array([1e8, -1e20], dtype))
    assert_allclose(slope, [0.3, -0.3], rtol)


@pytest.mark.parametrize(("dtype", "atol"), [("f4", 1e-3), ("f8", 1e-9)])
def test_a_long_column_does_not_drown_the_others(rng, dtype, atol):
    Z, y = rng.standard_normal((60, 4)), rng.standard_normal(60).astype(dtype)
    sizes = np.array([1, 1e3, 1, 1e8])
    X, origin = (Z * sizes).astype(dtype), np.zeros(4, dtype)
    expected = np.linalg.solve(Z.T @ Z + np.diag(sizes**-2), Z.T @ y)
    for f in pf.LeastSquaresLoss(X, y), pf.Quadratic(X.T @ X, -y @ X):
        assert_allclose(f.prox(origin) * sizes, expected, atol=atol)
    assert_allclose(X[:3] @ pf.IndAffine(X[:3], y[:3]).prox(origin), y[:3], atol=atol)

"""The compiled pieces of the direct route, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from proxfast._ridge._kernels import add_row_products, solve_tridiagonal, tridiagonalise


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (33, 1001), (131, 77)])
def test_row_products(shape, rng):
    rows, total = rng.standard_normal(shape), np.ones((shape[0], shape[0]))
    add_row_products(rows, total)
    assert_allclose(np.tril(total), np.tril(rows @ rows.T + 1), atol=1e-11)


@pytest.mark.parametrize("side", [1, 2, 3, 70])
def test_shifted_systems(side, rng):
    root = rng.standard_normal((side, side // 2 + 1))
    M, shifts = root @ root.T, np.geomspace(1e-3, 1e3, 5)
    sides = rng.standard_normal((5, side))
    turn, diagonal, below = tridiagonalise(M)
    turned = sides @ turn.T
    solve_tridiagonal(diagonal, below, shifts, turned)
    found = turned @ turn
    assert_allclose(found @ M + shifts[:, None] * found, sides, atol=1e-9)

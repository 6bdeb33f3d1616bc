"""Problems of the size of images: what starting costs, and defaults that finish."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, spsolve

import proxfast as pf
from reference import assert_close, lasso, lasso_solution

SIDE = 64
SHAPE = SIDE, SIDE


class Counted(LinearOperator):
    def __init__(self, matrix):
        super().__init__(float, matrix.shape)
        self.matrix, self.transposed, self.products = matrix, matrix.T, 0

    def _matvec(self, x):
        self.products += 1
        return self.matrix @ x

    def _rmatvec(self, x):
        self.products += 1
        return self.transposed @ x


def gradient(side=SIDE):
    D = sp.vstack(
        [sp.csr_array(np.diff(np.eye(side), axis=0)), sp.csr_array((1, side))]
    )
    return sp.vstack([sp.kron(D, sp.eye_array(side)), sp.kron(sp.eye_array(side), D)])


@cache
def blurred(side=SIDE):
    """Return a blur that keeps constants, and a noisy view of a disc on a ramp."""
    rows = sum(np.eye(side, k=k) for k in (-1, 0, 1))
    rows = sp.csr_array(rows / rows.sum(axis=1, keepdims=True))
    A = sp.kron(rows, rows).tocsr()
    row, column = np.mgrid[:side, :side] / side
    image = row / 2 + (np.hypot(row - 0.4, column - 0.5) < 0.3) / 2
    noise = 0.01 * np.random.default_rng(0).standard_normal(side * side)
    return A, A @ image.ravel() + noise


@cache
def optimum(lam, side=SIDE):
    (A, y), x = blurred(side), cp.Variable(side * side)
    pairs = cp.reshape(gradient(side) @ x, (2, side * side), order="C")
    objective = cp.sum_squares(A @ x - y) / 2 + lam * cp.sum(cp.norm(pairs, axis=0))
    return cp.Problem(cp.Minimize(objective)).solve("CLARABEL")


def by_fista(f, lam, **options):
    return pf.fista(f, pf.TotalVariation(lam), **options)


def by_primal_dual(f, lam, **options):
    h = pf.AlongAxis(pf.NormL2(lam))
    return pf.primal_dual(f, None, h, pf.Differences(f.shape), **options)


@pytest.mark.parametrize("background", [0, 30])
@pytest.mark.parametrize(
    ("method", "ceiling"), [(by_fista, 300), (by_primal_dual, 700)]
)
def test_deblurring_finishes_at_the_defaults(method, ceiling, background):
    # A background changes the solution by a constant, and inflates every norm.
    A, y = blurred()
    result = method(pf.LeastSquaresLoss(A, y + background, shape=SHAPE), 1e-3)
    assert result.converged
    assert result.n_iter <= ceiling
    assert result.objective == pytest.approx(optimum(1e-3), rel=1e-4)


@pytest.mark.parametrize(("background", "error"), [(1e3, 3e-4), (3e4, 2e-2)])
def test_a_bright_float32_image_is_not_left_early(background, error, rng):
    # On the brighter one, rounding the pixels alone adds to their variation.
    image = np.kron(rng.random((4, 4)), np.ones((16, 16))) + (rng.random(SHAPE) < 0.3)
    bright = np.float32(image + background)
    f, g = pf.Translate(pf.SquaredNormL2(), bright), pf.TotalVariation(0.3)
    x = g.prox(np.float64(bright))
    result = by_primal_dual(f, 0.3)
    assert result.converged
    assert result.objective == pytest.approx(f(x) + g(x), rel=error)


def test_steps_beyond_one_over_l_save_most_iterations():
    A, y = blurred(24)
    f, best = pf.LeastSquaresLoss(A, y, shape=(24, 24)), optimum(1e-4, 24)
    adapted = by_primal_dual(f, 1e-4, tol=0, max_iter=300)
    plain = by_primal_dual(f, 1e-4, tol=0, max_iter=1200, step=1 / f.lipschitz())
    assert best * (1 - 1e-5) < adapted.objective < plain.objective


def test_other_large_problems_keep_the_tight_default():
    A, y = blurred()
    f = pf.LeastSquaresLoss(A + sp.eye_array(len(y)), y)
    assert pf.fista(f, pf.NormL1(0.1)).residual <= 1e-10


def test_a_large_lasso_keeps_the_tight_default_in_primal_dual():
    rng, n, lam = np.random.default_rng(0), SIDE * SIDE, 0.01
    X = sp.diags_array([1, 0.9], offsets=[0, 1], shape=(n, n))
    X = X @ sp.diags_array(10 ** rng.uniform(-0.5, 0.5, n))
    x = rng.standard_normal(n) * (rng.random(n) < 0.3)
    signs = np.where(x, np.sign(x), rng.uniform(-1, 1, n))
    f = pf.LeastSquaresLoss(X, X @ x + spsolve(X.T.tocsc(), lam * signs))
    result = pf.primal_dual(f, None, pf.NormL1(lam), sp.eye_array(n))
    assert_close(result.x, x, 1e-7)


def test_a_flat_image_is_known_by_its_differences():
    K = gradient()
    result = pf.primal_dual(pf.LeastSquaresLoss(*blurred()), None, pf.NormL1(1e-3), K)
    assert result.converged
    assert 1e-10 < result.residual <= 1e-5


@pytest.mark.parametrize(
    ("given", "attribute", "ceiling"),
    [(None, None, 46), (8**0.5, None, 6), (None, 3, 6)],
)
def test_products_up_to_the_first_iterate(given, attribute, ceiling):
    K, f = Counted(gradient()), pf.Translate(pf.SquaredNormL2(), blurred()[1])
    K.norm_bound = attribute
    pf.primal_dual(f, None, pf.NormL1(0.1), K, norm_K=given, callback=lambda x: True)
    assert K.products <= ceiling


def test_a_given_lipschitz_constant_is_taken():
    A, y = blurred()
    A = Counted(A)
    assert pf.LeastSquaresLoss(A, y, lipschitz=1.1).lipschitz() == 1.1
    assert A.products == 2


@pytest.mark.parametrize("top", [1.0, 1.01, 1.03, 1.1, 2.0])
def test_a_rough_norm_errs_upwards(top):
    squares = np.r_[np.linspace(0, 1, 20_000), top]
    A = Counted(sp.diags_array(np.sqrt(squares)))
    constant = pf.LeastSquaresLoss(A, squares).lipschitz()
    assert top * (1 - 1e-9) <= constant <= top * 1.0401
    assert A.products <= 40


@pytest.mark.parametrize("factor", [1e-20, 0.1, 0.7, 3, 1e3, 1e20])
def test_a_wrong_bound_gives_the_right_answer(factor):
    X, y, lam = lasso()
    expected, g = lasso_solution(X, y, lam), pf.NormL1(lam)
    norm = factor * np.linalg.norm(X, 2)
    f, misfit = pf.LeastSquaresLoss(X, y, lipschitz=norm**2), pf.SquaredNormL2()
    for result in (
        pf.fista(f, g),
        pf.davis_yin(f, g, pf.Zero()),
        pf.primal_dual(None, g, pf.Translate(misfit, y), X, norm_K=norm),
    ):
        assert result.converged
        assert_close(result.x, expected, 1e-7)


def test_a_low_norm_that_the_probe_misses_is_raised():
    gains = np.r_[np.ones(2000), 2.0]
    K, b = sp.diags_array(gains), np.random.default_rng(0).standard_normal(len(gains))
    assert pf.LeastSquaresLoss(K, b, lipschitz=1.21).lipschitz() == 1.21
    result = pf.primal_dual(None, None, pf.IndBox(b, b), K, norm_K=1.1)
    assert result.converged
    assert_close(result.x, b / gains, 1e-8)


@pytest.mark.parametrize("bound", [0, -1, np.nan, np.inf])
def test_bad_bound(bound):
    with pytest.raises(ValueError, match=r"^lipschitz must"):
        pf.LeastSquaresLoss([[1]], [1], lipschitz=bound)
    with pytest.raises(ValueError, match=r"^norm_K must"):
        pf.primal_dual(None, None, pf.NormL1(), [[1]], norm_K=bound)

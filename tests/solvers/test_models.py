"""The solvers for non-smooth and three-term problems, against CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import proxfast as pf

rng = np.random.default_rng(0)
N = 30
A = rng.standard_normal((15, N))
SPARSE = np.r_[2.0, 1.0, 3.0, np.zeros(N - 3)]
EXACT = A @ SPARSE
NOISY = EXACT + 0.1 * rng.standard_normal(15)
SIGNAL = np.repeat([0.0, 2.0, 1.0], 10) + 0.3 * rng.standard_normal(N)
COUNTS = rng.poisson(3, 15)
COST = rng.standard_normal(N)
D = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(N - 1, N))

# Each model is solved in units of s, and CVXPY's objective is that of x/s.
MODELS = {
    "basis pursuit": (
        lambda s: pf.douglas_rachford(pf.IndAffine(A, s * EXACT), pf.NormL1()),
        lambda x: (cp.norm1(x), A @ x == EXACT),
    ),
    "basis pursuit, the set last": (
        lambda s: pf.admm(pf.NormL1(), pf.IndAffine(sp.csr_array(A), s * EXACT)),
        lambda x: (cp.norm1(x), A @ x == EXACT),
    ),
    "robust denoising": (
        lambda s: pf.douglas_rachford(
            pf.Translate(pf.NormL1(), s * SIGNAL), pf.TotalVariation1D(1.7)
        ),
        lambda x: (cp.norm1(x - SIGNAL) + 1.7 * cp.tv(x),),
    ),
    "linear on a ball": (
        lambda s: pf.admm(pf.Linear(COST), pf.IndBallL1(s)),
        lambda x: (COST @ x, cp.norm1(x) <= 1),
    ),
    "fused lasso": (
        lambda s: pf.davis_yin(
            pf.LeastSquaresLoss(A, s * NOISY), pf.NormL1(s), pf.TotalVariation1D(s)
        ),
        lambda x: (cp.sum_squares(A @ x - NOISY) / 2 + cp.norm1(x) + cp.tv(x),),
    ),
    "poisson in a ball": (
        lambda s: pf.davis_yin(
            pf.PoissonLoss(A / s, COUNTS), pf.NormL1(1 / s), pf.IndBallL2(0.3 * s)
        ),
        lambda x: (
            cp.sum(cp.exp(A @ x)) - COUNTS @ A @ x + cp.norm1(x),
            cp.norm2(x) <= 0.3,
        ),
    ),
    "a ridge too weak to set the step": (
        lambda s: pf.davis_yin(
            pf.SquaredNormL2(1e-20 / s), pf.NormL1(), pf.IndAffine(A, s * EXACT)
        ),
        lambda x: (cp.norm1(x), A @ x == EXACT),
    ),
    "linear, sparse and bounded": (
        lambda s: pf.davis_yin(pf.Linear(COST), pf.NormL1(0.5), pf.IndBallL2(s)),
        lambda x: (COST @ x + 0.5 * cp.norm1(x), cp.norm2(x) <= 1),
    ),
    "generalised lasso": (
        lambda s: pf.primal_dual(
            pf.LeastSquaresLoss(A, s * NOISY), pf.IndNonnegative(), pf.NormL1(s), D
        ),
        lambda x: (cp.sum_squares(A @ x - NOISY) / 2 + cp.tv(x), x >= 0),
    ),
    "bounded residual": (
        lambda s: pf.primal_dual(
            None, pf.NormL1(), pf.Translate(pf.IndBallL2(s / 2), s * NOISY), A
        ),
        lambda x: (cp.norm1(x), cp.norm2(A @ x - NOISY) <= 0.5),
    ),
    "support vector machine": (
        lambda s: pf.primal_dual(
            pf.SquaredNormL2(s**-2), None, pf.Hinge(1.0, NOISY > 0), A / s
        ),
        lambda x: (
            cp.sum_squares(x) / 2
            + cp.sum(cp.pos(1 - cp.multiply(np.sign(NOISY), A @ x))),
        ),
    ),
}


@pytest.mark.parametrize("model", MODELS)
def test_reaches_the_optimum_in_any_units(model):
    solve, describe = MODELS[model]
    x = cp.Variable(N)
    objective, *constraints = describe(x)
    best = cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")
    for unit in 1.0, 1e12, 1e-12:
        result = solve(unit)
        assert result.converged
        assert result.n_iter < 3000
        assert np.isfinite(result.objective)
        x.value = result.x / unit
        assert objective.value == pytest.approx(best, rel=1e-6)
        assert all(np.max(rule.violation()) < 1e-7 for rule in constraints)


def test_two_sets_meet():
    result = pf.douglas_rachford(pf.IndAffine(A, EXACT), pf.IndNonnegative())
    assert result.objective == 0
    assert result.x.min() >= 0
    np.testing.assert_allclose(A @ result.x, EXACT, atol=1e-8)


@pytest.mark.parametrize(
    "solve",
    [
        lambda f, g, **options: pf.douglas_rachford(f, g, **options),
        lambda f, g, **options: pf.davis_yin(pf.Zero(), f, g, **options),
        lambda f, g, **options: pf.primal_dual(None, f, g, np.eye(N), **options),
    ],
)
def test_sets_that_do_not_meet_never_converge(solve):
    with pytest.warns(pf.ConvergenceWarning):
        result = solve(pf.IndBox(np.ones(N), 2), pf.IndBallL2(1.0), max_iter=5000)
    assert not result.converged


@pytest.mark.parametrize("step", [1e-16, 1e16])
def test_an_absurd_step_is_not_taken_for_convergence(step):
    with pytest.warns(pf.ConvergenceWarning):
        pf.douglas_rachford(pf.NormL1(), pf.IndAffine(A, EXACT), step=step, max_iter=50)


def test_iterates_are_the_textbook_ones():
    f, g, h = pf.LeastSquaresLoss(A, NOISY), pf.NormL1(0.5), pf.IndBallL2(1.0)
    step, options = 0.01, {"tol": 0, "max_iter": 7}

    def three_operator(gradient):
        z = SIGNAL
        for _ in range(7):
            x = g.prox(z, step)
            z = z + h.prox(2 * x - z - step * gradient(x), step) - x
        return g.prox(z, step)

    result = pf.douglas_rachford(h, g, SIGNAL, step=step, **options)
    np.testing.assert_allclose(result.x, three_operator(np.zeros_like), atol=1e-13)
    result = pf.davis_yin(f, g, h, SIGNAL, step=step, **options)
    np.testing.assert_allclose(result.x, three_operator(f.gradient), atol=1e-13)

    dual_step = 1 / (step * (1.001 * np.linalg.norm(D.toarray(), 2)) ** 2)
    z, y = SIGNAL, np.zeros(N - 1)
    for _ in range(7):
        x = g.prox(z, step)
        ahead = 2 * x - z - step * (f.gradient(x) + D.T @ y)
        y = pf.Conjugate(h).prox(y + dual_step * (D @ ahead), dual_step)
        z = x - step * (f.gradient(x) + D.T @ y)
    result = pf.primal_dual(f, g, h, D, SIGNAL, step=step, history=True, **options)
    np.testing.assert_allclose(result.x, g.prox(z, step), atol=1e-11)
    assert result.history[-1] == pytest.approx(result.objective, rel=1e-12)


def test_primal_dual_flattens_an_image_for_its_operator():
    image = SIGNAL.reshape(5, 6)
    down = sp.kron(sp.csr_array(D)[:4, :5], sp.eye_array(6))
    right = sp.kron(sp.eye_array(5), sp.csr_array(D)[:5, :6])
    f = pf.Translate(pf.SquaredNormL2(), image)
    result = pf.primal_dual(f, None, pf.NormL1(0.2), sp.vstack([down, right]))
    direct = pf.TotalVariation2D(0.2, isotropic=False, tol=1e-14).prox(image)
    np.testing.assert_allclose(result.x, direct, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_every_solver_recovers_a_complex_signal_from_its_fft(dtype):
    import pylops

    rows = np.sort(np.random.default_rng(0).permutation(64)[:32])
    fft = pylops.signalprocessing.FFT(64, dtype=dtype, engine="scipy")
    K = pylops.Restriction(64, rows, dtype=dtype) @ fft
    truth = np.zeros(64, dtype)
    truth[[3, 20, 41]] = 1j, 2 - 1j, -1
    y = (K @ truth).astype(dtype)
    for result in (
        pf.fista(pf.LeastSquaresLoss(K, y), pf.NormL1(1e-3)),
        pf.admm(pf.LeastSquaresLoss(K, y), pf.NormL1(1e-3)),
        pf.douglas_rachford(pf.IndAffine(K, y), pf.NormL1()),
        pf.primal_dual(None, pf.NormL1(), pf.Translate(pf.IndBallL2(0), y), K),
    ):
        assert result.x.dtype == dtype
        np.testing.assert_allclose(result.x, truth, atol=5e-3)


@pytest.mark.parametrize("store", [np.array, sp.csr_array, aslinearoperator])
def test_a_real_image_from_complex_measurements(store):
    fourier = np.fft.fft(np.eye(N))[::2] + 0.1 * A
    y = fourier @ SIGNAL
    f = pf.LeastSquaresLoss(store(fourier), y, shape=(5, 6), real=True)
    image = pf.fista(f, pf.TotalVariation2D(isotropic=False, tol=1e-12), tol=1e-8).x
    x = cp.Variable((5, 6))
    objective = cp.sum_squares(fourier @ cp.vec(x, order="C") - y) / 2
    objective += sum(cp.sum(cp.abs(cp.diff(x, axis=axis))) for axis in (0, 1))
    cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    assert image.dtype == np.float64
    np.testing.assert_allclose(image, x.value, atol=1e-4)


def test_float32_stays_float32():
    f = pf.LeastSquaresLoss(A.astype("f4"), NOISY.astype("f4"))
    result = pf.primal_dual(f, pf.NormL1(), pf.NormL1(), D.astype("f4"))
    exact = pf.fista(pf.LeastSquaresLoss(A, NOISY), pf.FusedLasso())
    assert result.x.dtype == np.float32
    np.testing.assert_allclose(result.x, exact.x, atol=1e-3)


def test_a_low_lipschitz_constant_is_corrected():
    class Understated(pf.LeastSquaresLoss):
        def lipschitz(self):
            return 1e-3

    result = pf.davis_yin(Understated(A, NOISY), pf.NormL1(), pf.TotalVariation1D())
    exact = pf.fista(pf.LeastSquaresLoss(A, NOISY), pf.FusedLasso())
    np.testing.assert_allclose(result.x, exact.x, atol=1e-6)


def test_errors_name_the_term_and_the_way_out():
    f, g = pf.LeastSquaresLoss(A, NOISY), pf.NormL1()
    with pytest.raises(TypeError, match=r"gradient of f, and NormL1.*Zero"):
        pf.davis_yin(g, g, g)
    with pytest.raises(TypeError, match=r"prox of g, and Precompose.*primal_dual"):
        pf.fista(f + pf.Huber(), pf.Precompose(g, D))
    with pytest.raises(ValueError, match="K has 4 columns"):
        pf.primal_dual(f, g, g, np.eye(4))
    with pytest.raises(pf.DivergenceError, match="davis_yin"):
        pf.davis_yin(f, g, g, step=1.0)


ONES, RAMP = np.ones(3), np.array([1.0, 2.0, 3.0])
POISSON = pf.PoissonLoss(np.eye(3), RAMP)
TRAPS = {
    "a barrier in large units": (
        lambda: pf.davis_yin(
            pf.NegLog(1e12), pf.SquaredNormL2(1e12), pf.Zero(), 4 * ONES
        ),
        ONES,
    ),
    "a huge gradient at the origin, by fista": (
        lambda: pf.fista(pf.Translate(POISSON, -30), pf.Zero(), -30 * ONES),
        np.log(RAMP) - 30,
    ),
    "a huge gradient at the origin, by davis_yin": (
        lambda: pf.davis_yin(pf.Translate(POISSON, -30), pf.Zero(), pf.Zero()),
        np.log(RAMP) - 30,
    ),
    "a start where the curvature is huge": (
        lambda: pf.fista(POISSON, pf.Zero(), 30 * ONES),
        np.log(RAMP),
    ),
    "a far start, and an optimal origin": (
        lambda: pf.admm(pf.NormLinf(), pf.SquaredNormL2(), 1e8 * RAMP),
        0 * ONES,
    ),
    "a slope that a unit step cannot see": (
        lambda: pf.admm(
            pf.IndNonnegative(), pf.Translate(pf.NormL1(1e-16), 1e8 * RAMP)
        ),
        1e8 * RAMP,
    ),
    "multipliers that vanish": (
        lambda: pf.admm(pf.NegEntropy(), pf.NegEntropy(3.0), ONES),
        ONES / np.e,
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_stops_at_the_optimum_and_soon(trap):
    solve, optimum = TRAPS[trap]
    result = solve()
    assert result.n_iter < 2000
    np.testing.assert_allclose(result.x, optimum, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("solver", [pf.fista, pf.admm])
def test_an_iterative_prox_does_not_stall_a_solver(solver):
    generator, image = np.random.default_rng(0), np.zeros((12, 12))
    image[3:8, 4:9] = 1
    B = generator.standard_normal((100, 144)) / 10
    y = B @ image.ravel() + 0.05 * generator.standard_normal(100)
    f = pf.LeastSquaresLoss(B, y, shape=image.shape)
    result = solver(f, pf.TotalVariation2D(0.05), max_iter=2000)
    exact = pf.fista(f, pf.TotalVariation2D(0.05, tol=1e-13))
    np.testing.assert_allclose(result.x, exact.x, atol=1e-6)

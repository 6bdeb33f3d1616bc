"""Functions of a matrix, and functions whose data are a matrix."""

import numpy as np
from numpy.linalg import norm

import proxfast as pf
from benchmarks.operators.case import (
    SIDES,
    Case,
    case,
    normal,
)
from benchmarks.operators.peers import (
    ITERATIONS,
    TOLERANCES,
    operator,
    pyproximal,
    spams,
)


def spectrum(X):
    return np.linalg.svd(X, compute_uv=False)


def rank(X):
    s = spectrum(X)
    return np.count_nonzero(s > 1e-6 * s[0])


def square(n, seed=0):
    """Return a matrix whose singular values lie between 0 and about 2."""
    return normal(n, n, seed=seed) / n**0.5


def pyproximal_lift(make, V):
    return pyproximal(lambda p: p.SingularValuePenalty(V.shape, make(p)), V.ravel())


@case(SIDES)
def nuclear(n):
    V = square(n)
    peers = [
        pyproximal(lambda p: p.Nuclear(V.shape), V.ravel()),
        spams("trace-norm", V, capped=True),
    ]
    return Case(pf.NuclearNorm(), V, peers, lambda X: spectrum(X).sum(), lapack=True)


@case(SIDES)
def rank_penalty(n):
    V = square(n)
    # pyproximal takes the threshold, √(2·lam), and SPAMS its square.
    peers = [
        pyproximal_lift(lambda p: p.L0(1.0), V),
        spams("rank", V, lambda1=1.0, capped=True),
    ]
    return Case(
        pf.SingularValueLift(pf.NormL0(0.5)),
        V,
        peers,
        lambda X: 0.5 * rank(X),
        lapack=True,
    )


@case(SIDES)
def singular_log_sum(n):
    V = 3 * square(n)
    peers = [pyproximal_lift(lambda p: p.Log(np.log(3), 2.0), V)]
    return Case(
        pf.SingularValueLift(pf.LogSum(1.0, 0.5)),
        V,
        peers,
        lambda X: np.log1p(2 * spectrum(X)).sum(),
        lapack=True,
    )


@case(SIDES)
def rank_ball(n):
    V, k = square(n), n // 10
    peers = [pyproximal_lift(lambda p: p.L0Ball(k), V)]
    return Case(
        pf.IndBallRank(k), V, peers, violation=lambda X: rank(X) - k, lapack=True
    )


@case(SIDES)
def nuclear_ball(n):
    V, r = square(n), 0.1 * n
    peers = [
        pyproximal(
            lambda p, xtol: p.NuclearBall(V.shape, r, xtol=xtol),
            V.ravel(),
            settings=TOLERANCES,
        )
    ]
    return Case(
        pf.IndBallNuclear(r),
        V,
        peers,
        violation=lambda X: spectrum(X).sum() / r - 1,
        lapack=True,
    )


@case(SIDES)
def affine(n):
    v, A, b = normal(n), normal(n // 2, n, seed=1), normal(n // 2, seed=2)
    peers = [
        pyproximal(
            lambda p, niter: p.AffineSet(operator(A), b, niter),
            v,
            settings=ITERATIONS[:18],
        )
    ]
    # pyproximal's conjugate gradients stop at 1e-5 of the first residual.
    return Case(
        pf.IndAffine(A, b),
        v,
        peers,
        violation=lambda x: norm(A @ x - b) / (norm(A, 2) * norm(x) + norm(b)),
    )


@case(SIDES)
def quadratic(n):
    v, A, q = normal(n), square(n, seed=1), normal(n, seed=2)
    Q = A.T @ A
    peers = [
        pyproximal(lambda p: p.Quadratic(operator(Q), q), v),
        pyproximal(
            lambda p, niter: p.Quadratic(
                operator(Q, False), q, niter=niter, warm=False
            ),
            v,
            name="pyproximal LSQR",
            settings=ITERATIONS[:18],
        ),
    ]
    return Case(pf.Quadratic(Q, q), v, peers, lambda x: x @ Q @ x / 2 + q @ x)


@case(SIDES)
def least_squares(n):
    v, X, y = normal(n), square(n, seed=1), normal(n, seed=2)
    peers = [
        pyproximal(lambda p: p.L2(operator(X), y, densesolver="factorize"), v),
        pyproximal(
            lambda p, niter: p.L2(
                operator(X, False), y, niter=niter, warm=False, solver="cg"
            ),
            v,
            name="pyproximal CG",
            settings=ITERATIONS[:18],
        ),
    ]
    return Case(pf.LeastSquaresLoss(X, y), v, peers, lambda x: norm(X @ x - y) ** 2 / 2)

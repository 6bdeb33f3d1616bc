"""Penalties on vectors and images."""

import numpy as np
from numpy.linalg import norm
from scipy.special import xlogy

import proxfast as pf
from benchmarks.operators.case import (
    ENTRIES,
    IMAGE_SIDES,
    Case,
    case,
    complex_normal,
    norm1,
    normal,
)
from benchmarks.operators.peers import (
    DOUBLINGS,
    TOLERANCES,
    pyproximal,
    scipy_omega,
    spams,
    spams_columns,
)

GROUP = 10


def group_norms(x):
    return norm(x.reshape(-1, GROUP), axis=1).sum()


def variation(x):
    return norm1(np.diff(x))


def noisy_steps(n):
    return np.repeat(2 * normal(n // 50, seed=1), 50) + normal(n)


def pyproximal_tv(v, lam):
    return pyproximal(
        lambda p, niter: p.TV(v.shape, lam, niter, rtol=0),
        v.ravel(),
        settings=DOUBLINGS,
        capped=True,
    )


@case(ENTRIES)
def zero(n):
    v = normal(n)
    # pyproximal's empty Quadratic hands back v itself, so it is not raced.
    return Case(pf.Zero(), v, [spams("none", v)])


@case(ENTRIES)
def linear(n):
    v, c = normal(n), normal(n, seed=1)
    peers = [pyproximal(lambda p: p.Quadratic(b=c), v)]
    return Case(pf.Linear(c), v, peers, lambda x: c @ x)


@case(ENTRIES)
def l0(n):
    v = normal(n)
    # pyproximal's sigma is the threshold, √(2·lam).
    peers = [pyproximal(lambda p: p.L0(0.8), v), spams("l0", v, lambda1=0.32)]
    return Case(pf.NormL0(0.32), v, peers, lambda x: 0.32 * np.count_nonzero(x))


@case(ENTRIES)
def l1(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.L1(1.0), v), spams("l1", v)]
    return Case(pf.NormL1(), v, peers, norm1)


@case(ENTRIES)
def l1_weighted(n):
    v, w = normal(n), np.abs(normal(n, seed=1))
    peers = [pyproximal(lambda p: p.L1(w), v)]
    return Case(pf.NormL1(weights=w), v, peers, lambda x: norm1(w * x))


@case(ENTRIES)
def l1_complex(n):
    v = complex_normal(n)
    return Case(pf.NormL1(), v, [pyproximal(lambda p: p.L1(1.0), v)], norm1)


@case(ENTRIES)
def l2(n):
    v, lam = normal(n), n**0.5 / 2
    peers = [
        pyproximal(lambda p: p.Euclidean(lam), v),
        spams("l2-not-squared", v, lambda1=lam),
    ]
    return Case(pf.NormL2(lam), v, peers, lambda x: lam * norm(x))


@case(ENTRIES)
def squared_l2(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.L2(), v), spams("l2", v)]
    return Case(pf.SquaredNormL2(), v, peers, lambda x: x @ x / 2)


@case(ENTRIES)
def linf(n):
    v, lam = normal(n), 0.1 * n
    peers = [
        spams("linf", v, lambda1=lam),
        pyproximal(
            lambda p, xtol: p.L1Ball(n, lam, xtol=xtol),
            v,
            method="proxdual",
            settings=TOLERANCES,
        ),
    ]
    return Case(pf.NormLinf(lam), v, peers, lambda x: lam * np.abs(x).max())


@case(ENTRIES)
def elastic_net(n):
    v = normal(n)
    peers = [spams("elastic-net", v, lambda1=0.5, lambda2=0.5)]
    return Case(pf.ElasticNetPenalty(), v, peers, lambda x: norm1(x) / 2 + x @ x / 4)


@case(ENTRIES)
def group(n):
    v = normal(n)
    V = v.reshape(-1, GROUP)
    peers = [
        pyproximal(
            lambda p: p.L21(GROUP, 3.0),
            V.T.ravel(),
            unpack=lambda x: x.reshape(GROUP, -1).T,
        ),
        spams("group-lasso-l2", v, lambda1=3.0, size_group=GROUP),
        spams("l1l2", V, lambda1=3.0),
        *spams_columns("l2-not-squared", V, lambda1=3.0),
    ]
    f = pf.GroupNormL2(np.arange(n) // GROUP, 3.0)
    return Case(f, v, peers, lambda x: 3 * group_norms(x))


@case(ENTRIES)
def group_scattered(n):
    v = normal(n)
    labels = np.random.default_rng(1).permutation(n) // GROUP
    peers = [
        spams(
            "group-lasso-l2",
            v,
            lambda1=3.0,
            groups=(labels + 1).astype(np.int32),
            capped=True,
        )
    ]
    return Case(
        pf.GroupNormL2(labels, 3.0),
        v,
        peers,
        lambda x: 3 * np.sqrt(np.bincount(labels, x * x)).sum(),
    )


@case(ENTRIES)
def sparse_group(n):
    v = normal(n)
    V = v.reshape(-1, GROUP)
    peers = [
        pyproximal(lambda p: p.L21_plus_L1(2.0, 0.25), V.T.copy(), unpack=np.transpose),
        spams("sparse-group-lasso-l2", v, lambda1=1.5, lambda2=0.5, size_group=GROUP),
        spams("l1l2+l1", V, lambda1=1.5, lambda2=0.5),
    ]
    f = pf.SparseGroupNorm(np.arange(n) // GROUP, 2.0, 0.25)
    return Case(f, v, peers, lambda x: 0.5 * norm1(x) + 1.5 * group_norms(x))


@case(ENTRIES)
def huber(n):
    def value(x):
        return np.where(np.abs(x) <= 1, x * x / 2, np.abs(x) - 0.5).sum()

    v = 2 * normal(n)
    return Case(pf.Huber(), v, [pyproximal(lambda p: p.Huber(1.0), v)], value)


@case(ENTRIES)
def scad(n):
    def value(x):
        a = np.minimum(np.abs(x), 3.7)
        return np.sum(a - np.maximum(a - 1, 0) ** 2 / (2 * 2.7))

    v = 2 * normal(n)
    return Case(pf.SCAD(), v, [pyproximal(lambda p: p.SCAD(1.0, 3.7), v)], value)


@case(ENTRIES)
def mcp(n):
    def value(x):
        a = np.minimum(np.abs(x), 3)
        return np.sum(a - a * a / 6)

    v = 2 * normal(n)
    # The envelope with mu = (gamma·lam)²/2 is gamma times MCP.
    peers = [pyproximal(lambda p: p.QuadraticEnvelopeCard(4.5), v, 1 / 3)]
    return Case(pf.MCP(), v, peers, value)


@case(ENTRIES)
def log_sum(n):
    v = 2 * normal(n)
    # pyproximal's gamma is 1/eps, and it divides sigma by log(1 + gamma).
    peers = [pyproximal(lambda p: p.Log(np.log(3), 2.0), v)]
    return Case(pf.LogSum(1.0, 0.5), v, peers, lambda x: np.log1p(2 * np.abs(x)).sum())


@case(ENTRIES)
def entropy(n):
    v = normal(n)
    return Case(pf.NegEntropy(), v, [scipy_omega(v, -1.0)], lambda x: xlogy(x, x).sum())


@case(ENTRIES)
def kl(n):
    v, y = normal(n), np.exp(normal(n, seed=1))
    peers = [scipy_omega(v, np.log(y))]
    return Case(pf.KLDivergence(y), v, peers, lambda x: np.sum(xlogy(x, x / y) - x + y))


@case(ENTRIES)
def tv1d(n):
    v = noisy_steps(n)
    peers = [spams("fused-lasso", v, capped=True), pyproximal_tv(v, 1.0)]
    return Case(pf.TotalVariation1D(), v, peers, variation)


@case(ENTRIES)
def fused_lasso(n):
    v = noisy_steps(n)
    peers = [spams("fused-lasso", v, lambda2=0.5, capped=True)]
    return Case(
        pf.FusedLasso(0.5, 1.0), v, peers, lambda x: 0.5 * norm1(x) + variation(x)
    )


@case(IMAGE_SIDES)
def tv2d(n):
    def value(X):
        down = np.diff(X, axis=0, append=X[-1:])
        across = np.diff(X, axis=1, append=X[:, -1:])
        return 0.1 * np.hypot(down, across).sum()

    blocks = np.random.default_rng(1).random((4, 4))
    V = np.kron(blocks, np.ones((n // 4, n // 4))) + 0.1 * normal(n, n)
    return Case(pf.TotalVariation2D(0.1), V, [pyproximal_tv(V, 0.1)], value)

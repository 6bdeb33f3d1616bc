"""The calculus rules, mostly around the L1 norm."""

import numpy as np
from numpy.linalg import norm

import proxfast as pf
from benchmarks.operators.case import (
    ENTRIES,
    SIDES,
    Case,
    case,
    norm1,
    normal,
)
from benchmarks.operators.peers import (
    operator,
    pyproximal,
    spams,
    spams_columns,
)


@case(ENTRIES)
def scale(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.L1().postcomposition(0.5), v)]
    return Case(pf.Scale(pf.NormL1(), 0.5), v, peers, lambda x: norm1(x) / 2)


@case(ENTRIES)
def translate(n):
    v, b = normal(n), normal(n, seed=1)
    peers = [pyproximal(lambda p: p.L1(g=b), v)]
    return Case(pf.Translate(pf.NormL1(), b), v, peers, lambda x: norm1(x - b))


@case(ENTRIES)
def tilt(n):
    v, c = normal(n), normal(n, seed=1)
    peers = [pyproximal(lambda p: p.L1().affine_addition(c), v)]
    return Case(pf.Tilt(pf.NormL1(), c), v, peers, lambda x: norm1(x) + c @ x)


@case(ENTRIES)
def regularize(n):
    v = normal(n)
    peers = [spams("elastic-net", v, lambda2=1.0)]
    return Case(pf.Regularize(pf.NormL1()), v, peers, lambda x: norm1(x) + x @ x / 2)


@case(ENTRIES)
def conjugate(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.L1(), v, method="proxdual")]
    return Case(
        pf.Conjugate(pf.NormL1()), v, peers, violation=lambda x: np.abs(x).max() - 1
    )


@case(ENTRIES)
def moreau_envelope(n):
    def value(x):
        r = norm(x)
        return r * r / 2 if r <= 1 else r - 0.5

    v = 4 * normal(n) / n**0.5
    peers = [pyproximal(lambda p: p.HuberCircular(1.0), v)]
    return Case(pf.MoreauEnvelope(pf.NormL2()), v, peers, value)


@case(ENTRIES)
def precompose_scalar(n):
    v, b = normal(n), normal(n, seed=1)
    peers = [pyproximal(lambda p: p.L1().precomposition(2.0, b), v)]
    return Case(
        pf.Precompose(pf.NormL1(), 2.0, b), v, peers, lambda x: norm1(2 * x + b)
    )


@case(SIDES)
def precompose_orthogonal(n):
    v, Q = normal(n), np.linalg.qr(normal(n, n, seed=1))[0]
    peers = [pyproximal(lambda p: p.Orthogonal(p.L1(), operator(Q)), v)]
    return Case(pf.Precompose(pf.NormL1(), Q), v, peers, lambda x: norm1(Q @ x))


@case(ENTRIES)
def separable_sum(n):
    v, h = normal(n), n // 2
    peers = [pyproximal(lambda p: p.VStack([p.L1(), p.L2()], nn=[h, h]), v)]
    f = pf.SeparableSum([pf.NormL1(), pf.SquaredNormL2()], [h, h])
    return Case(f, v, peers, lambda x: norm1(x[:h]) + x[h:] @ x[h:] / 2)


@case(ENTRIES)
def row_l2(n):
    V = normal(n // 100, 100)
    peers = [
        pyproximal(
            lambda p: p.L21(100, 5.0),
            V.T.ravel(),
            unpack=lambda x: x.reshape(100, -1).T,
        ),
        spams("l1l2", V, lambda1=5.0),
        *spams_columns("l2-not-squared", V, lambda1=5.0),
    ]
    return Case(
        pf.AlongAxis(pf.NormL2(5.0)), V, peers, lambda X: 5 * norm(X, axis=1).sum()
    )


@case(ENTRIES)
def row_linf(n):
    V = normal(n // 100, 100)
    peers = [spams("l1linf", V, lambda1=10.0), *spams_columns("linf", V, lambda1=10.0)]
    return Case(
        pf.AlongAxis(pf.NormLinf(10.0)),
        V,
        peers,
        lambda X: 10 * np.abs(X).max(axis=1).sum(),
    )


@case(ENTRIES)
def row_tv1d(n):
    V = normal(n // 100, 100)
    return Case(
        pf.AlongAxis(pf.TotalVariation1D()),
        V,
        spams_columns("fused-lasso", V),
        lambda X: norm1(np.diff(X)),
    )

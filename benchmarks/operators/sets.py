"""Projections of vectors."""

import numpy as np
from numpy.linalg import norm

import proxfast as pf
from benchmarks.operators.case import (
    ENTRIES,
    Case,
    case,
    norm1,
    normal,
)
from benchmarks.operators.peers import (
    TOLERANCES,
    Peer,
    operator,
    pyproximal,
    scipy_isotonic,
    spams,
    spams_columns,
)


def off_simplex(x, total, cap=np.inf):
    return max(np.abs(x.sum(axis=-1) / total - 1).max(), -x.min(), x.max() - cap)


def pyproximal_simplices(V):
    """Race both engines on the rows of V."""

    def make(engine):
        return lambda p, xtol: p.Simplex(
            V.size, 1.0, dims=V.shape, ftol=xtol, xtol=xtol, engine=engine
        )

    return [
        pyproximal(
            make(engine),
            V.ravel(),
            name=f"pyproximal {engine}",
            settings=TOLERANCES,
            capped=engine == "numpy",
        )
        for engine in ("numba", "numpy")
    ]


def pyproximal_slab(v, a, b, *bounds):
    """Race the projection on a·x = b within bounds, which has no prox of its own."""

    def build(xtol):
        from pyproximal.projection import HyperPlaneBoxProj

        project = HyperPlaneBoxProj(a, b, *bounds, xtol=xtol)
        return lambda: project(v)

    return Peer("pyproximal", build, TOLERANCES)


@case(ENTRIES)
def box(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.Box(-0.5, 1.0), v)]
    return Case(
        pf.IndBox(-0.5, 1.0),
        v,
        peers,
        violation=lambda x: max(-0.5 - x.min(), x.max() - 1),
    )


@case(ENTRIES)
def nonnegative(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.Box(0.0), v), spams("none", v, pos=True)]
    return Case(pf.IndNonnegative(), v, peers, violation=lambda x: -x.min())


@case(ENTRIES)
def l0_ball(n):
    v, k = normal(n), n // 10
    peers = [pyproximal(lambda p: p.L0Ball(k), v)]
    return Case(pf.IndBallL0(k), v, peers, violation=lambda x: np.count_nonzero(x) - k)


@case(ENTRIES)
def l1_ball(n):
    v, r = normal(n), 0.1 * n
    peers = [
        spams(1, v, thrs=r),
        spams("l1-constraint", v, lambda1=r),
        pyproximal(lambda p, xtol: p.L1Ball(n, r, xtol=xtol), v, settings=TOLERANCES),
    ]
    return Case(pf.IndBallL1(r), v, peers, violation=lambda x: norm1(x) / r - 1)


@case(ENTRIES)
def l2_ball(n):
    v, r = normal(n), n**0.5 / 4
    peers = [
        pyproximal(lambda p: p.EuclideanBall(0.0, r), v),
        spams(2, v, thrs=r * r, capped=True),
    ]
    return Case(pf.IndBallL2(r), v, peers, violation=lambda x: norm(x) / r - 1)


@case(ENTRIES)
def linf_ball(n):
    v = normal(n)
    peers = [pyproximal(lambda p: p.Box(-1.0, 1.0), v)]
    return Case(pf.IndBallLinf(), v, peers, violation=lambda x: np.abs(x).max() - 1)


@case(ENTRIES)
def simplex(n):
    v = normal(n)
    # SPAMS projects on Σ xᵢ ≤ 1, which is the same where the bound is active.
    peers = [
        spams(1, v, pos=True),
        pyproximal(
            lambda p, xtol: p.Simplex(n, 1.0, xtol=xtol), v, settings=TOLERANCES
        ),
    ]
    return Case(pf.IndSimplex(), v, peers, violation=lambda x: off_simplex(x, 1))


@case(ENTRIES)
def capped_simplex(n):
    v, total = normal(n), 0.1 * n
    peers = [pyproximal_slab(v, np.ones(n), total, 0.0, 1.0)]
    return Case(
        pf.IndSimplex(total, 1.0),
        v,
        peers,
        violation=lambda x: off_simplex(x, total, 1),
    )


@case(ENTRIES)
def row_simplex(n):
    V = normal(n // 100, 100)
    peers = [*spams_columns(1, V, pos=True), *pyproximal_simplices(V)]
    return Case(
        pf.AlongAxis(pf.IndSimplex()), V, peers, violation=lambda X: off_simplex(X, 1)
    )


@case(ENTRIES)
def row_l1_ball(n):
    V = normal(n // 100, 100)
    return Case(
        pf.AlongAxis(pf.IndBallL1(10.0)),
        V,
        spams_columns(1, V, thrs=10.0),
        violation=lambda X: np.abs(X).sum(axis=1).max() / 10 - 1,
    )


@case(ENTRIES)
def halfspace(n):
    v, a = normal(n), normal(n, seed=1)
    peers = [pyproximal(lambda p: p.HalfSpace(a, -n), v)]
    return Case(pf.IndHalfspace(a, -n), v, peers, violation=lambda x: a @ x / n + 1)


@case(ENTRIES)
def hyperplane(n):
    v, a = normal(n), normal(n, seed=1)
    peers = [
        pyproximal(
            lambda p: p.AffineSet(operator(a[None]), np.array([-n]), 1),
            v,
            name="pyproximal AffineSet",
        ),
        pyproximal_slab(v, a, -n),
    ]
    return Case(
        pf.IndHyperplane(a, -n), v, peers, violation=lambda x: abs(a @ x / n + 1)
    )


@case(ENTRIES)
def isotonic(n):
    v = normal(n) + np.linspace(0, 10, n)
    return Case(
        pf.IndIsotonic(), v, [scipy_isotonic(v)], violation=lambda x: -np.diff(x).min()
    )

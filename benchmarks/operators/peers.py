"""How each peer is called. Nothing is imported until a peer is built."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

# Settings run from loose to tight.
TOLERANCES = tuple({"xtol": 10.0**-k} for k in range(2, 15))
ITERATIONS = tuple({"niter": round(2 ** (k / 2))} for k in range(2, 40))
DOUBLINGS = ITERATIONS[4::2]


class Peer(NamedTuple):
    """``build(**setting)`` returns the call to time; `unpack` gives it our layout."""

    name: str
    build: Callable
    settings: tuple = ({},)
    capped: bool = False  # It may take very long, so it gets a process of its own.
    unpack: Callable = np.asarray


def pyproximal(make, v, tau=1.0, *, method="prox", name="pyproximal", **fields):
    """Race the operator ``make(pyproximal, **setting)``."""

    def build(**setting):
        import pyproximal

        return partial(getattr(make(pyproximal, **setting), method), v, tau)

    return Peer(name, build, **fields)


def spams(regul, v, *, threads=1, capped=False, unpack=np.asarray, **options):
    """Race `proximalFlat`, or `sparseProject` if `regul` is one of its modes."""
    mode = isinstance(regul, int)

    def build():
        import spams

        U = np.asfortranarray(v.reshape(len(v), -1))
        if mode:
            call = partial(spams.sparseProject, mode=regul, pos=False)
        else:
            call = partial(spams.proximalFlat, regul=regul)
        return partial(call, U, numThreads=threads, **options)

    name = f"SPAMS mode {regul}" if mode else f"SPAMS {regul}"
    if threads > 1:
        name += f", {threads} threads"
    return Peer(name, build, capped=capped, unpack=unpack)


def spams_columns(regul, V, **options):
    """Race SPAMS on the rows of V as its columns, with one thread and with two."""
    return [
        spams(regul, V.T, threads=threads, unpack=np.transpose, **options)
        for threads in (1, 2)
    ]


def scipy_isotonic(v):
    def build():
        from scipy.optimize import isotonic_regression

        return lambda: isotonic_regression(v).x

    return Peer("SciPy", build)


def scipy_omega(v, shift):
    def build():
        from scipy.special import wrightomega

        return lambda: wrightomega(v + shift)

    return Peer("SciPy", build)


def operator(A, explicit=True):
    """Wrap A for pyproximal, which iterates on an operator that is not explicit."""
    import pylops

    wrapped = pylops.MatrixMult(A)
    wrapped.explicit = explicit
    return wrapped

"""What one race is made of. The step is 1 throughout."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ENTRIES = {"small": 1000, "large": 1_000_000}
SIDES = {"small": 50, "large": 500}
IMAGE_SIDES = {"small": 32, "large": 1000}
TOLERANCE = 1e-6

CASES = {}


class Case(NamedTuple):
    """`value` and a set's relative `violation` are NumPy formulas, not proxfast's."""

    function: object
    v: np.ndarray
    peers: list
    value: Callable = lambda x: 0.0
    violation: Callable = lambda x: 0.0
    lapack: bool = False  # Nearly all of the time is one LAPACK call.

    def objective(self, x):
        """Return the prox objective at x, or inf if x is not feasible."""
        x = np.reshape(x, self.v.shape)
        if not (np.isfinite(x).all() and self.violation(x) <= TOLERANCE):
            return math.inf
        total = float(self.value(x) + np.sum(np.abs(x - self.v) ** 2) / 2)
        return total if math.isfinite(total) else math.inf


def case(sizes):
    """Register a builder, which takes one of `sizes`, under its own name."""

    def register(build):
        name = build.__name__.replace("_", "-")
        CASES[name] = lambda size: build(sizes[size])
        return build

    return register


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def complex_normal(n):
    return normal(n) + 1j * normal(n, seed=1)


def norm1(x):
    return np.abs(x).sum()

"""Inputs built against each looping algorithm, whose time should stay near-linear."""

from functools import partial

import numpy as np

import proxfast as pf
from benchmarks.operators.case import normal
from benchmarks.races.clock import best_time

LENGTHS = {"small": [10_000], "large": [100_000, 1_000_000]}


def michelot(n):
    """Return entries of which a pass of Michelot's method drops only one level.

    The gaps grow factorially, so the range of doubles allows few levels. They sit
    below a plateau that every pass must read again.
    """
    tail, total = [-2 / n], -1.0
    while tail[-1] > -1e140:
        total += tail[-1]
        tail.append(1.01 * ((n + len(tail)) * tail[-1] - total) + tail[-1])
    return np.concatenate([tail[::-1], np.zeros(n - len(tail))])


def condat_ramp(n):
    """Return the slope that makes Condat's TV algorithm quadratic, for lam = 1."""
    slope = 4 / ((n - 2) * (n - 3))
    v = slope * (np.arange(n) - 1.0)
    v[0], v[-1] = -2, slope * (n - 3) + 2
    return v


def inputs(n):
    noise, ramp, index = normal(n), np.linspace(0, 1, n), np.arange(n)
    signs, geometric = 1 - 2.0 * (index % 2), np.exp2(900 * ramp - 450)
    return {
        "random": noise,
        "rising": ramp,
        "falling": 1 - ramp,
        "constant": np.ones(n),
        "organ pipe": 1 - np.abs(2 * ramp - 1),
        "valley": np.abs(2 * ramp - 1),
        "sawtooth": index % 100 / 10,
        "two values": 1.0 + (noise > 0),
        "widening zigzag": 10 * signs * ramp,
        "narrowing zigzag": 10 * signs * (1 - ramp),
        "geometric, rising": geometric,
        "geometric, falling": geometric[::-1].copy(),
        "geometric, shuffled": np.random.default_rng(0).permutation(geometric),
        "cluster with outliers": np.where(index % (n // 5), 1 + 1e-12 * noise, 1e6),
        "all in the support": (2 + 0.1 * noise) / n,
        "rising, then a drop": np.append(ramp[1:], -n),
        "parabola": ramp**2,
        "Condat's ramp": condat_ramp(n),
        "Michelot's": michelot(n),
    }


def shuffled(labels):
    return np.random.default_rng(1).permutation(labels)


# The variants of each algorithm. The first, on random input, is the baseline.
ALGORITHMS = {
    "simplex": lambda n: {
        "total 1": pf.IndSimplex(),
        "total n/10": pf.IndSimplex(n / 10),
    },
    "capped-simplex": lambda n: {
        "cap 1": pf.IndSimplex(n / 10, 1.0),
        "cap 2/n": pf.IndSimplex(1.0, 2 / n),
    },
    "l1-ball": lambda n: {
        "radius 1": pf.IndBallL1(),
        "radius n/10": pf.IndBallL1(n / 10),
    },
    "linf": lambda n: {"lam 1": pf.NormLinf(), "lam n/10": pf.NormLinf(n / 10)},
    "l0-ball": lambda n: {"k n/2": pf.IndBallL0(n // 2), "k 10": pf.IndBallL0(10)},
    "slope": lambda n: {
        "lam 1": pf.SLOPE(np.linspace(1, 0, n)),
        "lam 1/n": pf.SLOPE(np.linspace(1, 0, n), 1 / n),
    },
    "isotonic": lambda n: {"increasing": pf.IndIsotonic()},
    "tv1d": lambda n: {
        "lam 1": pf.TotalVariation1D(),
        "lam 1000": pf.TotalVariation1D(1000.0),
    },
    "tv1d-weighted": lambda n: {
        "random weights": pf.TotalVariation1D(weights=np.abs(normal(n - 1, seed=1))),
        "equal weights": pf.TotalVariation1D(weights=np.ones(n - 1)),
    },
    "fused-lasso": lambda n: {"lam 0.5": pf.FusedLasso(0.5)},
    "group": lambda n: {
        "groups of 10": pf.GroupNormL2(np.arange(n) // 10),
        "singletons": pf.GroupNormL2(np.arange(n)),
        "one group": pf.GroupNormL2(np.zeros(n, int)),
        "scattered pairs": pf.GroupNormL2(shuffled(np.arange(n) // 2)),
    },
}


def cells(name, n, vectors):
    times = {}
    for variant, f in ALGORITHMS[name](n).items():
        for label, v in vectors.items():
            seconds, _ = best_time(partial(f.prox, v, 1.0), budget=0.02, settle=0)
            times[f"{label}; {variant}"] = 1e9 * seconds / n
    worst = max(times, key=times.get)
    return f"{next(iter(times.values())):.1f} | {times[worst]:.1f} ({worst})"


def report(names, lengths):
    vectors = {n: inputs(n) for n in lengths}
    print("Nanoseconds per entry.\n")
    print(f"| algorithm | {' | '.join(f'random, {n:,} | worst' for n in lengths)} |")
    print("|---" * (1 + 2 * len(lengths)) + "|")
    for name in names:
        row = " | ".join(cells(name, n, vectors[n]) for n in lengths)
        print(f"| {name} | {row} |", flush=True)

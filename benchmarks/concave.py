"""Race least-squares MCP paths against skglm, in one thread.

Run it as `python -m benchmarks.concave`. Both follow the same alphas from warm starts,
and stop at a stationary point, so their objectives may differ either way.
"""

import numpy as np
from skglm.datafits import Quadratic
from skglm.penalties import MCPenalty
from skglm.solvers import AndersonCD
from threadpoolctl import threadpool_limits

import proxfast as pf
from benchmarks.duel import compared, correlated_columns, report, timed

GAMMA = 3.0
# Rows, columns, and the last alpha over the first.
SHAPES = {"wide": (500, 5000, 0.02), "tall": (10_000, 300, 0.002)}


def problem(n, p):
    """Return centred data, with unit columns whose neighbours correlate by 0.6."""
    rng = np.random.default_rng(0)
    X = correlated_columns(rng, n, p, 0.6, "F")
    # On unit columns skglm's steps are 1, below gamma, as its prox needs.
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = X[:, rng.choice(p, 30, replace=False)] @ rng.standard_normal(30)
    y = signal + signal.std() / 3 * rng.standard_normal(n)
    return X, y - y.mean()


def by_proxfast(X, y, alphas):
    penalty = pf.MCP(gamma=GAMMA)
    path = pf.fit_path(X, y, alphas, penalty=penalty, fit_intercept=False, n_threads=1)
    return path.coef.toarray()


def by_skglm(X, y, alphas):
    solver = AndersonCD(tol=1e-4 * alphas[-1], fit_intercept=False)
    return solver.path(X, y, Quadratic(), MCPenalty(alphas[0], GAMMA), alphas)[1].T


def judged(X, y, alphas, coef):
    """Return the objectives, and the worst violation of stationarity over alpha."""
    residuals, level = y - coef @ X.T, alphas[:, None]
    size = np.minimum(abs(coef), GAMMA * level)
    penalties = (size * (level - size / (2 * GAMMA))).sum(axis=1)
    pull, slope = residuals @ X / len(y), level - size / GAMMA
    off = np.where(coef == 0, abs(pull) - slope, abs(pull - slope * np.sign(coef)))
    return (residuals**2).mean(axis=1) / 2 + penalties, (off / level).max()


def main():
    for name, (n, p, depth) in SHAPES.items():
        X, y = problem(n, p)
        alphas = abs(y @ X).max() / n * np.geomspace(1, depth, 100)
        times, objectives, notes = [], [], []
        for side, solve in ("proxfast", by_proxfast), ("skglm", by_skglm):
            solve(X, y, alphas[:10])  # Numba compiles here.
            seconds, coef = timed(solve, X, y, alphas)
            values, violation = judged(X, y, alphas, coef)
            times.append(seconds)
            objectives.append(values)
            size = np.count_nonzero(coef[-1])
            notes.append(
                f"{side}: violation {violation:.0e}, {size} features at the end"
            )
        own, other = objectives
        excess = own / other - 1
        notes.append(
            f"ours is lower at {(excess < -1e-6).sum()} alphas and higher at "
            f"{(excess > 1e-6).sum()}, by a mean of {excess.mean():+.1e}"
        )
        report(name, times[0], "skglm", times[1], compared(other, own), *notes)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

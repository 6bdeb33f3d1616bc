"""Race a path of the Huber lasso against skglm's, on one thread, in CPU time.

Both take the same delta and alphas. skglm goes from each solution to the next, after a
run that compiles it, at the loosest tolerance that brings every objective within 1e-6
of the best known. The last line is the time that the default delta adds.
"""

import numpy as np
from scipy.special import huber
from skglm.datafits import Huber
from skglm.penalties import L1
from skglm.solvers import AndersonCD
from threadpoolctl import threadpool_limits

import proxfast as pf
from benchmarks.duel import compared, correlated_columns, report, timed

SHAPES = {"wide": (200, 5000), "tall": (10_000, 100)}
ALPHAS, ACCURACY = 50, 1e-6


def problem(n, p, correlation=0.5):
    """Return X with AR(1) columns, and a y of 10 features with heavy-tailed errors."""
    rng = np.random.default_rng(0)
    X = correlated_columns(rng, n, p, correlation, "F")
    return X, X[:, :: p // 10] @ rng.standard_normal(10) + rng.standard_t(2, n)


def by_skglm(X, y, alphas, delta, tol):
    """Return a row of coefficients, and then the intercept, for each alpha."""
    solver = AndersonCD(tol=tol, max_iter=1000, fit_intercept=True)
    point, points = np.zeros(X.shape[1] + 1), []
    for alpha in alphas:
        eta = X @ point[:-1] + point[-1]
        point = solver.solve(X, y, Huber(delta), L1(alpha), point.copy(), eta)[0]
        points.append(point)
    return np.array(points)


def objectives(X, y, alphas, delta, points):
    losses = huber(delta, y - points[:, :-1] @ X.T - points[:, -1:]).mean(axis=1)
    return losses + alphas * np.abs(points[:, :-1]).sum(axis=1)


def race(name, X, y):
    first = pf.fit_path(X, y, ALPHAS, family="huber", n_threads=1)
    alphas, delta = first.alphas, first.family_parameters["delta"]
    (ours, path), (with_pilot, _) = (
        timed(pf.fit_path, X, y, alphas, family=pf.families.Huber(each), n_threads=1)
        for each in (delta, None)
    )
    best = objectives(X, y, alphas, delta, np.c_[path.coef.toarray(), path.intercept])
    by_skglm(X, y, alphas[:3], delta, 1e-3)
    for tol in 10.0 ** -np.arange(3, 9):
        theirs, points = timed(by_skglm, X, y, alphas, delta, tol)
        values = objectives(X, y, alphas, delta, points)
        if (values / best - 1).max() <= ACCURACY:
            break
    pilot = f"the default delta adds {with_pilot - ours:+.3f} s"
    report(name, ours, f"skglm at tol={tol:g}", theirs, compared(values, best), pilot)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name, shape in SHAPES.items():
            race(f"{name} {shape}", *problem(*shape))

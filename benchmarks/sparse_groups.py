"""Race paths of the sparse group lasso against skglm, on one thread.

    python -m benchmarks.sparse_groups

The groups have equal weights, since skglm's prox is wrong for others. skglm is compiled
before it is timed, and starts each fit from the last. It is timed at two tolerances,
each printed with the most that its objective is above and below proxfast's.
"""

import numpy as np
from skglm import datafits, penalties, solvers
from skglm.utils.data import grp_converter
from threadpoolctl import threadpool_limits

import proxfast as pf
from benchmarks.duel import compared, report, timed

SHAPES = {"wide": (200, 4000), "tall": (5000, 300)}
SIZE, SHARE, ALPHAS = 10, 0.5, 50


def data(n, p):
    """Return correlated columns, and a y that depends on half of five groups."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    X += 0.7 * rng.standard_normal((n, p // SIZE)).repeat(SIZE, axis=1)
    y = X[:, : 5 * SIZE : 2] @ rng.standard_normal(5 * SIZE // 2)
    return np.asfortranarray(X), y + 2 * rng.standard_normal(n)


def by_skglm(X, y, alphas, tol):
    p = X.shape[1]
    members, bounds = grp_converter(SIZE, p)
    weights = np.full(p // SIZE, 1 - SHARE), np.full(p, SHARE)
    penalty = penalties.WeightedL1GroupL2(1.0, *weights, bounds, members)
    loss = datafits.QuadraticGroup(bounds, members)
    solver = solvers.GroupBCD(tol=tol, fit_intercept=False, ws_strategy="fixpoint")
    w, eta, rows = np.zeros(p), np.zeros(len(y)), []
    for alpha in alphas:
        penalty.alpha = alpha
        w = solver.solve(X, y, loss, penalty, w, eta)[0]  # Updates eta in place.
        rows.append(w.copy())
    return np.array(rows)


def race(name, n, p):
    X, y = data(n, p)
    norm = pf.SparseGroupNorm(np.arange(p) // SIZE, l1_ratio=SHARE)
    options = {"penalty": norm, "fit_intercept": False, "n_threads": 1}
    ours, path = timed(pf.fit_path, X, y, ALPHAS, repeats=3, **options)
    case = f"{name} {n} × {p}, gap {path.gap.max():.0e}"
    by_skglm(X, y, path.alphas[:3], 1e-2)
    for tol in 1e-4, 1e-6:
        theirs, coef = timed(by_skglm, X, y, path.alphas, tol)
        values = ((y - coef @ X.T) ** 2).mean(axis=1) / 2
        values += path.alphas * [norm(row) for row in coef]
        note = compared(values, path.objective)
        report(case, ours, f"skglm at tol={tol:.0e}", theirs, note)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name, shape in SHAPES.items():
            race(name, *shape)

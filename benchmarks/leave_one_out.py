"""Race cv="loo" against its own path and against ten folds, by CPU time on one thread.

Run ``python -m benchmarks.leave_one_out``.
"""

import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import proxfast as pf
from benchmarks.duel import timed

CASES = {
    "ridge, tall": (5000, 300, {"l1_ratio": 0}),
    "ridge, wide": (300, 5000, {"l1_ratio": 0}),
    "lasso, narrow": (10_000, 50, {}),
    "lasso, tall": (5000, 500, {}),
    "lasso, wide, to 60 features": (300, 5000, {"max_features": 60}),
    "lasso, wide, whole path": (100, 1000, {}),
    "elastic net": (5000, 300, {"l1_ratio": 0.5}),
    "logistic lasso": (3000, 100, {"family": "logistic"}),
    "logistic ridge": (3000, 100, {"family": "logistic", "l1_ratio": 0}),
    "poisson lasso": (3000, 100, {"family": "poisson"}),
}


def problem(n, p, family="gaussian"):
    """Return columns with a correlation of 0.2, of which ten bear on y."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) / 2
    eta = X[:, :10] @ np.resize([0.5, -0.5], 10)
    if family == "logistic":
        return X, eta + rng.logistic(size=n) > 0
    if family == "poisson":
        return X, rng.poisson(np.exp(eta / 2))
    return X, eta + rng.standard_normal(n)


def main(repeats=3):
    """Print a line for each case."""
    warnings.simplefilter("ignore", pf.GridEdgeWarning)
    print(f"{'':44}{'loo, ms':>9}{'÷ path':>9}{'÷ 10 folds':>12}")
    for name, (n, p, options) in CASES.items():
        data = problem(n, p, options.get("family", "gaussian"))
        loo, path, folds = (
            timed(call, *data, repeats=repeats, n_threads=1, **options)[0]
            for call in (partial(pf.fit_cv, cv="loo"), pf.fit_path, pf.fit_cv)
        )
        label = f"{name}, {n} × {p}"
        print(f"{label:44}{1e3 * loo:9.0f}{loo / path:9.1f}{loo / folds:12.2f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

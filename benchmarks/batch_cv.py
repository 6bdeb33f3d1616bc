"""Race `fit_batch_cv` against scikit-learn, on 1000 responses and a 500 × 200 X.

The lasso's peer is a loop of `LassoCV` with the same folds and grids. It is timed on
one core for a few responses, and credited with perfect scaling to all the responses and
threads. The ridge's is `RidgeCV(alpha_per_target=True)`, which leaves one row out.
"""

import argparse
import os
import time
import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import proxfast as pf
from benchmarks.duel import correlated_columns, report, timed

PEER_RESPONSES = 10


def problem(count, n=500, p=200, correlation=0.5):
    """Return X with AR(1) columns, and responses of 10 features each, plus noise."""
    rng = np.random.default_rng(0)
    X = correlated_columns(rng, n, p, correlation)
    used = rng.permuted(np.tile(np.arange(p) < 10, (count, 1)), axis=1).T
    Y = X @ (used * rng.standard_normal((p, count))) + rng.standard_normal((n, count))
    return X, Y


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    # On one thread, CPU time is the same measure, and other programs do not disturb it.
    clock = time.process_time if args.threads == 1 else time.perf_counter
    (X, Y), cv = problem(args.responses), KFold(10)
    options = {"cv": cv, "n_threads": args.threads, "progress": False}
    warnings.simplefilter("ignore", pf.GridEdgeWarning)

    def on(threads, function, *arguments, **keywords):
        with threadpool_limits(threads):
            return timed(function, *arguments, clock=clock, **keywords)

    search = partial(on, args.threads, pf.fit_batch_cv, X, Y, **options)
    ours, batch = search(alpha_min_ratio=1e-3)
    some = Y.T[:PEER_RESPONSES]
    theirs, alphas = on(1, lambda: [LassoCV(cv=cv).fit(X, y).alpha_ for y in some])
    theirs *= args.responses / len(some) / args.threads
    same = np.isclose(alphas, batch.alphas[: len(some)]).sum()
    note = f"the same alpha for {same} of {len(some)} responses"
    report("lasso", ours, "LassoCV", theirs, note)

    grid = np.geomspace(1e2, 1e-4, 100)
    ours, _ = search(grid, l1_ratio=0)
    theirs, _ = on(
        args.threads, RidgeCV(len(X) * grid, alpha_per_target=True).fit, X, Y
    )
    report("ridge", ours, "RidgeCV", theirs)


if __name__ == "__main__":
    main()

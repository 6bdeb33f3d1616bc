"""Race `fit_batch_cv` against scikit-learn, on 1000 responses and a 500 × 200 X.

The lasso's peer is a loop of `LassoCV` with the same folds and grids. It is timed on
one core for a few responses, and credited with perfect scaling to all the responses and
threads. The ridge's is `RidgeCV(alpha_per_target=True)`, which leaves one row out.
"""

import argparse
import os
import time
import warnings

import numpy as np
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import proxfast as pf

PEER_RESPONSES = 10


def problem(count, n=500, p=200, correlation=0.5):
    """Return X with AR(1) columns, and responses of 10 features each, plus noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + (1 - correlation**2) ** 0.5 * X[:, j]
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

    def timed(threads, function, *arguments, **keywords):
        with threadpool_limits(threads):
            began = clock()
            return function(*arguments, **keywords), clock() - began

    def report(name, ours, peer):
        print(f"{name}: {ours:.2f} s against {peer:.2f} s, {peer / ours:.1f} times")

    batch, ours = timed(
        args.threads, pf.fit_batch_cv, X, Y, alpha_min_ratio=1e-3, **options
    )
    some = Y.T[:PEER_RESPONSES]
    alphas, peer = timed(1, lambda: [LassoCV(cv=cv).fit(X, y).alpha_ for y in some])
    report("lasso", ours, peer * args.responses / len(some) / args.threads)
    same = np.isclose(alphas, batch.alphas[: len(some)]).sum()
    print(f"  the same alpha for {same} of {len(some)} responses")

    grid = np.geomspace(1e2, 1e-4, 100)
    _, ours = timed(args.threads, pf.fit_batch_cv, X, Y, grid, l1_ratio=0, **options)
    _, peer = timed(
        args.threads, RidgeCV(len(X) * grid, alpha_per_target=True).fit, X, Y
    )
    report("ridge", ours, peer)


if __name__ == "__main__":
    main()

"""SPAMS's homotopy, which has no tolerance."""

import numpy as np
import spams

from benchmarks.races.entries.knots import interpolate
from benchmarks.races.exchange import Answer


def path(X, y, alphas, tol, threads):
    if len(alphas) == 1:
        return batch(X, y[:, None], alphas[0], tol, 1)
    n = len(y)
    options = {"return_reg_path": True, "L": min(X.shape), "numThreads": 1}
    if n > X.shape[1]:
        options |= {"Q": (X.T @ X).T, "q": X.T @ y[:, None]}
    else:
        options["D"] = X
    _, steps = spams.lasso(y[:, None], lambda1=n * alphas[-1], **options)

    def answer():
        # SPAMS omits the knots, but any active column's correlation tells them.
        coef = steps[:, steps.any(axis=0)]
        used = coef.any(axis=1)
        active = X[:, np.abs(coef).argmax(axis=0)]
        knots = np.abs((active * (y[:, None] - X[:, used] @ coef[used])).sum(axis=0))
        knots = np.append(np.abs(X.T @ y).max(), knots) / n
        return Answer(interpolate(knots, np.pad(coef, ((0, 0), (1, 0))), alphas))

    return answer


def batch(X, Y, alpha, tol, threads):
    coef = spams.lasso(
        Y, D=X, lambda1=len(X) * alpha, L=min(X.shape), numThreads=threads
    )
    return lambda: Answer(coef.T)

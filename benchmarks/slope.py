"""SLOPE against sortedl1, at objectives within 1e-6 of the best known.

Run it as ``python -m benchmarks.slope``. The columns are standardised, the weights are
Benjamini and Hochberg's, alpha is 0.05 of the largest, and there is no intercept.
"""

from functools import partial

import numpy as np
from scipy.special import ndtri
from sortedl1 import Slope

import proxfast as pf
from benchmarks.duel import report
from benchmarks.races.clock import best_time
from benchmarks.races.problems import autoregressive, response

N, P = 500, 10_000
WEIGHTS = -ndtri(0.1 * np.arange(1, P + 1) / (2 * P))


def descending(x):
    return np.sort(abs(x))[::-1]


def race(effects):
    rng = np.random.default_rng(0)
    X = autoregressive(rng, N, P)
    y = response(rng, X, effects)
    y -= y.mean()
    alpha = 0.05 * (descending(X.T @ y / N).cumsum() / WEIGHTS.cumsum()).max()

    def objective(coef):
        return np.mean((y - X @ coef) ** 2) / 2 + alpha * WEIGHTS @ descending(coef)

    def ours(**options):
        penalty = pf.SLOPE(WEIGHTS)
        return pf.fit(X, y, alpha, penalty=penalty, fit_intercept=False, **options).coef

    def theirs(tol):
        model = Slope(WEIGHTS, alpha, fit_intercept=False, tol=tol)
        return model.fit(X, y).coef_.ravel()

    bar = objective(ours(tol=1e-12)) * (1 + 1e-6)
    tol = next(t for t in 0.1 ** np.arange(2, 10) if objective(theirs(t)) <= bar)
    (own, coef), (peer, _) = best_time(ours, 0.5), best_time(partial(theirs, tol), 0.5)
    assert objective(coef) <= bar
    case = f"{effects} effects, {np.count_nonzero(coef)} selected"
    report(case, own, f"sortedl1 at tol={tol:.0e}", peer)


if __name__ == "__main__":
    for effects in 20, 100:
        race(effects)

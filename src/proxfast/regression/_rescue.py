"""A second try for least squares whose unpenalised columns are nearly dependent.

The engine works from a Gram matrix, so it cannot resolve a condition number past about
1e7. But unpenalised columns may be replaced by any basis of their span.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from proxfast import _input
from proxfast._input import FLOAT64, Array
from proxfast._team import Team
from proxfast.regression import _setup
from proxfast.regression._data import Features
from proxfast.regression._options import Options
from proxfast.regression._results import Solved

EPS = np.finfo(float).eps


class Basis(NamedTuple):
    """(X[:, columns] − centre) @ change has orthonormal or zero columns."""

    columns: Array
    centre: Array
    change: Array
    norms: Array


def rescued(
    solved: Solved,
    alphas: Array,
    data: Features,
    y: Array,
    weights: Array | None,
    options: Options,
) -> Solved:
    """Return the solutions, with those that missed `tol` improved where possible."""
    n, p = data.matrix.shape
    values, features, ends, intercepts, gaps, steps = solved
    budget = _setup.workspace_budget(data.matrix)
    missed = np.flatnonzero(~(gaps <= options.tol) & (steps < options.max_iter))
    if not (len(missed) and options.family.is_least_squares and 40 * n * p <= budget):
        return solved
    X = _input.dense(data.matrix).astype(FLOAT64)
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    supports, coefs = np.split(features, ends[:-1]), np.split(values, ends[:-1])
    for rows in missed[alphas[missed] > 0], missed[alphas[missed] == 0]:
        basis = _basis(X, shares, options, alphas[rows[0]]) if len(rows) else None
        if basis is None:
            continue
        Z = X.copy()
        Z[:, basis.columns] = (X[:, basis.columns] - basis.centre) @ basis.change
        design = _setup.new_design(Z, weights, options, budget)
        engine = _setup.start_engine(design, y, options, Team(1), 1)
        for row in rows:
            nonzeros, support, _, (intercept,), (gap,), _ = engine.path(
                alphas[row : row + 1], None
            )
            coef = np.zeros(p)
            coef[support] = nonzeros
            residual = np.sqrt(shares @ (y[0] - intercept - Z @ coef) ** 2)
            free = coef[basis.columns] = basis.change @ coef[basis.columns]
            # Huge coefficients magnify the rounding in the change of basis.
            rounding = 4 * EPS * np.abs(free) @ basis.norms
            if gap * residual + rounding < gaps[row] * residual:
                supports[row] = np.flatnonzero(coef).astype(features.dtype)
                coefs[row], gaps[row] = coef[supports[row]], gap + rounding / residual
                intercepts[row] = intercept - basis.centre @ free
    ends = np.cumsum([len(support) for support in supports])
    return (
        np.concatenate(coefs),
        np.concatenate(supports),
        ends,
        intercepts,
        gaps,
        steps,
    )


def _basis(X: Array, shares: Array, options: Options, alpha: float) -> Basis | None:
    """Return a basis for the columns that nothing holds, if there are several."""
    factor, (lower, upper) = options.penalty_factor, options.bounds
    free = np.full(X.shape[1], alpha == 0)
    if factor is not None:
        free = (free | (factor == 0)) & np.isfinite(factor)
    if lower is not None and upper is not None:
        free &= np.isinf(lower) & np.isinf(upper)
    columns = np.flatnonzero(free)
    if len(columns) < 2:
        return None
    shift = X[shares.argmax(), columns] * options.fit_intercept
    mean = shares @ (X[:, columns] - shift) * options.fit_intercept
    A = (X[:, columns] - shift - mean) * np.sqrt(shares)[:, None]
    norms = np.asarray(scipy.linalg.norm(A, axis=0))
    scales = 1 / np.where(norms > 0, norms, np.inf)
    _, singular, Vt = scipy.linalg.svd(A * scales, full_matrices=False)
    rank = np.count_nonzero(singular > 8 * EPS * singular[0])
    change = np.zeros((len(columns), len(columns)))
    change[:, :rank] = scales[:, None] * Vt[:rank].T / singular[:rank]
    return Basis(columns, shift + mean, change, norms)

"""A second try for least squares whose unpenalised columns are nearly dependent.

The engine works from a Gram matrix, so it cannot resolve a condition number past about
1e7. But unpenalised columns may be replaced by any basis of their span.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import scipy.linalg

from proxfast._engine._solved import Solved
from proxfast._inputs import _arrays
from proxfast._inputs._arrays import EPS, FLOAT64, Array
from proxfast._problem import _setup
from proxfast._problem._data import Features
from proxfast._problem._options import Options
from proxfast._runtime._team import Team


class Basis(NamedTuple):
    """(X[:, columns] − centre) @ change is an orthonormal basis of their span."""

    columns: Array
    centre: Array
    change: Array
    norms: Array


@np.errstate(all="ignore")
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
    values, features, ends, intercepts, gaps, steps, work = solved
    budget = _setup.workspace_budget(data.matrix)
    missed = np.flatnonzero(~(gaps <= options.tol) & (steps < options.max_iter))
    if not (len(missed) and options.family.is_least_squares and 40 * n * p <= budget):
        return solved
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    counted = np.flatnonzero(shares)
    X = _arrays.dense(data.matrix)[counted].astype(FLOAT64, copy=False)
    y, shares = y.take(counted, axis=1), shares[counted]
    null = y[0] - shares @ y[0] * options.fit_intercept
    floor = np.sqrt(1e6 * EPS) * _norm(np.sqrt(shares) * null)  # as in the certificate
    least = _setup.resolution(data.matrix.dtype, options.standardize)
    supports, coefs = np.split(features, ends[:-1]), np.split(values, ends[:-1])
    for rows in missed[alphas[missed] > 0], missed[alphas[missed] == 0]:
        basis = (
            _basis(X, shares, options, alphas[rows[0]], least) if len(rows) else None
        )
        if basis is None:
            continue
        Z, spanning = X.copy(), basis.columns[: basis.change.shape[1]]
        Z[:, basis.columns] = 0
        Z[:, spanning] = (X[:, basis.columns] - basis.centre) @ basis.change
        if not np.isfinite(Z).all():
            continue
        design = _setup.new_design(Z, shares, options, budget)
        design.resolution = least
        engine = _setup.start_engine(design, y, options, Team(1), 1)
        for row in rows:
            nonzeros, support, _, ((intercept,),), (gap,), *_ = engine.path(
                alphas[row : row + 1], None
            )
            coef = np.zeros(p)
            coef[support] = nonzeros
            residual = _norm(np.sqrt(shares) * (y[0] - intercept - Z @ coef))
            free = coef[basis.columns] = basis.change @ coef[spanning]
            intercept, lost = _uncentred(intercept, basis.centre, free)
            # Huge coefficients magnify the rounding in the change of basis, and with
            # huge means they may need an intercept too long for float64. That moves
            # all residuals alike, and their mean is within √gap of zero.
            scale = max(residual, floor)
            rounding = 2 * EPS * np.abs(free) @ basis.norms / scale
            gap = (np.sqrt(gap) + lost / scale) ** 2
            gap += rounding * (2 * residual / scale + rounding)
            if gap < gaps[row]:
                supports[row] = np.flatnonzero(coef).astype(features.dtype)
                coefs[row] = coef[supports[row]]
                gaps[row], intercepts[row] = gap, intercept
    ends = np.cumsum([len(support) for support in supports])
    return Solved(
        np.concatenate(coefs),
        np.concatenate(supports),
        ends,
        intercepts,
        gaps,
        steps,
        work,
    )


def _norm(vector: Array) -> np.float64:
    """Return the length by BLAS, where no square overflows or underflows."""
    return np.float64(scipy.linalg.norm(vector, check_finite=False))


def _uncentred(intercept: float, centre: Array, coef: Array) -> tuple[float, float]:
    """Return intercept − centre·coef, correctly rounded, and what the rounding lost."""
    if not abs(intercept) + np.abs(centre) @ np.abs(coef) < 1e308:
        return np.nan, np.inf
    terms = (Fraction(a) * Fraction(b) for a, b in zip(centre, coef, strict=True))
    exact = Fraction(intercept) - sum(terms)
    return float(exact), float(abs(exact - Fraction(float(exact))))


def _basis(
    X: Array, shares: Array, options: Options, alpha: float, resolution: float
) -> Basis | None:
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
    norms = np.array([_norm(column) for column in A.T])
    scales = 1 / np.where(norms > resolution * np.abs(shift + mean), norms, np.inf)
    if not np.isfinite(norms + scales).all():
        return None
    _, singular, Vt = scipy.linalg.svd(A * scales, full_matrices=False)
    rank = np.count_nonzero(singular > 8 * EPS * singular[0])
    change = scales[:, None] * Vt[:rank].T / singular[:rank]
    return Basis(columns, shift + mean, change, norms)

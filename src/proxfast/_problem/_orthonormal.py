"""A change of basis, for least squares whose unpenalised columns are nearly dependent.

The engine works from a Gram matrix, so it cannot resolve a condition number past about
1e7. But unpenalised columns may be replaced by any basis of their span. A solution that
misses its tolerance is fitted again on an orthonormal one, mapped back, and charged for
the rounding of that.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import scipy.linalg

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import EPS, Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._options._options import Options
from proxfast._problem._problem import Problem
from proxfast._runtime._team import Team

# The dense copies of X that a second try holds at once.
COPIES = 5


class Basis(NamedTuple):
    """(X[:, columns] − centre) @ change is an orthonormal basis of their span."""

    columns: Array
    centre: Array
    change: Array
    norms: Array


def missed(solved: Solved, options: Options) -> Array:
    """Return the solutions that stopped short of `tol` for rounding alone."""
    return np.flatnonzero(
        ~(solved.gaps <= options.tol) & (solved.steps < options.max_iter)
    )


@np.errstate(all="ignore")
def second_try(
    problem: Problem, alphas: Array, solved: Solved, supports: Solved | None = None
) -> Solved:
    """Return the solutions, with those that missed `tol` improved where that can be.

    If they are refits, each may use only the features of one of the `supports`.
    """
    options, (n, p) = problem.options, problem.X.shape
    failures = missed(solved, options)
    affordable = 8 * COPIES * n * p <= problem.budget
    if not (len(failures) and options.target.has_moments and affordable):
        return solved
    dense, better, changes = _densified(problem), {}, {}
    for index in failures.tolist():
        free = _free_columns(options, p, alphas[index])
        if supports is not None:
            used = np.isin(np.arange(p), supports.at(index).features)
            factor, free = np.where(used, 0, np.inf), free & used
            dense = dense._replace(options=options._replace(penalty_factor=factor))
        key = free.tobytes() if supports is None else index
        if key not in changes:
            changes = {key: _Change.of(dense, np.flatnonzero(free))}
        if (change := changes[key]) is not None:
            found = change.solve(alphas[index])
            if found.gaps[0] < solved.gaps[index]:
                better[index] = found._replace(steps=solved.steps[index : index + 1])
    parts = [better.get(i) or solved.at(i) for i in range(len(alphas))]
    return Solved.joined(parts, solved.work) if better else solved


def _densified(problem: Problem) -> Problem:
    """Return the problem on a float64 copy of its rows with weight, which sums to 1."""
    X, weights = problem.X, problem.row_weights()
    rows = np.flatnonzero(weights)
    return problem._replace(
        X=DenseMatrix(X.toarray(rows), X.schema, X.label),
        response=problem.response.take(rows, axis=1),
        weights=weights[rows] / weights.sum(),
    )


def _free_columns(options: Options, p: int, alpha: float) -> Array:
    """Mark the columns that no penalty and no bound holds."""
    factor, (lower, upper) = options.penalty_factor, options.bounds
    free = np.full(p, alpha == 0)
    if factor is not None:
        free = (free | (factor == 0)) & np.isfinite(factor)
    if lower is not None and upper is not None:
        free &= np.isinf(lower) & np.isinf(upper)
    return free


class _Change:
    """A dense problem with an orthonormal basis in place of some of its columns."""

    def __init__(self, problem: Problem, basis: Basis, Z: Array) -> None:
        self.basis = basis
        self.problem = problem._replace(X=DenseMatrix(Z, problem.X.schema, "X"))
        self.engine = self.problem.start(self.problem.design(), Team(1), 1)

    @classmethod
    def of(cls, problem: Problem, columns: Array) -> "_Change | None":
        """Return the change for several columns, unless it leaves float64's range."""
        basis = _basis(problem, columns) if len(columns) > 1 else None
        if basis is None:
            return None
        X, Z = problem.X.data, problem.X.data.copy()
        Z[:, columns] = 0
        Z[:, columns[: basis.change.shape[1]]] = (
            X[:, columns] - basis.centre
        ) @ basis.change
        return cls(problem, basis, Z) if np.isfinite(Z).all() else None

    def solve(self, alpha: float) -> Solved:
        """Return the solution at one alpha, in the original columns."""
        Z, (y,), shares, *_ = self.problem
        assert shares is not None
        basis, solved = self.basis, self.engine.path(np.array([alpha]), None)
        coef = np.zeros(Z.shape[1])
        coef[solved.features] = solved.values
        residual = _norm(np.sqrt(shares) * (y - solved.intercepts[0] - Z.data @ coef))
        on_basis = coef[basis.columns[: basis.change.shape[1]]]
        free = coef[basis.columns] = basis.change @ on_basis
        intercept, lost = _uncentred(solved.intercepts.item(), basis.centre, free)
        # Huge coefficients magnify the rounding in the change of basis, and with huge
        # means they may need an intercept too long for float64. That moves all
        # residuals alike, and their mean is within √gap of zero.
        scale = np.sqrt(2) * solved.root_scales
        rounding = 2 * EPS * np.abs(free) @ basis.norms / scale
        gaps = (np.sqrt(solved.gaps) + lost / scale) ** 2
        gaps += rounding * (2 * residual / scale + rounding)
        features = np.flatnonzero(coef).astype(solved.features.dtype)
        return solved._replace(
            values=coef[features],
            features=features,
            ends=np.array([len(features)]),
            intercepts=np.array([[intercept]]),
            gaps=gaps,
            work=solved.work.with_route("orthonormal"),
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


def _basis(problem: Problem, columns: Array) -> Basis | None:
    X, _, shares, options, _ = problem
    assert shares is not None
    shift = X.data[shares.argmax(), columns] * options.fit_intercept
    mean = shares @ (X.data[:, columns] - shift) * options.fit_intercept
    A = (X.data[:, columns] - shift - mean) * np.sqrt(shares)[:, None]
    norms = np.array([_norm(column) for column in A.T])
    resolution = np.broadcast_to(X.schema.resolution(options.standardize), X.shape[1])
    varies = norms > resolution[columns] * np.abs(shift + mean)
    scales = 1 / np.where(varies, norms, np.inf)
    if not np.isfinite(norms + scales).all():
        return None
    _, singular, Vt = scipy.linalg.svd(A * scales, full_matrices=False)
    rank = np.count_nonzero(singular > 8 * EPS * singular[0])
    change = scales[:, None] * Vt[:rank].T / singular[:rank]
    return Basis(columns, shift + mean, change, norms)

"""An exact solution on some features, from the rows that lie near it.

Only the signs of the other residuals matter. So those above are pooled in one row, and
those below in another, which gives the same solution if no sign then changes (Portnoy
and Koenker, 1997).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from proxfast._inputs import _arrays
from proxfast._inputs._arrays import EPS, Array
from proxfast._quantile import _interior, _vertex
from proxfast._quantile._interior import Allowance, Program
from proxfast._quantile._terms import Terms

# The gaps at which a solve is exact, and is good enough to tell which rows are near.
EXACT, ROUGH = 1e-12, 3e-2
# The rows that are kept: some for each feature, and a share of all.
ROWS_PER_FEATURE, LEAST_ROWS, ROW_SHARE = 8, 200, 0.04


class Rows(NamedTuple):
    """Columns, dense or sparse, with y, weights that sum to one, and the quantile."""

    Z: Any
    y: Array
    weights: Array
    q: float
    is_careful: bool = False

    @property
    def rounding(self) -> float:
        """The error of a unit column's product with θ, over the size of θ."""
        return float(8 * EPS * np.sqrt(len(self.y) + 16))

    def program(self, terms: Terms) -> Program:
        """Return the program of these rows and some terms."""
        picks, *own = terms.as_rows()
        ours = self.y, (self.q - 1) * self.weights, self.q * self.weights
        y, low, high = map(np.concatenate, zip(ours, own, strict=True))
        return Program(self.Z, picks, y, low, high, terms.ridge, self.is_careful)

    def pooled(self, sides: Array) -> "Rows":
        """Keep the rows whose side is 0, and pool those of 1 and those of −1."""
        near = np.flatnonzero(sides == 0)
        shares = np.array([self.weights * (sides == side) for side in (1, -1)])
        shares = shares[shares.any(axis=1)]
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        Z = self.Z[near], shares @ self.Z
        return Rows(
            sp.vstack(Z, "csr") if _arrays.is_sparse(self.Z) else np.vstack(Z),
            np.append(self.y[near], shares @ self.y),
            np.append(self.weights[near], totals),
            self.q,
            self.is_careful,
        )

    def shared_out(self, pooled: Array, sides: Array) -> Array:
        """Return each row's θ, from that of the `pooled` rows."""
        theta, index = np.empty(len(sides)), np.count_nonzero(sides == 0)
        theta[sides == 0] = pooled[:index]
        for pool in sides == 1, sides == -1:
            if len(weights := self.weights[pool]):
                theta[pool] = weights * (pooled[index] / weights.sum())
                index += 1
        return np.clip(theta, (self.q - 1) * self.weights, self.q * self.weights)


def solve(
    rows: Rows, terms: Terms, b: Array, is_near: bool, allowance: Allowance
) -> tuple[Array, Array]:
    """Return the coefficients and each row's θ, from a b that may be near."""
    n = len(rows.y)
    count = int(ROWS_PER_FEATURE * len(b) + LEAST_ROWS + ROW_SHARE * n)
    if not is_near and 2 * count < n:
        b = _interior.solve(rows.program(terms), b, ROUGH, allowance).b
    residuals = rows.y - rows.Z @ b
    sides, distances = np.sign(residuals), np.abs(residuals) / _lengths(rows.Z)
    while True:
        limit = np.partition(distances, count)[count] if 2 * count < n else np.inf
        sides[distances <= limit] = 0
        program = (rows.pooled(sides) if sides.any() else rows).program(terms)
        found = _interior.solve(program, b, EXACT, allowance)
        exact = _vertex.primal(program, terms, found)
        wrong = sides * (rows.y - rows.Z @ exact) < 0
        if not wrong.any() or allowance.is_spent:
            break
        if wrong.sum() > count / 2:
            count *= 2
        else:
            sides[wrong], count = 0, count + count // 8
    return exact, rows.shared_out(_vertex.dual(program, found, rows.rounding), sides)


def solve_carefully(
    rows: Rows, terms: Terms, b: Array, allowance: Allowance
) -> tuple[Array, Array]:
    """Solve with an orthonormal basis of the free columns, and with careful steps.

    The usual equations square the condition number, and lose near dependences.
    """
    free, rest = np.flatnonzero(terms.is_free), np.flatnonzero(~terms.is_free)
    Z, roots = _arrays.dense(rows.Z), np.sqrt(rows.weights)[:, None]
    Q, R, order = scipy.linalg.qr(roots * Z[:, free], mode="economic", pivoting=True)
    rank = np.count_nonzero(np.abs(R.diagonal()) > rows.rounding / 2)
    kept = np.append(free[order[:rank]], rest)
    turned = rows._replace(
        Z=np.hstack([Q[:, :rank] / roots, Z[:, rest]]), is_careful=True
    )
    start = np.append(np.zeros(rank), b[rest])
    found, theta = solve(turned, terms.at(kept), start, False, allowance)
    found[:rank] = scipy.linalg.solve_triangular(R[:rank, :rank], found[:rank])
    return np.bincount(kept, found, len(b)), theta


def _lengths(Z: Any) -> Array:
    """Return the rows' norms, in proportion to which their residuals move."""
    squares = (
        (Z * Z).sum(axis=1) if _arrays.is_sparse(Z) else np.einsum("ij,ij->i", Z, Z)
    )
    return np.asarray(np.sqrt(squares) + 1e-100)

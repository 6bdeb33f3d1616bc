"""Solutions of (M + alpha·I)·x = b, for one symmetric M ⪰ 0 and many alphas and b."""

import numpy as np
from scipy.linalg import lapack

from proxfast._inputs._arrays import Array
from proxfast._ridge._kernels import solve_tridiagonal, tridiagonalise

# A reduction to tridiagonal form costs about as much as this many Cholesky factors.
FACTORS_PER_REDUCTION = 6
# Right-hand sides from which an inverse pays: its products run in parallel threads.
MANY_SIDES = 64


class Shifted:
    """Factors M for the alphas that will be asked for, one for each right-hand side.

    Nothing here is trusted: callers check what `solve` returns by its residual.
    """

    def __init__(self, M: Array, alphas: Array) -> None:
        self.M, distinct = M, set(alphas.tolist())
        self.reduced: tuple[Array, Array, Array] | None = None
        self.inverse: Array | None = None
        if len(distinct) > FACTORS_PER_REDUCTION:
            self.reduced = tridiagonalise(M)
        elif len(distinct) == 1 and alphas.size >= MANY_SIDES:
            lower, _ = lapack.dpotri(self._factor(alphas[0]), True, True)
            self.inverse = lower + np.tril(lower, -1).T

    def _factor(self, alpha: float) -> Array:
        shifted = self.M.copy()
        shifted.flat[:: len(shifted) + 1] += alpha
        factor: Array = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)[0]
        return factor

    def solve(self, sides: Array, alphas: Array) -> tuple[Array, Array]:
        """Return x and M·x, as rows, for each alpha and its row of `sides`.

        `sides` may have fewer rows, which then repeat.
        """
        repeats = len(alphas) // len(sides), 1
        if self.reduced is not None:
            turn, diagonal, below = self.reduced
            x = np.tile(sides @ turn.T, repeats)
            solve_tridiagonal(diagonal, below, alphas, x)
            x = x @ turn
        elif self.inverse is not None:
            x = np.tile(sides @ self.inverse, repeats)
        else:
            x = np.tile(sides, repeats)
            for alpha in set(alphas.tolist()):
                own = alphas == alpha
                x[own] = lapack.dpotrs(self._factor(alpha), x[own].T, lower=True)[0].T
        return x, x @ self.M

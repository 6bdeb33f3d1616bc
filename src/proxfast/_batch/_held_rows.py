"""The held-out rows of one fold, on which many linear models are scored at once."""

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs._arrays import Array
from proxfast._ridge._system import dots

# With fewer zeros than this for each coefficient, a dense product is the faster.
DENSE_ZEROS = 10


class HeldRows:
    """Weighted `columns`, such that an error is a plain sum over their rows.

    Under a squared error, tall columns are replaced by R from their QR factors, so
    that a model costs no more to score than it would on a square X.
    """

    def __init__(self, columns: Array, weights: Array, scoring: str) -> None:
        self.is_squared, shares = scoring != "mae", weights / weights.sum()
        self.scales = np.sqrt(shares) if self.is_squared else shares
        columns = columns * self.scales[:, None]
        self.basis: Array | None = None
        if self.is_squared and len(columns) > 2 * columns.shape[1]:
            self.basis, columns = np.linalg.qr(columns)
        self.columns = np.asfortranarray(columns)

    def targets(self, Y: Array) -> tuple[Array, Array]:
        """Return what the columns should predict, and the error that none avoids."""
        Y = Y * self.scales
        if self.basis is None:
            return Y, np.zeros(len(Y))
        targets = Y @ self.basis
        Y -= targets @ self.basis.T
        return targets, dots(Y, Y)

    def errors(self, predictions: Array, targets: Array) -> Array:
        """Return the error along the last axis. The predictions are overwritten."""
        predictions -= targets
        if self.is_squared:
            return dots(predictions, predictions)
        return np.asarray(np.abs(predictions, out=predictions).sum(axis=-1))

    @np.errstate(over="ignore", invalid="ignore")
    def errors_of_paths(self, paths: Solved, Y: Array) -> Array:
        """Return the errors of a path for each row of Y. The last column is of ones."""
        (targets, rest), (height, width) = self.targets(Y), self.columns.shape
        coef = paths.coef(width - 1)
        if DENSE_ZEROS * coef.nnz > coef.shape[0] * coef.shape[1]:
            coef = coef.toarray()
        predictions = coef @ self.columns[:, :-1].T
        predictions += paths.intercepts * self.columns[:, -1]
        predictions = predictions.reshape(len(Y), -1, height)
        return np.asarray(self.errors(predictions, targets[:, None]) + rest[:, None])

"""A ridge on the rows of a CSR matrix, by descent on its dual, with that dual's gap.

It minimises F(A·b + b₀ + offset) + ½·alpha·‖b‖². docs/theory.md derives the gap.
"""

from typing import Any, NamedTuple

import numpy as np

from proxfast._engine._solved import Work
from proxfast._inputs._arrays import EPS, Array
from proxfast._losses._loss import RowLoss
from proxfast._ridge._kernels import DualDescent, column_moments
from proxfast._ridge._system import LARGEST, SMALLEST, Fits
from proxfast._runtime._team import Team

# As in _engine/_rounding.pxd.
SAFE_MOVE_SHARE = 0.5
# Where a mean is this many deviations, sums of squares lose digits, and the column may
# be a constant, which only the engine leaves out.
HEAVY_MEAN = 4
# The gap is measured once an epoch should gain this share of it, and at most so often.
GAIN_SHARE, ATTEMPTS = 0.3, 4


class _DualPoint(NamedTuple):
    """The loss at some predictor, a dual point θ, and the loss's half of their gap."""

    loss: float
    theta: Array
    gap: float
    residual: Array
    curvature: Array


def measure(A: Any, weights: Array, team: Team) -> tuple[Array, float]:
    """Return the columns' deviations, and the Frobenius norm of √w·A.

    The norm is NaN, and certifies nothing, if only the engine can treat these columns.
    """
    means, squares = column_moments(A, weights, team).T
    deviations, total = np.sqrt(squares - means**2), squares.sum()
    is_plain = (np.abs(means) <= HEAVY_MEAN * deviations).all()
    return deviations, total**0.5 if is_plain and SMALLEST < total < LARGEST else np.nan


class SparseRidge:
    """One response. A `loss` of None is least squares, and the weights sum to one."""

    def __init__(
        self,
        A: Any,
        loss: RowLoss | None,
        y: Array,
        offset: Array,
        weights: Array,
        has_intercept: bool,
    ) -> None:
        self.A, self.loss, self.y, self.offset = A, loss, y, offset
        self.weights, self.has_intercept = weights, has_intercept
        self.descent = DualDescent(A, loss, y, offset, weights, has_intercept)
        self.alpha = self.tol = np.nan

    def descend(self, alpha: float, tol: float, team: Team) -> None:
        """Go from the last solution to about this one."""
        self.alpha, self.tol = alpha, tol
        self.descent.take_alpha(alpha)
        self.descent.run(GAIN_SHARE * tol, team)

    def finish(self, size: float, team: Team) -> tuple[Fits | None, Work]:
        """Return the fit, if it comes within `tol`. `size` is from `measure`."""
        descent, tol, fits, passes = self.descent, self.tol, None, 0
        for _ in range(0 if np.isnan(size) else ATTEMPTS):
            found, passes = self._certified(size, team), passes + 2
            (gap,), _ = found.relative_gaps()
            if not tol < gap < 1e3 * tol:
                fits = found if gap <= tol else None
                break
            descent.run(GAIN_SHARE * descent.next_gain * tol / gap, team)
        return fits, Work(passes + descent.epochs, 0, descent.epochs)

    def _certified(self, size: float, team: Team) -> Fits:
        """Return the descent's point. A gap that cannot be proved is not finite."""
        A, w, alpha = self.A, self.weights, self.alpha
        point, theta = self.descent.point.copy(), self.descent.theta
        coef, intercept = point[:-1], point[-1:]
        dual = self._dual(A @ coef + intercept + self.offset, theta)
        team.check()
        violation = (w * dual.theta) @ A - alpha * coef

        def norm(v: Array) -> float:
            return float(np.sqrt(w @ v**2))

        rounding, length = EPS * (8 + np.sqrt(max(A.shape))), np.linalg.norm(coef)
        slopes = norm(dual.theta) + norm(dual.residual)
        in_eta = rounding * (size * length + abs(intercept) + norm(self.offset))
        error = in_eta * (slopes + in_eta * dual.curvature.max())
        excess = np.linalg.norm(violation) + rounding * (size * slopes + alpha * length)
        objective = np.array([dual.loss + alpha * length**2 / 2])
        gap = dual.gap + excess**2 / (2 * alpha) + error
        losses = np.array([dual.loss])
        return Fits(coef[None], intercept, objective, losses, error, gap, objective)

    def _dual(self, eta: Array, theta: Array) -> _DualPoint:
        """Return the dual point r − H·m nearest to θ, for a move m that is safe."""
        y, w, loss = self.y, self.weights, self.loss
        if loss is None:
            residual = y - eta
            theta = theta - self.has_intercept * (w @ theta)
            value, gap = w @ residual**2 / 2, w @ (residual - theta) ** 2 / 2
            return _DualPoint(value, theta, gap, residual, np.ones(1))
        details = np.empty((1 + loss.state_size, len(y)))
        (value,) = loss.values(y, w, eta[None], details)
        residual, curvature = details[:2]
        safe = SAFE_MOVE_SHARE * loss.largest_safe_move
        move = np.nan_to_num((residual - theta) / curvature).clip(-safe / 2, safe / 2)
        doubt = 0.0
        if self.has_intercept:  # Its correlation, Σ w·θ, must be zero.
            move += w @ (residual - curvature * move) / (w @ curvature)
            doubt = EPS * (8 + np.sqrt(len(y))) * (w @ abs(residual)) / (w @ curvature)
        # The exact move is within `doubt` of this one, so each may be that much longer.
        _, gap = loss.dual_point(y, w, eta, np.abs(move) + doubt, 1)
        is_safe = np.abs(move).max() + doubt <= safe
        theta = residual - curvature * move
        return _DualPoint(value, theta, gap if is_safe else np.inf, residual, curvature)

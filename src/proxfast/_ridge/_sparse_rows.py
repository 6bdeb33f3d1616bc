"""A ridge on the rows of a CSR matrix, by descent on its dual, with that dual's gap.

It minimises F(A·b + b₀ + offset) + ½·alpha·‖b‖². docs/theory.md derives the gap.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from proxfast._engine._solved import Work
from proxfast._inputs._arrays import EPS, Array
from proxfast._losses._loss import Loss, RowLoss
from proxfast._matrix._design import HEAVY_MEAN
from proxfast._ridge._kernels import (
    DualDescent,
    RowDescent,
    SoftmaxDescent,
    column_moments,
)
from proxfast._ridge._system import LARGEST, SMALLEST, Fits
from proxfast._runtime._team import Team

# As in _engine/_rounding.pxd.
SAFE_MOVE_SHARE = 0.5
# The gap is measured once an epoch should gain this share of it, and at most so often.
GAIN_SHARE, ATTEMPTS = 0.3, 4


class _DualPoint(NamedTuple):
    """The loss at some predictor, a dual point θ, and the loss's half of their gap."""

    loss: float
    theta: Array
    gap: float
    residual: Array
    largest_curvature: float
    doubt: float = 0  # a bound on each row's distance from a θ that is truly feasible


def measure(A: Any, weights: Array, team: Team) -> tuple[Array, float]:
    """Return the columns' deviations, and the Frobenius norm of √w·A.

    The norm is NaN, and certifies nothing, if only the engine can treat these columns.
    """
    means, squares = column_moments(A, weights, team).T
    deviations, total = np.sqrt(squares - means**2), squares.sum()
    # A heavy column may be a constant, which only the engine leaves out.
    is_plain = (np.abs(means) <= HEAVY_MEAN * deviations).all()
    return deviations, total**0.5 if is_plain and SMALLEST < total < LARGEST else np.nan


class SparseRidge(ABC):
    """Outputs that descend together. The offsets are rows × outputs."""

    def __init__(
        self,
        A: Any,
        descent: RowDescent,
        offset: Array,
        weights: Array,
        has_intercept: bool,
    ) -> None:
        self.A, self.descent, self.offset = A, descent, offset
        self.weights, self.has_intercept = weights, has_intercept
        self.alpha = self.tol = np.nan

    @abstractmethod
    def _dual(self, eta: Array, theta: Array) -> _DualPoint:
        """Return a feasible dual point near θ. Both arguments are rows × outputs."""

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
            (gap,), _ = found.relative_gaps(len(found.coef))
            if not tol < gap < 1e3 * tol:
                fits = found if gap <= tol else None
                break
            descent.run(GAIN_SHARE * descent.next_gain * tol / gap, team)
        return fits, Work(passes + descent.epochs, 0, descent.epochs)

    def _certified(self, size: float, team: Team) -> Fits:
        """Return the descent's point. A gap that cannot be proved is not finite."""
        A, w, alpha = self.A, self.weights, self.alpha
        point = self.descent.point
        coef, intercept = point[:, :-1].T, point[:, -1].copy()
        dual = self._dual(A @ coef + intercept + self.offset, self.descent.theta)
        team.check()
        violation = A.T @ (w[:, None] * dual.theta) - alpha * coef

        def norm(v: Array) -> float:
            return float(np.sqrt(w @ np.vecdot(v, v)))

        rounding, length = EPS * (8 + np.sqrt(max(A.shape))), np.linalg.norm(coef)
        slopes = norm(dual.theta) + norm(dual.residual)
        in_eta = rounding * (size * length + abs(intercept).sum() + norm(self.offset))
        error = in_eta * (slopes + in_eta * dual.largest_curvature)
        excess = np.linalg.norm(violation) + rounding * (size * slopes + alpha * length)
        excess += size * dual.doubt
        objective = dual.loss + alpha * length**2 / 2
        gap = dual.gap + excess**2 / (2 * alpha) + error

        def total(value: float) -> Array:
            """Charge it all to the first output."""
            return np.append(value, np.zeros(len(intercept) - 1))

        return Fits(
            coef.T.copy(),
            intercept,
            objectives=total(objective),
            losses=total(dual.loss),
            errors=total(error),
            gaps=total(gap),
            nulls=total(objective),  # no more than the true one, which is not known
        )


class OneOutput(SparseRidge):
    """A `loss` of None is least squares. The weights sum to one."""

    def __init__(
        self,
        A: Any,
        loss: RowLoss | None,
        y: Array,
        offset: Array,
        weights: Array,
        has_intercept: bool,
    ) -> None:
        descent = DualDescent(A, loss, y, offset, weights, has_intercept)
        super().__init__(A, descent, offset[:, None], weights, has_intercept)
        self.loss, self.y = loss, y

    def _dual(self, eta: Array, theta: Array) -> _DualPoint:
        """Return the dual point r − H·m nearest to θ, for a move m that is safe."""
        eta, theta = eta[:, 0], theta[:, 0]
        y, w, loss = self.y, self.weights, self.loss
        if loss is None:
            residual = y - eta
            theta = theta - self.has_intercept * (w @ theta)
            value, gap = w @ residual**2 / 2, w @ (residual - theta) ** 2 / 2
            return _DualPoint(value, theta[:, None], gap, residual[:, None], 1)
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
        gap = gap if np.abs(move).max() + doubt <= safe else np.inf
        theta = residual - curvature * move
        return _DualPoint(
            value, theta[:, None], gap, residual[:, None], curvature.max()
        )


class ManyClasses(SparseRidge):
    """`y` is as the loss takes it, and `shares` and the offsets are classes × rows."""

    def __init__(
        self,
        A: Any,
        loss: Loss,
        y: Array,
        shares: Array,
        offset: Array,
        weights: Array,
        has_intercept: bool,
    ) -> None:
        self.loss, self.y = loss, y
        self.shares, offset = (
            np.array(a.T, float, order="C") for a in (shares, offset)
        )
        descent = SoftmaxDescent(A, self.shares, offset, weights, has_intercept)
        super().__init__(A, descent, offset, weights, has_intercept)

    def _dual(self, eta: Array, theta: Array) -> _DualPoint:
        """Return y − q for probabilities q, whose half of the gap is a divergence."""
        w = self.weights
        eta = np.where(w[:, None] > 0, eta, 0)  # A row without weight may overflow.
        (value,) = self.loss.values(self.y, w, eta.T[None])
        log_p = eta - eta.max(axis=1, keepdims=True)
        log_p -= np.log(np.exp(log_p).sum(axis=1, keepdims=True))
        q = np.maximum(self.shares - theta, SMALLEST)
        q /= q.sum(axis=1, keepdims=True)
        doubt = 4 * EPS * q.shape[1]
        if self.has_intercept:
            q, left = self._balanced(q)
            doubt += left
        p, logs = np.exp(log_p), np.log(q) - log_p
        # Changing each q by a share `doubt` moves the divergence by no more than this.
        gap = w @ (q * logs - q + p + doubt * q * (np.abs(logs) + doubt)).sum(axis=1)
        gap += 4 * EPS * (4 + w @ np.abs(q * log_p).sum(axis=1))
        return _DualPoint(value, self.shares - q, gap, self.shares - p, 1, doubt)

    def _balanced(self, q: Array) -> tuple[Array, float]:
        """Tilt q so that each class's total is that of y, as the intercepts require.

        Also bound the share by which rounding leaves each entry from such a q. That is
        NaN if the tilt is not small.
        """
        w, classes = self.weights, q.shape[1]
        totals = w @ q
        # Scaled to a unit diagonal, so that a rare class keeps its digits. The common
        # move of all classes, which changes nothing, is given a curvature of one.
        roots = np.sqrt(totals)
        hessian = np.eye(classes) - (q.T * w) @ q / np.outer(roots, roots)
        hessian += np.outer(roots, roots)
        if not np.isfinite(hessian).all():
            return q, np.nan
        values, vectors = np.linalg.eigh(hessian)
        move = vectors @ ((w @ (self.shares - q) / roots) @ vectors / values) / roots
        q = q * (1 + move - (q @ move)[:, None])
        missed = np.abs(w @ (self.shares - q)) + EPS * (8 + len(w) ** 0.5) * totals
        left = 16 * np.linalg.norm(missed / roots) / (values[0] * roots.min())
        is_safe = np.abs(move).max() < 0.1 and 0 < left < 0.1
        return q, left if is_safe else np.nan

"""Starts for many GLMs on one X, which share a factorisation and every product.

Each step is one of ADMM, in which the loss is replaced by its gradient and a multiple
of the Gram matrix, and Anderson's method extrapolates the steps. With many features in
use, that is far cheaper than each problem's own Hessians. It bears on speed alone,
since an engine goes on from each start and certifies it.
"""

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._matrix._gram import weighted_gram
from proxfast._matrix._matrix import Matrix
from proxfast._options._norms import L1Norm
from proxfast._options._options import Options
from proxfast._problem import _tuning
from proxfast._runtime._team import Team
from proxfast.families._family import RowLikelihood

# ADMM's penalty, over the loss's mean curvature.
RHO = 0.2
# The states that Anderson's method mixes.
MEMORY = 7
# Rows that are scaled and multiplied at once.
SLAB = 1024
# Steps during which the curvature is followed, and so nothing is extrapolated.
WARM_UP = 5


def can_share(X: Matrix, options: Options, budget: int) -> bool:
    """Return whether `Lockstep` applies, and its copy of X fits the budget."""
    n, p = X.shape
    return (
        isinstance(options.target.family, RowLikelihood)
        and not options.target.family.has_units
        and (options.l1_ratio == 0 or isinstance(options.norm, L1Norm))
        and options.start is None
        and X.has_moments
        and _tuning.LOCKSTEP_SUPPORT <= 2 * p <= 2 * n
        and 8 * p * (n + 4 * p) < budget // 2
    )


class Lockstep:
    """Works on unit columns, and a last one for the intercept."""

    @np.errstate(all="ignore")
    def __init__(self, X: Matrix, shares: Array, options: Options) -> None:
        n, p = X.shape
        self.shares, self.options = shares, options
        Z = self.Z = np.empty((n, p + 1))
        Z[:, :p], Z[:, p] = X.data, options.fit_intercept
        means = shares @ Z[:, :p]
        Z[:, :p] -= means
        deviations = np.sqrt(np.einsum("i,ij,ij->j", shares, Z[:, :p], Z[:, :p]))
        norms, self.centres = deviations, means * options.fit_intercept
        if not options.fit_intercept:
            Z[:, :p], norms = X.data, np.hypot(deviations, means)
        factor = options.factors(p)
        used = (norms > 1e-10 * np.abs(means)) & np.isfinite(factor)
        self.scales = np.where(used, 1 / norms, 0)
        Z[:, :p] *= self.scales
        penalised = self.scales * (deviations if options.standardize else 1)
        l1 = np.where(used, factor * penalised, 0)
        self.l1 = np.append(options.l1_ratio * l1, 0)
        self.l2 = np.append((1 - options.l1_ratio) * l1 * penalised, 0)
        self.bounds = [
            np.append(np.where(used, (end if b is None else b) * norms, 0), end)
            for b, end in zip(options.bounds, (-np.inf, np.inf), strict=True)
        ]
        is_smooth = options.l1_ratio == 0 and options.bounds[0] is None
        self.rho = 1e-6 if is_smooth else RHO
        self.gram = weighted_gram(Z, shares, SLAB)
        self.inverses: dict[float, Array] = {}

    def _inverse(self, ridge: float) -> Array:
        """Return the step's matrix, for a multiple of `l2` within a factor of two."""
        level = 4 ** np.round(np.log2(ridge) / 2) if self.l2.any() else 0
        if (inverse := self.inverses.get(level)) is None:
            inverse = np.linalg.inv(self.gram + np.diag(level * self.l2 + self.rho))
            self.inverses = {level: inverse}
        return inverse

    @np.errstate(all="ignore")
    def starts(self, responses: Array, alphas: Array, team: Team) -> Array:
        """Return coefficients and an intercept for each response, or zeros."""
        (family, outputs), Z, alphas = self.options.target, self.Z, alphas[:, None]
        assert isinstance(family, RowLikelihood)
        y, offsets = np.split(responses, 2, axis=1)
        loss, p = family.loss(outputs), Z.shape[1]
        state = np.zeros((len(y), 2 * p))
        x, v = state[:, :p], state[:, p:]
        x[:, -1] = v[:, -1] = Z[0, -1] * loss.hold(y, self.shares, offsets)
        history = _Anderson(state.shape)
        for step in range(_tuning.LOCKSTEP_STEPS):
            team.check()
            residuals, curvatures = loss.derivatives(x @ Z.T + offsets)
            if step < WARM_UP:
                units = (curvatures @ self.shares)[:, None]
                inverse = self._inverse(float(np.nanmedian(alphas / units)))
                limits = alphas * self.l1 / (self.rho * units)
            residuals *= self.shares
            z = np.clip(v - np.clip(v, -limits, limits), *self.bounds)
            slope = (residuals @ Z - alphas * self.l2 * x) / units
            move = (self.rho * (2 * z - v - x) + slope) @ inverse
            # A long step could overshoot, where the curvature is far from its mean.
            move /= np.maximum(np.abs(move).max(axis=1, keepdims=True), 1)
            change = np.hstack([move, x + move - z])
            state += change
            if not (np.abs(change) > _tuning.LOCKSTEP_TOL * self.options.tol).any():
                break
            if step >= WARM_UP - 1:
                history.extrapolate(state, change)
        coef = z[:, :-1] * self.scales
        starts = np.column_stack([coef, z[:, -1] - coef @ self.centres])
        starts[~np.isfinite(starts).all(axis=1)] = 0
        return starts


class _Anderson:
    """For each row, the mix of recent states whose changes cancel best."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.states, self.changes = np.empty((2, shape[0], MEMORY, shape[1]))
        self.count = 0

    def extrapolate(self, state: Array, change: Array) -> None:
        newest, self.count = self.count % MEMORY, self.count + 1
        self.states[:, newest], self.changes[:, newest] = state, change
        size = min(self.count, MEMORY)
        changes = self.changes[:, :size]
        products = np.nan_to_num(changes @ changes.swapaxes(1, 2), posinf=0, neginf=0)
        products += np.eye(size) * (1e-10 * products + 1e-100)
        mix = np.linalg.solve(products, np.ones((len(state), size, 1))).swapaxes(1, 2)
        state[:] = (mix @ self.states[:, :size])[:, 0] / mix.sum(axis=2)

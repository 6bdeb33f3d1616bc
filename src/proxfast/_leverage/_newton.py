"""Approximate leave-one-out: one Newton step from each solution, on its support.

The step is Rad and Maleki's (2020), with a term for the weight that leaves with the
row, which strengthens the loss against the penalty. For a least-squares lasso it is
exact unless the support changes.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from proxfast._inputs import _arrays, _limits
from proxfast._inputs._arrays import Array, slices
from proxfast._leverage import _rows
from proxfast._leverage._algebra import (
    blocks,
    scaled,
    triangle,
    trimmed_product,
    used_length,
)
from proxfast._leverage._fitted import Fitted
from proxfast._leverage._inverse import Inverse
from proxfast._runtime._team import Team

# One Hessian serves while no row's curvature has changed by more than this, in log, or
# by more than the second over the mean leverage. Its trace is then put right.
STALE_CURVATURE, STALE_LEVERAGE = 0.5, 0.03
# And while that, and the change in the ridge, cost at most so many degrees of freedom,
# or this share of them.
STALE_FREEDOM, STALE_SHARE = 0.25, 0.01
# The noise that kinks may put in the curve, in its standard errors.
KINK_NOISE = 0.5
# That is estimated for squared errors. Other deviances may vary less, and so have a
# smaller standard error. These bound the factor that allows for it.
LEAST_MARGIN, LARGEST_MARGIN = 1.5, 4
# A model without even an intercept has nothing to step on. With fewer rows than this,
# the features that enter without one of them can matter.
FEW_ROWS = 200
# Entries of a block of rows that stays in the cache.
TILE = 1 << 16


class Estimate(NamedTuple):
    """Each row's η when left out, and where not to trust it, as alphas × rows."""

    eta: Array
    doubtful: Array
    degrees_of_freedom: Array


class _Stretch(NamedTuple):
    """Consecutive alphas on one Z, of features × rows. Others have a row per alpha."""

    first: int
    Z: Any
    supports: Array
    ridges: Array
    gradients: Array


@np.errstate(all="ignore")  # Whatever is not finite is doubtful.
def by_newton(fitted: Fitted, team: Team) -> Estimate:
    """Return the approximation at every alpha."""
    steps = _Steps(fitted, team)
    for stretch in steps.stretches():
        steps.take(stretch)
    return steps.estimate


class _Steps:
    def __init__(self, fitted: Fitted, team: Team) -> None:
        self.fitted, self.team = fitted, team
        # In order of entry, the features of early supports come first.
        used = np.flatnonzero(fitted.solved.uses(fitted.X.shape[1]))
        coef = fitted.coef(used)
        order = (coef != 0).argmax(axis=0).argsort(kind="stable")
        self.features = features = used[order]
        coef = coef[:, order]
        Z, means = fitted.lines(features)
        self.on_lines = fitted.on_lines(coef, means)
        self.residuals = self.curvatures = None
        if fitted.options.target.is_quadratic:  # Its Hessians do not wait for η.
            eta = np.empty((len(coef), Z.shape[1]))
        else:
            eta = fitted.predictors(self.on_lines, Z)
            self.residuals, self.curvatures = fitted.derivatives(eta)
        self.estimate = Estimate(eta, np.empty(eta.shape, bool), np.empty(len(eta)))
        moves = (coef != 0) & (fitted.lower[features] < coef)
        moves &= (coef < fitted.upper[features]) & fitted.is_usable[features]
        has_kink = (fitted.l1[features] > 0) & (fitted.alphas[:, None] > 0)
        self.kinks = np.count_nonzero(moves & (has_kink | fitted.is_bounded), axis=1)
        self.coef, self.lead = coef, int(fitted.options.fit_intercept)
        pad = (0, 0), (self.lead, 0)
        self.whole = _Stretch(
            0,
            Z,
            np.pad(moves, pad, constant_values=True),
            np.pad(np.outer(fitted.alphas, fitted.l2[features]), pad),
            np.pad(fitted.penalty_gradients(features, coef), pad),
        )

    def stretches(self) -> Iterator[_Stretch]:
        """Yield the path in parts. Supports that outnumber the rows are compressed."""
        _, Z, supports, ridges, gradients = self.whole
        is_wide = np.count_nonzero(supports & (ridges > 0), axis=1) > Z.shape[1]
        is_wide &= self.fitted.groups is None
        for key, group in groupby(
            range(len(supports)), lambda a: is_wide[a] and supports[a].tobytes()
        ):
            own = list(group)
            if key:
                yield self._compressed(own)
            else:
                yield _Stretch(own[0], Z, supports[own], ridges[own], gradients[own])

    def _compressed(self, own: list[int]) -> _Stretch:
        """Replace the features under a ridge by n that it cannot tell from them."""
        _, Z, supports, ridges, _ = self.whole
        n, alphas = Z.shape[1], self.fitted.alphas[own]
        _require_room(n)
        support, ridge = supports[own[0]], ridges[own[0]] / alphas[0]
        held = np.flatnonzero(support & (ridge > 0))
        parts = (
            _arrays.dense(scaled(Z[held[some]], ridge[held[some]] ** -0.5))
            for some in blocks(len(held), n)
        )
        free = _arrays.dense(Z[np.flatnonzero(support & (ridge == 0))])
        Z = np.ascontiguousarray(np.vstack([free, triangle(parts, n)]))
        ridges = np.outer(alphas, np.arange(len(Z)) >= len(free))
        # At a solution, the penalty's gradient balances the loss's.
        eta = self.fitted.predictors(self.on_lines[own], self.whole.Z)
        gradients = self.fitted.derivatives(eta)[0] * self.fitted.shares @ Z.T
        return _Stretch(own[0], Z, np.ones(ridges.shape, bool), ridges, gradients)

    def take(self, stretch: _Stretch) -> None:
        """Step at each alpha of a stretch, with as few Hessians as will do."""
        first, Z, supports, ridges, gradients = stretch
        start, G = 0, self._known_gram() if Z is self.whole.Z else None
        while start < len(supports):
            self.team.check()
            changes = self._changes(first + start, supports[start:])
            stop = start + len(changes)
            length = used_length(supports[start:stop])
            if G is None or self.curvatures is not None:
                G = self._gram(Z[:length], first + start)
            if self.fitted.groups is not None:
                stop, length = start + 1, used_length(supports[start : start + 1])
            own = slice(start, stop), slice(length)
            H = G[:length, :length] + np.diag(ridges[start, :length])
            if self.fitted.groups is not None:
                self._add_groups(H, first + start, supports[start, :length])
            inverse = Inverse(H, supports[own])
            traces = _follow(inverse, supports[own], ridges[own], changes)
            drifts = inverse.solve(gradients[own][: len(traces)])
            self._step(first + start, Z, inverse, drifts, traces)
            start += len(traces)

    def _changes(self, first: int, supports: Array) -> list[float]:
        """Return the curvatures' mean change, for as long as the first ones serve."""
        if self.curvatures is None:
            return [0.0] * len(supports)
        changes, n = [0.0], self.curvatures.shape[1]
        floor = 1e-9 * self.curvatures[first].max()
        base = self.curvatures[first] + floor
        weights = base * self.fitted.shares / (base @ self.fitted.shares)
        for a, support in enumerate(supports[1:], first + 1):
            ratios = (self.curvatures[a] + floor) / base
            change = np.log(max(ratios.max(), 1 / ratios.min()))
            if not change <= min(STALE_CURVATURE, STALE_LEVERAGE * n / support.sum()):
                break
            changes.append(np.abs(ratios - 1) @ weights)
        return changes

    def _known_gram(self) -> Array | None:
        if (covariances := self.fitted.covariances(self.features)) is None:
            return None
        G = np.pad(covariances, (1, 0))
        G[0, 0] = 1  # of the intercept
        return G

    def _gram(self, Z: Any, a: int) -> Array:
        _require_room(Z.shape[0])
        weights = self.fitted.shares
        if self.curvatures is not None:
            weights = weights * self.curvatures[a]
        if _arrays.is_sparse(Z):
            return _arrays.dense(Z @ scaled(Z.T, weights))
        return _rows.gram(Z, weights)

    def _add_groups(self, H: Array, a: int, support: Array) -> None:
        own = np.flatnonzero(support[self.lead :])
        # A member on a bound does not move, but it counts in its group's norm.
        used = np.flatnonzero(self.coef[a])
        hessian = self.fitted.group_hessian(a, self.features[used], self.coef[a, used])
        hessian = hessian[np.ix_(*[used.searchsorted(own)] * 2)]
        H[np.ix_(own + self.lead, own + self.lead)] += hessian

    def _step(
        self, first: int, Z: Any, inverse: Inverse, drifts: Array, traces: Array
    ) -> None:
        own, size, n = slice(first, first + len(traces)), drifts.shape[1], Z.shape[1]
        row_drifts, Z = self._on_rows(own, drifts, Z), Z[:size]
        variances, shares = np.empty((len(traces), n)), self.fitted.shares
        parts = slices(n, _height(size))

        @np.errstate(all="ignore")
        def fill(index: int, worker: int) -> None:
            self.team.check()
            inverse.write_variances(Z, parts[index], variances)

        self.team.map(fill, len(parts))
        curvatures = None if self.curvatures is None else self.curvatures[own]
        freedom = (variances if curvatures is None else variances * curvatures) @ shares
        if curvatures is not None or self.fitted.options.l1_ratio < 1:
            # All but the first alpha have a stale Hessian.
            gains = np.where(freedom > 0, traces / freedom, 1)[1:]
            variances[1:] *= gains[:, None]
            freedom[1:] *= gains
        eta, doubtful, degrees_of_freedom = self.estimate
        typical = _rows.step(
            eta[own],
            variances,
            row_drifts,
            self.fitted.y,
            None if self.residuals is None else self.residuals[own],
            curvatures,
            shares,
            self.fitted.loss(),
            doubtful[own].view(np.uint8),
        )
        noise = _kink_noise(self.kinks[own], freedom, typical)
        for a in np.flatnonzero(noise * LARGEST_MARGIN > KINK_NOISE).tolist():
            noise[a] *= self._margin(first + a)
        doubtful[own][noise > KINK_NOISE] = True
        if n < FEW_ROWS and self.fitted.options.l1_ratio > 0:
            doubtful[own][freedom == 0] = True
        degrees_of_freedom[own] = freedom

    def _on_rows(self, own: slice, drifts: Array, Z: Any) -> Array | None:
        """Return the rows' drifts, unless η takes them in. Write least squares' η."""
        size, shares = drifts.shape[1], self.fitted.shares
        if self.residuals is not None:
            return trimmed_product(drifts, Z[:size])
        # With equal weights, one product gives η + share·drift, which is all it needs.
        is_joint = Z is self.whole.Z and not np.ptp(shares)
        coef = self.on_lines[own].copy()
        if is_joint:
            coef[:, :size] += shares[0] * drifts
        trimmed_product(coef, self.whole.Z, self.estimate.eta[own])
        return None if is_joint else trimmed_product(drifts, Z[:size])

    def _margin(self, a: int) -> float:
        """Return how many times less the rows' deviances vary than squares would."""
        if (loss := self.fitted.loss()) is None:
            return 1.0
        (errors,) = _rows.deviances(loss, self.fitted.y, self.estimate.eta[a : a + 1])
        ratio = np.sqrt(2) * errors.mean() / errors.std()
        return float(np.fmin(np.fmax(ratio, LEAST_MARGIN), LARGEST_MARGIN))


def _follow(
    inverse: Inverse, supports: Array, ridges: Array, changes: list[float]
) -> Array:
    """Take the inverse as far as it serves, and return the hat matrices' traces."""
    traces: list[float] = []
    has_ridge = ridges.any()
    for support, ridge, change in zip(supports, ridges, changes, strict=False):
        if not inverse.move_to(support):
            break
        damped = 0.0
        if has_ridge:
            damped = inverse.diagonal @ ridge
            error = inverse.diagonal @ (ridges[0] - ridge) + change * damped
            if traces and not error <= max(STALE_FREEDOM, STALE_SHARE * traces[-1]):
                inverse.ends.pop()
                break
        traces.append(np.count_nonzero(support) - damped)
    return np.array(traces)


def _kink_noise(kinks: Array, freedom: Array, leverage: Array) -> Array:
    """Estimate the error that the steps leave in the curve, in its standard errors.

    Of k features with a kink, leaving out one of n rows takes about 2k/√n across it, so
    the support is off its average over the refits by the root of that. Each feature
    moves the curve by 2/(n − df) of itself, times df/k. The standard error is √(2/n).
    With uneven leverages, n is df over their typical value.
    """
    n = freedom / leverage
    noise = 2 * n**0.25 * leverage / (1 - leverage) / np.sqrt(kinks)
    return np.where((kinks > 0) & (leverage > 0), noise, 0)


def _height(features: int) -> int:
    """Return how many rows to take at once."""
    return (
        max(TILE // max(features, 64), 480) // _rows.ROWS_AT_ONCE * _rows.ROWS_AT_ONCE
    )


def _require_room(side: int) -> None:
    _limits.require_memory(48 * side**2, 'cv="loo" with a Hessian of side {}', side)

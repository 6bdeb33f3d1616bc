"""The left-out predictors of a fitted path, by the method that suits it."""

import numpy as np

from proxfast._leverage._algebra import scaled
from proxfast._leverage._dominance import dominated
from proxfast._leverage._fitted import Fitted
from proxfast._leverage._newton import Estimate, by_newton
from proxfast._leverage._ridge import smoother_of
from proxfast._runtime._team import Team

# A ridge this far below a column's variance stands for none.
FAINT = 1e-11
# A row with this share of the weight moves every deviation and correlation, and so can
# bring features in, even where the support is empty.
HEAVY_SHARE = 0.05


def estimate(fitted: Fitted, team: Team) -> Estimate:
    """Return each row's η when left out, and where only a refit will tell."""
    options, alphas, solved = fitted.options, fitted.alphas, fitted.solved
    is_smooth = options.l1_ratio == 0 and not fitted.is_bounded
    positive = int(np.count_nonzero(alphas))
    if not (is_smooth and options.target.is_quadratic and positive and fitted.l2.any()):
        found = by_newton(fitted, team)
    elif positive == len(alphas):
        found = _by_smoother(fitted)
    else:
        ends = (0, positive), (positive, len(alphas))
        parts = [estimate(fitted.part(*each), team) for each in ends]
        return Estimate(*map(np.concatenate, zip(*parts, strict=True)))
    may_jump = options.standardize or not is_smooth
    if may_jump and (marks := dominated(fitted, found)) is not None:
        found.doubtful[marks] = True
    if may_jump:
        found.doubtful[:, fitted.shares > HEAVY_SHARE] = True
    # A step from a point that is no solution says nothing.
    found.doubtful[~(solved.gaps <= options.tol)] = True
    return found


def _by_smoother(fitted: Fitted) -> Estimate:
    """Return the exact answer for a least-squares ridge."""
    features, shares = np.flatnonzero(fitted.is_usable), fitted.shares
    X, ridges = fitted.columns(features), fitted.l2[features]
    if not ridges.all():
        sizes = fitted.deviations[features] ** 2
        sizes = np.where(sizes > 0, sizes, shares @ X**2)
        faint = FAINT * np.where(sizes > 0, sizes, 1) / fitted.alphas[0]
        ridges = np.where(ridges > 0, ridges, faint)
    if (ridges != 1).any():
        X = scaled(X.T, ridges**-0.5).T
    if (G := fitted.covariances(features)) is not None:
        G = scaled(scaled(G, ridges**-0.5).T, ridges**-0.5)
    smoother = smoother_of(X, shares, fitted.alphas, fitted.options.fit_intercept, G)
    # The loss is a mean, so without a row's share alpha weighs that much less.
    shrinks = (1 - shares).clip(1e-16)
    errors = [part[..., 0].T for part in smoother.residuals(fitted.y[:, None], shrinks)]
    eta = np.ascontiguousarray(fitted.y - np.vstack(errors))
    return Estimate(eta, ~np.isfinite(eta), smoother.degrees_of_freedom())

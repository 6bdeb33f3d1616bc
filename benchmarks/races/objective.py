"""The models' objectives, in NumPy: half the mean deviance, and the penalty.

A linear predictor `eta` has the shape of y, but is n × classes for the multinomial
family, whose y holds labels from 0 up, and has length n for Cox's.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy


def gaussian(y, eta):
    return ((y - eta) ** 2).sum() / 2


def logistic(y, eta):
    return (np.logaddexp(0, eta) - y * eta).sum()


def poisson(y, eta):
    return (np.exp(eta) - y * eta + xlogy(y, y) - y).sum()


def multinomial(y, eta):
    return (logsumexp(eta, axis=1) - eta[np.arange(len(y)), y.astype(int)]).sum()


def efron(y, risk):
    """Return the rows' ranks in time, and each event's rank, share and risk sum."""
    rank, event = np.unique(y[:, 0], return_inverse=True)[1], y[:, 1]
    at_risk = np.bincount(rank, risk)[::-1].cumsum()[::-1]
    tied = np.sort(rank[event > 0])
    share = (np.arange(len(tied)) - np.searchsorted(tied, tied)) / np.bincount(tied)[
        tied
    ]
    return (
        rank,
        tied,
        share,
        at_risk[tied] - share * np.bincount(rank, risk * event)[tied],
    )


def cox(y, eta):
    eta = eta - eta.max()
    _, tied, _, denominators = efron(y, np.exp(eta))
    saturated = gammaln(np.bincount(tied) + 1).sum()
    return np.log(denominators).sum() - y[:, 1] @ eta - saturated


LOSSES = {
    loss.__name__: loss for loss in (gaussian, logistic, poisson, multinomial, cox)
}


def null_residual(y, family):
    """Return minus the loss's gradient in eta, at the best constant."""
    if family == "cox":
        rank, tied, share, denominators = efron(y, np.ones(len(y)))
        hazard = np.bincount(tied, 1 / denominators, len(y)).cumsum()
        spared = np.bincount(tied, share / denominators, len(y))
        return y[:, 1] * (1 + spared[rank]) - hazard[rank]
    if family == "multinomial":
        y = y[:, None] == np.unique(y)
    return y - y.mean(axis=0)


def blocks(coef, options):
    """Return the norms and the weights of the penalty's terms; coef is p or p × k."""
    if options.get("multitask"):
        return np.linalg.norm(coef, axis=1), 1
    if (groups := options.get("feature_groups")) is not None:
        return np.sqrt(np.bincount(groups, coef**2)), np.sqrt(np.bincount(groups))
    return np.abs(coef), 1


def largest_alpha(X, y, options):
    gradient = X.T @ null_residual(y, options["family"]) / len(y)
    norms, weights = blocks(gradient, options)
    return (norms / weights).max()


def objective(X, y, alpha, coef, intercept, options):
    used = coef.reshape(len(coef), -1).any(axis=1)
    loss = LOSSES[options["family"]](y, X[:, used] @ coef[used] + intercept)
    norms, weights = blocks(coef, options)
    return loss / len(y) + alpha * (weights * norms).sum()

"""The models' objectives, in NumPy: half the mean deviance, and the penalty.

A linear predictor `eta` has the shape of y, but is n × classes for the multinomial
family, whose y holds labels from 0 up, and has length n for Cox's.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy


def gaussian(y, eta, w=1):
    return (w * (y - eta).T ** 2).sum() / 2


def logistic(y, eta, w=1):
    return (w * (np.logaddexp(0, eta) - y * eta)).sum()


def poisson(y, eta, w=1):
    return (w * (np.exp(eta) - y * eta + xlogy(y, y) - y)).sum()


def gamma(y, eta, w=1):
    return (w * (y * np.exp(-eta) + eta - np.log(y) - 1)).sum()


def tweedie(y, eta, w=1):
    """With the power 1.5."""
    return 2 * (w * (y * np.exp(-eta / 2) + np.exp(eta / 2) - 2 * np.sqrt(y))).sum()


def multinomial(y, eta, w=1):
    return (w * (logsumexp(eta, axis=1) - eta[np.arange(len(y)), y.astype(int)])).sum()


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
    loss.__name__: loss
    for loss in (gaussian, logistic, poisson, gamma, tweedie, multinomial, cox)
}


def null_residual(y, family):
    """Return minus the loss's gradient in eta, at the best constant."""
    if family == "cox":
        rank, tied, share, denominators = efron(y, np.ones(len(y)))
        hazard = np.bincount(tied, 1 / denominators, len(y)).cumsum()
        spared = np.bincount(tied, share / denominators, len(y))
        return y[:, 1] * (1 + spared[rank]) - hazard[rank]
    if family == "gamma":
        return y / y.mean() - 1
    if family == "tweedie":
        return (y - y.mean()) / np.sqrt(y.mean())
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


def mean_losses(X, responses, coef, intercept, family, weights=None):
    """Return each model's loss on its response; a row of coef is a flat p × k."""
    (n, p), m = X.shape, len(coef)
    coef = coef.reshape(m, p, -1).transpose(0, 2, 1)
    eta = (coef.reshape(-1, p) @ X.T).reshape(m, -1, n)
    if np.size(intercept):
        eta += np.reshape(intercept, (m, -1, 1))
    eta = eta[:, 0] if eta.shape[1] == 1 else eta.transpose(0, 2, 1)
    w = () if weights is None else (weights / weights.mean(),)
    pairs = zip(responses, eta, strict=False)
    return np.array([LOSSES[family](*pair, *w) for pair in pairs]) / n


def penalty(coef, options):
    norms, weights = blocks(coef, options)
    share = options.get("l1_ratio", 1)
    return (share * weights * norms + (1 - share) * norms**2 / 2).sum()

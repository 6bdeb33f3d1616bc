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
    """Return each row's stretch of times, and each event's time, share and risk sum.

    y is the stop times and the events, and may go on with start times and strata.
    """
    stop, event, *more = y.T
    start, strata = more or (stop.min() - 1, 0)
    span = strata * 2 * (np.ptp(stop) + np.abs(stop).max() + 1)
    ranks = np.unique([start + span + 0 * stop, stop + span], return_inverse=True)[1]
    low, high = ranks.reshape(2, -1)
    at_risk = np.bincount(high, risk) - np.bincount(low, risk, high.max() + 1)
    at_risk, tied = at_risk[::-1].cumsum()[::-1], np.sort(high[event > 0])
    share = (np.arange(len(tied)) - tied.searchsorted(tied)) / np.bincount(tied)[tied]
    sums = at_risk[tied] - share * np.bincount(high, risk * event)[tied]
    return (low, high), tied, share, sums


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
        (low, high), tied, share, denominators = efron(y, np.ones(len(y)))
        hazard = np.bincount(tied, 1 / denominators, high.max() + 1).cumsum()
        spared = np.bincount(tied, share / denominators, high.max() + 1)
        return y[:, 1] * (1 + spared[high]) - (hazard[high] - hazard[low])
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

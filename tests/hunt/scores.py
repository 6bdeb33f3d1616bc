"""A fold's error under each scoring, by the definitions in the manual."""

import numpy as np

from hunt.losses import loss_on

# How far apart two predictors must be for their order to be beyond doubt.
MARGIN = 1e-3


@np.errstate(all="ignore")
def fold_error(problem, scoring, train, test, eta):
    """Return the least and the most that the error can be, given η on every row."""
    w = problem.weights[test]
    if scoring in ("auc", "concordance"):
        pairs = comparable(problem, test)
        lead = eta[test] - eta[test].T
        return [(pairs * (lead < m)).sum() / pairs.sum() for m in (-MARGIN, MARGIN)]
    if scoring == "error_rate":
        table = np.c_[0 * eta, eta] if problem.family == "logistic" else eta
        own = np.eye(table.shape[1], dtype=bool)[problem.y[test]]
        lead = table[test][own] - np.where(own, -np.inf, table[test]).max(axis=1)
        return [w @ (lead < m) / w.sum() for m in (-MARGIN, MARGIN)]

    def deviance(rows):
        return 2 * problem.weights[rows].sum() * loss_on(problem, rows).value(eta[rows])

    if problem.family == "cox":
        total = deviance(np.r_[train, test]) - deviance(train)
    elif scoring == "deviance":
        total = deviance(test)
    else:
        loss = loss_on(problem, test)
        misses = abs(loss.y - loss.mean(eta[test]))
        total = w @ (misses ** {"mae": 1, "mse": 2}[scoring]).sum(axis=1)
    return [total / w.sum()] * 2


def comparable(problem, rows):
    """Return the weight of each pair whose first row should have the higher risk."""
    y, w = problem.y[rows], problem.weights[rows]
    if problem.family == "logistic":
        return np.outer(w * y, w * (1 - y))
    (*start, time, event), strata = y.T, problem.strata[rows]
    outlived = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    outlived &= (strata[:, None] == strata) & (
        start[0] < time[:, None] if start else True
    )
    return np.outer(w * event, w) * outlived

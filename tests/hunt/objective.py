"""The documented objective in long double, written without the engine.

A point is a (p + 1) × k table: the coefficients, then a row of intercepts. Those are
the intercepts of the centred columns, which keeps large means out of the sums.
"""

import numpy as np
from family_reference import cox_terms

LONG = np.longdouble
EPS = np.finfo(float).eps


def log_sum_exp(table):
    top = table.max(axis=1, keepdims=True)
    return top + np.log(np.exp(table - top).sum(axis=1, keepdims=True))


def weighted_mean(table, w):
    """Return the means of the columns, exactly for those that are constant."""
    return table[0] + w @ (table - table[0])


class RowLoss:
    """A loss that is a weighted sum over rows, of an η of shape n × k."""

    def __init__(self, y, w):
        self.y, self.w = y.reshape(len(y), -1).astype(LONG), w

    def value(self, eta):
        return self.w @ self.rows(eta).sum(axis=1)

    def gradient(self, eta):
        return self.w[:, None] * (self.mean(eta) - self.y)

    def hessian(self, eta, columns, outputs):
        """Return the Hessian in the coefficients that join columns to outputs."""
        curvature = (self.w[:, None] * self.variance(eta)).astype(float)
        same = outputs[:, None] == outputs
        return (curvature[:, outputs] * columns).T @ columns * same

    def null_intercept(self, offset):
        """Return an intercept that is near enough the best to scale the floor."""
        return 0


class Gaussian(RowLoss):
    def rows(self, eta):
        return (self.y - eta) ** 2 / 2

    def mean(self, eta):
        return eta

    def variance(self, eta):
        return np.ones_like(eta)

    def null_intercept(self, offset):
        return weighted_mean(self.y - offset, self.w)


class Logistic(RowLoss):
    def rows(self, eta):
        return np.logaddexp(0, (1 - 2 * self.y) * eta)

    def mean(self, eta):
        return 1 / (1 + np.exp(-eta))

    def variance(self, eta):
        return self.mean(eta) * self.mean(-eta)


class Poisson(RowLoss):
    def rows(self, eta):
        excess = eta - np.log(np.where(self.y > 0, self.y, 1))
        return np.where(self.y > 0, self.y * (np.expm1(excess) - excess), np.exp(eta))

    def mean(self, eta):
        return np.exp(eta)

    variance = mean

    def null_intercept(self, offset):
        return np.log(self.w @ self.y / (self.w @ np.exp(offset)))


class Multinomial(RowLoss):
    def __init__(self, y, w):
        super().__init__(np.eye(y.max() + 1)[y], w)

    def rows(self, eta):
        return self.y * (log_sum_exp(eta) - eta)

    def mean(self, eta):
        return np.exp(eta - log_sum_exp(eta))

    variance = mean

    def hessian(self, eta, columns, outputs):
        root = (np.sqrt(self.w)[:, None] * self.mean(eta)).astype(float)
        pulled = root[:, outputs] * columns
        return super().hessian(eta, columns, outputs) - pulled.T @ pulled


class Cox:
    def __init__(self, y, w, ties):
        self.counts, self.risk_sets, self.infimum = cox_terms(y, w, ties)
        self.events = w * y[:, 1]
        self.log_sets = np.log(self.risk_sets.astype(float))

    def value(self, eta):
        eta = eta[:, 0] - eta.max()
        logs = np.log(self.risk_sets @ np.exp(eta))
        if logs.min() < -600:
            logs = log_sum_exp(np.log(self.risk_sets) + eta)[:, 0]
        return self.counts @ logs - self.events @ eta - self.infimum

    def shares(self, eta):
        table = self.log_sets + eta.T.astype(float)
        return self.counts.astype(float), np.exp(table - log_sum_exp(table))

    def gradient(self, eta):
        counts, shares = self.shares(eta)
        return (counts @ shares - self.events)[:, None]

    def hessian(self, eta, columns, outputs):
        counts, shares = self.shares(eta)
        means = shares @ columns
        return (columns.T * (counts @ shares)) @ columns - (means.T * counts) @ means

    def null_intercept(self, offset):
        return 0


LOSSES = {
    "gaussian": Gaussian,
    "logistic": Logistic,
    "poisson": Poisson,
    "multinomial": Multinomial,
}


class Objective:
    """The objective of a problem, at any alpha."""

    def __init__(self, problem):
        X, y, options = problem.X, problem.y, problem.options
        n, p = X.shape
        w = np.asarray(options.get("sample_weight", np.ones(n)), LONG)
        kept = w > 0
        X, y, self.w = X[kept].astype(LONG), y[kept], w[kept] / w.sum()
        family = options.get("family", "gaussian")
        if family == "cox":
            self.loss, k = Cox(y, self.w, options.get("ties", "efron")), 1
        else:
            self.loss = LOSSES[family](y, self.w)
            k = self.loss.y.shape[1]
        self.offset = options.get("offset", np.zeros(n)).reshape(n, -1)[kept]
        self.has_intercept = options.get("fit_intercept", True) and family != "cox"
        mean = weighted_mean(X, self.w)
        self.centre = mean * (self.has_intercept or family == "cox")
        self.Z = np.c_[X - self.centre, np.ones(len(X))]
        self.scale = np.ones((p + 1, 1), LONG)
        if options.get("standardize"):
            self.scale[:p, 0] = np.sqrt(self.w @ (X - mean) ** 2)

        # Each entry of a point lies in one block, which has a norm and two weights.
        labels = options.get("feature_groups", np.arange(p))
        groups = np.unique(labels, return_inverse=True)[1]
        groups = np.r_[groups, groups.max() + 1]
        factor = np.r_[options.get("penalty_factor", np.ones(groups[-1])), 0]
        excluded = np.isinf(factor)[groups]
        excluded[-1] = not self.has_intercept
        factor[np.isinf(factor)] = 0
        own = np.arange(k) * (not options.get("multitask"))
        self.block = k * groups[:, None] + own
        sizes, l1_ratio = np.bincount(groups), options.get("l1_ratio", 1)
        self.lasso = np.repeat(factor * l1_ratio * np.sqrt(sizes), k)
        self.ridge = np.repeat(factor * (1 - l1_ratio), k)

        self.lower, self.upper = np.full((2, p + 1, k), [[[-np.inf]], [[np.inf]]])
        if "bounds" in options:
            self.lower[:p].T[:], self.upper[:p].T[:] = options["bounds"]
        self.lower[excluded] = self.upper[excluded] = 0

    def point(self, model):
        coef = np.atleast_2d(model.coef).T.astype(LONG)
        shift = self.has_intercept * self.centre @ coef
        return np.vstack([coef, model.intercept + shift])

    def clip(self, point):
        return np.clip(point, self.lower, self.upper)

    def eta(self, point):
        used = point.any(axis=1)
        return self.Z[:, used] @ point[used] + self.offset

    def block_sums(self, table):
        sums = np.zeros(len(self.lasso), LONG)
        np.add.at(sums, self.block, table)
        return sums

    def value(self, point, alpha):
        squares = self.block_sums((self.scale * point) ** 2)
        penalty = self.lasso @ np.sqrt(squares) + self.ridge @ squares / 2
        return self.loss.value(self.eta(point)) + alpha * penalty

    def floor(self):
        """Return the least denominator of a gap."""
        point = np.zeros(self.block.shape, LONG)
        for coef in (0, self.clip(point)[:-1]):
            point[:-1], point[-1] = coef, 0
            point[-1] = self.has_intercept * self.loss.null_intercept(self.eta(point))
            if (null := self.value(point, 0)) > 0:
                return 1e6 * EPS * null
        return 0

    def rounding(self, point):
        """Return what it may cost to round an optimal point to float64."""
        sizes = (abs(self.Z) + np.r_[abs(self.centre), 0]) @ abs(point)
        error = 2 * EPS * (sizes + abs(self.offset))
        if isinstance(self.loss, Cox):
            return (self.w @ error**2).sum()
        return (self.w @ (self.loss.variance(self.eta(point)) * error**2)).sum()

"""The families' losses in long double, written without the engine.

A new family needs a class here, and its y in `problems.response`.
"""

import numpy as np
from family_reference import cox_terms

LONG = np.longdouble


def log_sum_exp(table):
    top = table.max(axis=1, keepdims=True)
    return top + np.log(np.exp(table - top).sum(axis=1, keepdims=True))


def weighted_mean(table, w):
    """Return the means of the columns, exactly for those that are constant."""
    return table[0] + w @ (table - table[0])


class RowLoss:
    """A loss that is a weighted sum over rows, of an η of shape n × k."""

    scorings = ("deviance", "mse", "mae")
    can_separate = True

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
    can_separate = False

    def rows(self, eta):
        return (self.y - eta) ** 2 / 2

    def mean(self, eta):
        return eta

    def variance(self, eta):
        return np.ones_like(eta)

    def null_intercept(self, offset):
        return weighted_mean(self.y - offset, self.w)


class Huber(Gaussian):
    def __init__(self, y, w, delta=1):
        super().__init__(y, w)
        self.delta = LONG(delta)

    def rows(self, eta):
        size, delta = abs(self.y - eta), self.delta
        return np.where(size <= delta, size**2 / 2, delta * (size - delta / 2))

    def gradient(self, eta):
        return self.w[:, None] * np.clip(eta - self.y, -self.delta, self.delta)

    def variance(self, eta):
        """Outliers keep a little, so that the rivals' steps stay finite."""
        return np.where(abs(self.y - eta) <= self.delta, 1, LONG(1e-6))

    def null_intercept(self, offset):
        return np.median(self.y - offset)


class Logistic(RowLoss):
    scorings = (*RowLoss.scorings, "error_rate", "auc")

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


class Tweedie(Poisson):
    def __init__(self, y, w, power=1.5):
        super().__init__(y, w)
        self.a, self.b = LONG(power) - 1, 2 - LONG(power)

    def terms(self, eta):
        return self.y * np.exp(-self.a * eta * (self.y > 0)), np.exp(self.b * eta)

    def rows(self, eta):
        a, b, excess = self.a, self.b, eta - np.log(np.where(self.y > 0, self.y, 1))
        excess = excess * (self.y > 0)
        some = self.y**b * (np.expm1(-a * excess) / a + np.expm1(b * excess) / b)
        return np.where(self.y > 0, some, np.exp(b * eta) / b)

    def gradient(self, eta):
        u, v = self.terms(eta)
        return self.w[:, None] * (v - u)

    def variance(self, eta):
        u, v = self.terms(eta)
        return self.a * u + self.b * v


class NegativeBinomial(Poisson):
    def __init__(self, y, w, size=1):
        super().__init__(y, w)
        self.size = LONG(size)

    def rows(self, eta):
        # The terms vanish at a perfect fit, so that little cancels near one.
        y, k = self.y, self.size
        excess = (eta - np.log(np.where(y > 0, y, 1))) * np.where(y > k, -1, 1)
        less = np.minimum(y, k)
        some = (y + k) * np.log1p(less / (y + k) * np.expm1(excess)) - less * excess
        return np.where(y > 0, some, k * np.log1p(np.exp(eta) / k))

    def gradient(self, eta):
        mean = np.exp(eta)
        return self.w[:, None] * (mean - self.y) / (1 + mean / self.size)

    def variance(self, eta):
        mean = np.exp(eta)
        return mean * (1 + self.y / self.size) / (1 + mean / self.size) ** 2


class Gamma(RowLoss):
    can_separate = False

    def rows(self, eta):
        excess = np.log(self.y) - eta
        return np.expm1(excess) - excess

    def mean(self, eta):
        return np.exp(eta)

    def gradient(self, eta):
        return self.w[:, None] * (1 - self.variance(eta))

    def variance(self, eta):
        return self.y * np.exp(-eta)

    def null_intercept(self, offset):
        return np.log(self.w @ self.variance(offset))


class Multinomial(RowLoss):
    """Its y has an indicator for each class."""

    scorings = (*RowLoss.scorings, "error_rate")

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
    scorings = ("deviance", "concordance")
    can_separate = True

    def __init__(self, y, w, ties, strata=None):
        self.counts, self.risk_sets, self.infimum = cox_terms(y, w, ties, strata)
        self.events = w * y[:, -1]
        self.log_sets = np.log(self.risk_sets.astype(float))

    @np.errstate(divide="ignore")  # for risks that underflow, and rows not at risk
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
    "tweedie": Tweedie,
    "negative_binomial": NegativeBinomial,
    "gamma": Gamma,
    "huber": Huber,
    "multinomial": Multinomial,
    "cox": Cox,
}


def loss_on(problem, rows):
    """Return the mean loss over some rows, which must all have weight."""
    y, w = problem.y[rows], problem.weights[rows].astype(LONG)
    if problem.family == "cox":
        ties = problem.options.get("ties", "efron")
        return Cox(y, w / w.sum(), ties, problem.strata[rows])
    if problem.family == "multinomial":
        y = np.eye(problem.outputs)[y]
    parameters = getattr(problem.options.get("family"), "__dict__", {})
    return LOSSES[problem.family](y, w / w.sum(), **parameters)

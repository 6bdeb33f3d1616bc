"""Regression at the defaults, input checks included."""

import numpy as np

import proxfast as pf

from .problems import SHAPES, lasso


class Regression:
    params = (list(SHAPES), ["fit", "fit_path", "fit_cv", "fit_batch"])
    param_names = ("problem", "function")
    timeout = 300

    def setup(self, problem, function):
        X, y, lam = lasso(problem)
        n = len(y)
        if function == "fit_batch":
            y = y[:, None] + 0.1 * np.random.default_rng(1).standard_normal((n, 200))
        has_grid = function in ("fit_path", "fit_cv")
        self.arguments = (X, y) if has_grid else (X, y, lam / n)

    def time_defaults(self, problem, function):
        getattr(pf, function)(*self.arguments)

    def peakmem_defaults(self, problem, function):
        getattr(pf, function)(*self.arguments)


class LeaveOneOut:
    """The whole curve from one path, for a ridge and a lasso."""

    params = (["gaussian", "logistic"], [0, 1])
    param_names = ("family", "l1_ratio")

    def setup(self, family, l1_ratio):
        rng = np.random.default_rng(0)
        self.X = rng.standard_normal((5000, 200))
        y = self.X[:, :10].sum(axis=1) + 3 * rng.standard_normal(5000)
        self.y = y > 0 if family == "logistic" else y

    def time_curve(self, family, l1_ratio):
        pf.fit_cv(self.X, self.y, cv="loo", family=family, l1_ratio=l1_ratio)


class Survival:
    """A Cox path on intervals, in two strata or in thousands."""

    params = ([10_000, 100_000], [2, 2500])
    param_names = ("rows", "strata")

    def setup(self, rows, strata):
        rng = np.random.default_rng(0)
        self.X, start = rng.standard_normal((rows, 20)), rng.random(rows)
        stop = start + 0.01 + rng.exponential(np.exp(-self.X[:, 0]))
        self.y = np.c_[start, stop, rng.random(rows) < 0.7]
        self.strata = np.arange(rows) % strata

    def time_path(self, rows, strata):
        pf.fit_path(self.X, self.y, 20, family="cox", strata=self.strata)

    def peakmem_path(self, rows, strata):
        self.time_path(rows, strata)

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

"""Everyday fits whose solutions are dense, input checks included."""

import proxfast as pf

from .problems import SINGLE_FITS, ridge, single_fit


class Ridge:
    params = (["small", "tall", "wide"], ["fit", "fit_path", "fit_cv", "fit_batch"])
    param_names = ("problem", "function")

    def setup(self, problem, function):
        X, Y = ridge(problem, 200 if function == "fit_batch" else 1)
        y = Y if function == "fit_batch" else Y[:, 0]
        has_grid = function in ("fit_path", "fit_cv")
        self.arguments = (X, y) if has_grid else (X, y, 0.1)

    def time_ridge(self, problem, function):
        getattr(pf, function)(*self.arguments, l1_ratio=0)

    def peakmem_ridge(self, problem, function):
        self.time_ridge(problem, function)


class SingleFit:
    params = (list(SINGLE_FITS), [0, 1])
    param_names = ("problem", "l1_ratio")
    timeout = 300

    def setup(self, problem, l1_ratio):
        self.X, self.y, self.options = single_fit(problem)

    def solve(self, l1_ratio):
        return pf.fit(self.X, self.y, l1_ratio=l1_ratio, **self.options)

    def time_fit(self, problem, l1_ratio):
        self.solve(l1_ratio)

    def peakmem_fit(self, problem, l1_ratio):
        self.solve(l1_ratio)

    def track_passes(self, problem, l1_ratio):
        return self.solve(l1_ratio).work["passes"]

    track_passes.unit = "passes"

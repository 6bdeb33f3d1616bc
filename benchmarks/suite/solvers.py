"""Whole solves, from building f and g to the result."""

import proxfast as pf

from .problems import SHAPES, lasso


class Lasso:
    params = (list(SHAPES), ["ista", "fista", "admm"])
    param_names = ("problem", "method")

    def setup(self, problem, method):
        self.X, self.y, self.lam = lasso(problem)

    def solve(self, method, **options):
        f, g = pf.LeastSquaresLoss(self.X, self.y), pf.NormL1(self.lam)
        return getattr(pf, method)(f, g, **options)

    def time_defaults(self, problem, method):
        self.solve(method)

    def peakmem_defaults(self, problem, method):
        self.solve(method)

    def track_iterations(self, problem, method):
        return self.solve(method).n_iter

    track_iterations.unit = "iterations"

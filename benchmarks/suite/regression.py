"""Regression at the defaults, on the synthetic problems of the races."""

import warnings

import proxfast as pf

from ..races.problems import PROBLEMS


class Regression:
    params = (
        "small",
        "single",
        "wide",
        "correlated",
        "tall",
        "sparse",
        "cv-wide",
        "cv-tall",
        "batch",
    )
    param_names = ("problem",)
    timeout = 300

    def setup(self, name):
        warnings.simplefilter("ignore", pf.GridEdgeWarning)
        self.problem = PROBLEMS[name]()

    def solve(self):
        X, y, alphas = self.problem.X, self.problem.y, self.problem.alphas
        match self.problem.task:
            case "fit":
                return pf.fit(X, y, alphas[0])
            case "path":
                return pf.fit_path(X, y, alphas)
            case "cv":
                return pf.fit_cv(X, y, alphas, cv=self.problem.folds)
            case "batch":
                return pf.fit_batch(X, y, alphas[0])

    def time_defaults(self, name):
        self.solve()

    def peakmem_defaults(self, name):
        self.solve()

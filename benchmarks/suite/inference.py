"""Stability selection and the debiased lasso."""

import numpy as np

import proxfast as pf

SHAPES = {"tall": (2000, 200), "wide": (100, 4000)}


class Inference:
    params = (["gaussian", "logistic"], list(SHAPES))
    param_names = ("family", "problem")

    def setup(self, family, problem):
        rng = np.random.default_rng(0)
        self.X = rng.standard_normal(SHAPES[problem])
        y = self.X[:, :3] @ [3, -2, 1.5] + rng.logistic(size=len(self.X))
        self.y = y > 0 if family == "logistic" else y

    def time_stability(self, family, problem):
        pf.fit_stability(self.X, self.y, family=family)

    def time_debiased(self, family, problem):
        pf.fit_debiased(self.X, self.y, family=family)

    def peakmem_debiased(self, family, problem):
        self.time_debiased(family, problem)

"""Quantile regression."""

import numpy as np

import proxfast as pf

SHAPES = {"tall": (20_000, 100), "wide": (100, 4000)}


class Quantile:
    params = (list(SHAPES),)
    param_names = ("problem",)

    def setup(self, problem):
        rng = np.random.default_rng(0)
        self.X = rng.standard_normal(SHAPES[problem])
        self.y = self.X[:, :3] @ [3, -2, 1.5] + rng.standard_t(3, len(self.X))
        self.family = pf.families.Quantile(0.8)

    def time_fit(self, problem):
        pf.fit(self.X, self.y, 0.003, family=self.family)

    def time_path(self, problem):
        pf.fit_path(self.X, self.y, 20, alpha_min_ratio=0.05, family=self.family)

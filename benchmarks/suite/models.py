"""Paths for the other families and penalties, and many tasks, input checks included."""

import proxfast as pf

from .problems import MODELS, model


class Models:
    params = (MODELS, ["tall", "wide"])
    param_names = ("model", "problem")
    timeout = 300

    def setup(self, name, problem):
        self.X, self.y, self.options = model(name, problem)

    def time_path(self, name, problem):
        pf.fit_path(self.X, self.y, alpha_min_ratio=0.01, **self.options)

    def peakmem_path(self, name, problem):
        self.time_path(name, problem)

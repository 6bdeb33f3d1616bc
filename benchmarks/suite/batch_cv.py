"""Cross-validation of a batch of responses on one X."""

import numpy as np

import proxfast as pf


class BatchCV:
    params = ([0, 1],)
    param_names = ("l1_ratio",)

    def setup(self, l1_ratio):
        rng = np.random.default_rng(0)
        self.X, noise = rng.standard_normal((500, 200)), rng.standard_normal((500, 50))
        self.Y = self.X[:, :10] @ rng.standard_normal((10, 50)) + noise

    def time_fit_batch_cv(self, l1_ratio):
        pf.fit_batch_cv(self.X, self.Y, l1_ratio=l1_ratio, progress=False)

    def peakmem_fit_batch_cv(self, l1_ratio):
        self.time_fit_batch_cv(l1_ratio)

"""The penalties at alpha = 1, of a point whose coefficients are already scaled.

A new penalty needs a class here, its steps in `rivals.DESCENTS`, and a draw in
`problems.py`.
"""

import numpy as np

from hunt.losses import LONG


class Norms:
    """The elastic net. Each entry lies in one block, with a norm and three weights."""

    def __init__(self, options, p, k):
        labels = options.get("feature_groups", np.arange(p))
        groups = np.unique(labels, return_inverse=True)[1]
        groups = np.r_[groups, groups.max() + 1]
        factor = np.r_[options.get("penalty_factor", np.ones(groups[-1])), 0]
        self.excluded = np.isinf(factor)[groups]
        factor[np.isinf(factor)] = 0
        own = np.arange(k) * (not options.get("multitask"))
        self.block = k * groups[:, None] + own
        sizes, l1_ratio = np.bincount(groups), options.get("l1_ratio", 1)
        share, weights = options.get("sparse_groups", (0, np.sqrt(sizes[:-1])))
        self.lasso = np.repeat(factor * l1_ratio * (1 - share) * np.r_[weights, 0], k)
        self.within = np.repeat(factor * l1_ratio * share, k)
        self.ridge = np.repeat(factor * (1 - l1_ratio), k)

    def block_sums(self, table):
        sums = np.zeros(len(self.lasso), LONG)
        np.add.at(sums, self.block, table)
        return sums

    def value(self, scaled):
        squares = self.block_sums(scaled**2)
        within = self.within @ self.block_sums(abs(scaled))
        return self.lasso @ np.sqrt(squares) + within + self.ridge @ squares / 2


class Sorted:
    """SLOPE, whose weights fall on the magnitudes in descending order."""

    def __init__(self, options, p):
        l1_ratio = options.get("l1_ratio", 1)
        self.weights, self.ridge = l1_ratio * options["slope"], 1 - l1_ratio
        factor = np.r_[options.get("penalty_factor", np.ones(p)), 0]
        self.excluded = np.isinf(factor)
        self.factor = np.where(self.excluded, 0, factor)[:, None]

    def value(self, scaled):
        sizes = np.sort(abs(self.factor * scaled)[:-1, 0])[::-1]
        return self.weights @ sizes + self.ridge * (self.factor * scaled**2).sum() / 2

    def prox(self, v, step):
        """Pool adjacent violators. Entries that v lacks count as the smallest."""
        order, pools = np.argsort(-abs(v)), []
        for total in abs(v)[order] - step * self.weights[: len(v)]:
            count = 1
            while pools and pools[-1][0] / pools[-1][1] <= total / count:
                last = pools.pop()
                total, count = total + last[0], count + last[1]
            pools.append((total, count))
        sizes = np.empty_like(v)
        sizes[order] = [max(total / n, 0) for total, n in pools for _ in range(n)]
        return np.sign(v) * sizes


class Fused:
    """The fused lasso. Features with a factor and a scale form a chain."""

    def __init__(self, options, scale):
        factor = np.r_[options.get("penalty_factor", np.ones(len(scale) - 1)), 0]
        self.excluded = np.isinf(factor)
        self.chain = np.flatnonzero((factor > 0) & ~self.excluded & (scale[:, 0] > 0))
        l1_ratio, (lam, lam_tv) = options.get("l1_ratio", 1), options["fused"]
        self.weights, self.edge = l1_ratio * lam * factor[self.chain], l1_ratio * lam_tv
        self.ridge = (1 - l1_ratio) * factor[self.chain]

    def value(self, scaled):
        x = scaled[self.chain, 0]
        variation = self.edge * abs(np.diff(x)).sum()
        return self.weights @ abs(x) + variation + self.ridge @ x**2 / 2


def penalty_of(options, p, k):
    return Sorted(options, p) if "slope" in options else Norms(options, p, k)

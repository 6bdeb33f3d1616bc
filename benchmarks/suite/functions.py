"""Single calls to functions."""

import numpy as np

import proxfast as pf

from .problems import SHAPES, lasso


class SoftThreshold:
    params = ([100, 1_000_000], ["float64", "float32"])
    param_names = ("size", "dtype")

    def setup(self, size, dtype):
        self.v = np.random.default_rng(0).standard_normal(size, dtype)
        self.out = np.empty_like(self.v)

    def time_into_out(self, size, dtype):
        pf.soft_threshold(self.v, 0.5, out=self.out)


class LeastSquares:
    params = (list(SHAPES),)
    param_names = ("problem",)

    def setup(self, problem):
        self.X, self.y, _ = lasso(problem)
        self.f = pf.LeastSquaresLoss(self.X, self.y)
        self.x = np.ones(self.f.shape)

    def time_gradient(self, problem):
        self.f.gradient(self.x)

    def time_lipschitz(self, problem):
        pf.LeastSquaresLoss(self.X, self.y).lipschitz()

    def time_first_prox(self, problem):
        pf.LeastSquaresLoss(self.X, self.y).prox(self.x)


OPERATORS = {
    "l1 ball": lambda n: pf.IndBallL1(0.1 * n),
    "simplex": lambda n: pf.IndSimplex(),
    "group": lambda n: pf.GroupNormL2(np.arange(n) // 10, 3.0),
    "slope": lambda n: pf.SLOPE(np.linspace(2, 0, n)),
    "isotonic": lambda n: pf.IndIsotonic(),
    "tv1d": lambda n: pf.TotalVariation1D(),
    "entropy": lambda n: pf.NegEntropy(),
}


class Prox:
    params = (list(OPERATORS), [1000, 1_000_000])
    param_names = ("operator", "size")

    def setup(self, operator, size):
        self.f = OPERATORS[operator](size)
        self.v = np.random.default_rng(0).standard_normal(size)

    def time_prox(self, operator, size):
        self.f.prox(self.v)


class NuclearProx:
    params = ([100, 600], [10, 60])
    param_names = ("side", "rank")

    def setup(self, side, rank):
        draw = np.random.default_rng(0).standard_normal
        self.v = draw((side, rank)) @ draw((rank, side)) + draw((side, side))
        self.f = pf.NuclearNorm(3 * side**0.5)

    def time_prox(self, side, rank):
        self.f.prox(self.v)


class Trend:
    params = ([1, 2, 3], [1000, 100_000])
    param_names = ("order", "size")

    def setup(self, order, size):
        noise = np.random.default_rng(0).standard_normal(size)
        self.v = np.sin(np.linspace(0, 12, size)) + 0.3 * noise
        self.f = pf.TrendFilter(0.1 * (size / 100) ** (order + 0.5), order)

    def time_prox(self, order, size):
        self.f.prox(self.v)


class Differences:
    params = (["float64", "float32"],)
    param_names = ("dtype",)

    def setup(self, dtype):
        self.image = np.random.default_rng(0).standard_normal((512, 512), dtype)
        self.D = pf.Differences(self.image.shape)

    def time_there_and_back(self, dtype):
        self.D.T @ (self.D @ self.image)


class Denoise:
    params = (["image", "volume"], ["float64", "float32"])
    param_names = ("problem", "dtype")

    def setup(self, problem, dtype):
        shape, lam = ((256, 256), 0.1) if problem == "image" else ((64, 64, 64), 0.05)
        ball = ((np.indices(shape) / shape[0] - 0.5) ** 2).sum(axis=0) < 0.1
        noise = np.random.default_rng(0).standard_normal(shape)
        self.f, self.v = pf.TotalVariation(lam), (ball + 0.1 * noise).astype(dtype)

    def time_prox(self, problem, dtype):
        self.f.prox(self.v)

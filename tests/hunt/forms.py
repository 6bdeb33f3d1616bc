"""The forms in which users hold a problem. Each must give the fit of the plain one."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp

import proxfast as pf

# Not in sorted order, so that only a categorical y can keep them in this one.
CATEGORIES = ["none", "mild", "severe", "fatal", "unknown"]
STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=-1)[..., ::2],
    "csc": sp.csc_array,
    "csr": sp.csr_array,
}


class Arrays:
    """X in one of the storages, and all else as it was drawn."""

    names = None

    def __init__(self, storage="C"):
        self.storage = storage

    def __str__(self):
        return self.storage

    def matrix(self, X):
        return STORAGES[self.storage](X)

    def column(self, values):
        return values

    def classes(self, problem):
        return list(range(problem.y.max() + 1))

    def response(self, problem):
        y = problem.y
        if problem.family == "cox" and not (y % 1).any():
            # Times that were found by subtraction are tied only to rounding.
            age = np.linspace(0, 1, len(y))[:, None] * y[:, -2:-1]
            y = np.c_[(age + y[:, :-1]) - age, y[:, -1]]
        return self.column(y)

    def options(self, problem):
        options = dict(problem.options)
        for name in options.keys() & {"sample_weight", "offset", "strata"}:
            options[name] = self.column(options[name])
        if "slope" in options:
            options["penalty"] = pf.SLOPE(options.pop("slope"))
        if "fused" in options:
            options["penalty"] = pf.FusedLasso(*options.pop("fused"))
        if "sparse_groups" in options:
            labels = options.pop("feature_groups")
            norm = pf.SparseGroupNorm(labels, 1, *options.pop("sparse_groups"))
            options["penalty"], codes = norm, np.unique(labels, return_inverse=True)[1]
            if "penalty_factor" in options:
                options["penalty_factor"] = options["penalty_factor"][codes]
        return options

    def call(self, function, problem, *args, **more):
        X, y = self.matrix(problem.X), self.response(problem)
        options = self.options(problem) | more
        if self.storage in ("F", "csc") and function in (pf.fit, pf.fit_path):
            # Weights may come as counts of the classes, and offsets as exposures.
            if problem.has_classes and "sample_weight" in options:
                y = np.eye(y.max() + 1)[y] * options.pop("sample_weight")[:, None]
            if (
                problem.family in ("poisson", "negative_binomial")
                and "offset" in options
            ):
                options["exposure"] = np.exp(options.pop("offset"))
        return function(X, y, *args, **options)


class Frame(Arrays):
    """Each column in some dtype that holds it exactly."""

    def __init__(self, dice, problem):
        n, p = problem.X.shape
        self.names = [f"x{j}" for j in dice.permutation(p)]
        self.narrow = dice.random(p) < dice.pick(0, 0.5, 1)
        self.backends = dice.choice(dice.pick([0], [1], [2], [0, 1, 2]), p)
        self.index = dice.pick(np.arange(n), dice.permutation(n), dice.permutation(n))
        self.is_categorical = problem.has_classes and dice.chance(0.7)
        self.storage = type(self).__name__ + " categorical" * self.is_categorical

    def columns(self, X):
        pairs = zip(self.names, X.T.copy(), self.narrow, strict=True)
        return {name: narrowest(x) if narrow else x for name, x, narrow in pairs}

    def classes(self, problem):
        codes = super().classes(problem)
        return CATEGORIES[: len(codes)] if self.is_categorical else codes

    def response(self, problem):
        if self.is_categorical:
            return self.categorical(problem.y, self.classes(problem))
        return super().response(problem)

    def column(self, values):
        if values.ndim == 1:
            return self.series(values)
        return self.table({f"y{j}": y for j, y in enumerate(values.T.copy())})

    def matrix(self, X):
        return self.table(self.columns(X))


@np.errstate(all="ignore")
def narrowest(values):
    dtypes = bool, np.uint8, np.int16, np.int64, np.float32, np.float64
    return next(cast for t in dtypes if ((cast := values.astype(t)) == values).all())


class Pandas(Frame):
    def series(self, values):
        return pd.Series(values, self.index)

    def table(self, columns):
        return pd.DataFrame(columns, self.index)

    def matrix(self, X):
        backends = (
            np.asarray,
            pd.array,
            lambda x: pd.arrays.ArrowExtensionArray(pa.array(x)),
        )
        pairs = zip(self.columns(X).items(), self.backends, strict=True)
        return self.table({name: backends[which](x) for (name, x), which in pairs})

    def categorical(self, codes, categories):
        return self.series(pd.Categorical.from_codes(codes, categories))


class Polars(Frame):
    series, table = staticmethod(pl.Series), staticmethod(pl.DataFrame)

    def categorical(self, codes, categories):
        return pl.Series(np.take(categories, codes)).cast(pl.Enum(categories))


class Arrow(Frame):
    table = staticmethod(pa.table)

    def series(self, values):
        return pa.chunked_array(np.array_split(values, 2))

    def categorical(self, codes, categories):
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, categories)])


def draw_form(dice, problem):
    """Return a form. For a frame, some of the problem's columns may become dummies."""
    if not dice.chance(0.2):
        return Arrays(dice.pick("C", "C", "F", "F", "csc", "csc", "csr", "strided"))
    if problem.kind == "normal":
        dummies = dice.random(problem.X.shape[1]) < 0.3
        problem.X[:, dummies] = problem.X[:, dummies] > 0
        problem.kind = "mixed"
    return dice.pick(Pandas, Pandas, Polars, Arrow)(dice, problem)

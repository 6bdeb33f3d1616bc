"""The hunt among frames with factors, which are judged by their dummies."""

import numpy as np
import pandas as pd

from hunt import forms, regression
from hunt.problems import Dice, draw_problem, other_family
from hunt.routes.path import Path

SHAPES = [(12, 5), (30, 12), (60, 17), (60, 40), (200, 12), (200, 40), (30, 100)]

# Enough rows for factors to share one code, and for threads to share a sweep.
TALL = [(3000, 40), (20_000, 17)]


class WithFactors:
    """A form of frame in which some stretches of columns are one factor each."""

    def __init__(self, dice, problem, stretches):
        super().__init__(dice, problem)
        self.factors, self.is_sparse = {}, dice.random(len(self.names)) < 0.3
        for part in stretches:
            name, is_text = f"f{part.start}", dice.chance(0.3)
            levels = [f"level {k:02}" for k in range(part.stop - part.start)]
            levels = levels if is_text else dice.permutation(levels).tolist()
            self.names[part] = [f"{name}[{level}]" for level in levels]
            self.factors[part.start] = name, levels, is_text

    def matrix(self, X):
        numbers, columns, j = list(self.columns(X).items()), {}, 0
        while j < len(numbers):
            name, levels, is_text = self.factors.get(j, (None, [], False))
            dummies = X[:, j : j + len(levels)]
            # A route may have made one of the columns constant on some rows.
            if np.isin(dummies, (0, 1)).all() and (dummies.sum(axis=1) == 1).all():
                codes = dummies.argmax(axis=1)
                if is_text and len(set(codes)) == len(levels) <= 10:
                    columns[name] = self.series(np.take(levels, codes))
                else:
                    columns[name] = self.categorical(codes, levels)
                j += len(levels)
            else:
                name, values = numbers[j]
                columns[name] = self.sparse(values) if self.is_sparse[j] else values
                j += 1
        return self.table(columns)

    def sparse(self, values):
        return values


class PandasFactors(WithFactors, forms.Pandas):
    def sparse(self, values):
        return pd.arrays.SparseArray(values, fill_value=values.dtype.type(0).item())


class PolarsFactors(WithFactors, forms.Polars):
    pass


class ArrowFactors(WithFactors, forms.Arrow):
    pass


def draw_codes(dice, signal, count):
    """Cut a column into levels that are even, rare, unused or nearly everything."""
    shares = dice.pick(np.ones(count), 0.5 ** np.arange(count), dice.random(count))
    if dice.chance(0.3):
        shares[0] = shares.sum() * dice.pick(5, 30)
    if dice.chance(0.3):
        shares[1:] *= dice.random(count - 1) < 0.6
    ranks = (signal.argsort().argsort() + 0.5) / len(signal)
    return dice.permutation(count)[(shares.cumsum() / shares.sum()).searchsorted(ranks)]


def draw(seed):
    """Return the route with this seed."""
    dice = Dice(np.random.PCG64(seed))
    if is_tall := seed % 37 == 0:
        problem = draw_problem(dice, dice.pick(*TALL), [other_family])
    else:
        problem = draw_problem(dice, dice.pick(*SHAPES))
    X, options, p = problem.X, problem.options, problem.X.shape[1]
    problem.kind, stretches, start = "factors", [], dice.pick(0, 1, 3)
    while start < p:
        count = min(dice.pick(1, 2, 2, 3, 5, 12, 30), p - start)
        stretches.append(part := slice(start, start + count))
        X[:, part] = np.eye(count)[draw_codes(dice, X[:, start], count)]
        start = part.stop + dice.pick(0, 0, 1, 4)
    if options.keys().isdisjoint({"feature_groups", "slope", "fused"}) and dice.chance(
        0.3
    ):
        factor = options.setdefault("penalty_factor", np.ones(p))
        for _ in range(dice.pick(1, 2)):
            factor[dice.pick(*stretches)] = 0
    # A reference level leaves the optimum where it is, unless there are bounds.
    if problem.depth == 0 or 0 in options.get("penalty_factor", ()):
        options.pop("bounds", None)
    form = dice.pick(PandasFactors, PandasFactors, PolarsFactors, ArrowFactors)
    route = Path if is_tall else regression.route_of
    return route(dice, problem, form(dice, problem, stretches))


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed."""
    return regression.outcomes_of(draw(seed), verbose)

"""A batch, each of whose problems must get the fit that it would get alone."""

from dataclasses import replace

import numpy as np

import proxfast as pf
from hunt.forms import Arrays
from hunt.judge import certify, require_convergence
from hunt.predictions import check_predictions
from hunt.routes.route import Route


class Batch(Route):
    def __init__(self, dice, problem, form):
        self.is_stacked = dice.chance(0.4)
        if self.is_stacked:
            form = Arrays(dice.pick("C", "F", "strided"))
        elif form.names:
            form.is_categorical = False
        super().__init__(dice, problem, form)
        # Only a long batch is split into chunks, or shares a Gram matrix.
        is_cheap = "family" not in problem.options and problem.X.size < 3000
        count = dice.pick(1, 2, 3, 9, 70 if is_cheap else 4)
        self.own = [n for n in ("alpha", "sample_weight", "offset") if dice.chance(0.4)]
        self.members = [self.member(i) for i in range(count)]
        layout = "stacked" if self.is_stacked else "shared"
        self.details.append(f"{count} {layout} own={self.own}")

    def member(self, index):
        """Return a variant of the problem. Its first rows still hold every class."""
        dice, problem = self.dice, self.problem
        X, y, options, n = problem.X, problem.y, dict(problem.options), len(problem.y)
        if index:
            swapped = 5 + np.flatnonzero(dice.random(n)[5:] < 0.3)
            y = y.copy()
            y[swapped] = y[dice.permutation(swapped)]
            if "family" not in options:
                y = y * dice.pick(1, -1, 0.5, 3, 0)
        if self.is_stacked:
            X = np.roll(X, index, axis=1)
        if "sample_weight" in self.own:
            options["sample_weight"] = dice.integers(0, 4, n) + (np.arange(n) < 5)
        if "offset" in self.own:
            size = y.std() if problem.family == "gaussian" else 1
            shape = (n, problem.outputs) if problem.outputs > 1 else n
            options["offset"] = size * dice.standard_normal(shape)
        return replace(problem, X=X, y=y, options=options)

    def solve(self, alpha, start):
        members, axis = self.members, 0 if self.is_stacked else 1
        X = np.stack([m.X for m in members]) if self.is_stacked else self.problem.X
        options = self.form.options(self.problem)
        for name in set(self.own) - {"alpha"}:
            options[name] = np.stack([m.options[name] for m in members], axis)
        Y = np.stack([m.y for m in members], axis)
        Y = self.form.column(Y) if Y.ndim == 2 else Y
        return self.fit(self.form.matrix(X), Y, alpha, start=start, **options)

    def fit(self, *data, **options):
        return pf.fit_batch(*data, **options)

    def outcomes(self):
        dice, count = self.dice, len(self.members)
        alpha = self.alphas(2)[-1]
        start = self.warm(alpha)
        if "alpha" in self.own:
            alpha = alpha * dice.choice([0.5, 1, 2, 30], count)
        batch = self.solve(alpha, start)
        if not np.array_equal(batch.alphas, np.broadcast_to(alpha, count)):
            yield "wrong answer", f"the alphas are {batch.alphas}, not {alpha}"
        solved = np.flatnonzero(~(np.isinf(batch.gap) & self.problem.may_separate))
        for i in solved[~batch.converged[solved]]:
            yield from require_convergence(self.members[i], f"batch[{i}]", [batch[i]])
        chosen = dice.permutation(solved)[:2]
        for i in chosen:
            fits = {f"batch[{i}]": batch[i]}
            yield from certify(self.members[i], fits, use_clarabel=i == chosen[0])
        for i in chosen[:1]:
            yield from check_predictions(self.members[i], self.form, batch, i)

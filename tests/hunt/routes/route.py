"""What the routes to a fit have in common."""

import numpy as np

import proxfast as pf
from hunt.starts import STARTS, start_from


class Route:
    """A problem, its form and a way to fit it. Only `outcomes` may fit anything."""

    warm_share = 0.15

    def __init__(self, dice, problem, form):
        self.dice, self.problem, self.form = dice, problem, form
        self.start = dice.pick(*STARTS) if dice.chance(self.warm_share) else None
        self.details = [f"start={self.start!r}"] if self.start else []

    def __str__(self):
        parts = type(self).__name__, self.form, *self.details, self.problem
        return " ".join(map(str, parts))

    def outcomes(self):
        """Fit, and yield (outcome, detail) pairs."""
        raise NotImplementedError

    def is_documented(self, error):
        """Return whether the docs let this be refused in these words."""
        return "separate" in str(error) and self.problem.may_separate

    def alphas(self, count):
        """Return a grid from the largest alpha down to the problem's depth."""
        problem = self.problem
        largest = self.form.call(pf.fit_path, problem, 1).alphas[0]
        lowest = max(2 * problem.depth, 1e-4 if "family" in problem.options else 1e-5)
        return largest * np.r_[np.geomspace(1, lowest, count - 1), problem.depth]

    def warm(self, alpha):
        """Return the model to start from, if any."""
        kind = self.start
        return kind and start_from(kind, self.dice, self.problem, self.form, alpha)

"""Quantile regression's objective in long double, and a rival from CVXPY."""

import warnings

import cvxpy as cp
import numpy as np

LONG = np.longdouble


class Objective:
    """That of `fit`, with these options. Any point bounds its optimum from above."""

    def __init__(self, X, y, q, alpha, **options):
        get, (n, p) = options.get, X.shape
        w = np.asarray(get("sample_weight", np.ones(n)), LONG)
        self.X, self.y = X.astype(LONG)[w > 0], (y - get("offset", 0))[w > 0]
        self.w, self.q = w[w > 0] / w.sum(), q
        self.has_intercept = get("fit_intercept", True)
        self.means = self.X[0] + self.w @ (self.X - self.X[0])
        deviations = np.sqrt(self.w @ (self.X - self.means) ** 2)
        scales = deviations if get("standardize") else np.ones(p)
        factor, share = get("penalty_factor", np.ones(p)), get("l1_ratio", 1)
        self.lower, self.upper = (
            np.where(np.isinf(factor), 0, end)
            for end in get("bounds", (-np.inf, np.inf))
        )
        strengths = alpha * np.where(np.isinf(factor), 0, factor) * scales
        self.lasso, self.ridge = share * strengths, (1 - share) * strengths * scales

    def __call__(self, coef, intercept):
        r = self.y - (self.X @ coef + intercept)
        loss = self.w @ np.maximum(self.q * r, (self.q - 1) * r)
        return float(loss + self.lasso @ abs(coef) + self.ridge @ coef**2 / 2)

    def rival(self):
        """Return the objective at Clarabel's solution, which it finds in even units."""
        centres = self.means * self.has_intercept
        level = np.median(self.y) * self.has_intercept
        norms = np.sqrt(self.w @ (self.X - centres) ** 2)
        norms[norms == 0], unit = 1, np.median(abs(self.y - level)) or 1
        Z, w, lasso, ridge, lower, upper = (
            np.asarray(each, float)
            for each in (
                (self.X - centres) / norms,
                self.w,
                self.lasso / norms,
                self.ridge * unit / norms**2,
                self.lower * norms / unit,
                self.upper * norms / unit,
            )
        )
        b, c = cp.Variable(len(norms)), cp.Variable()
        # Only the sign of a far outlier matters.
        y = np.clip((self.y - level) / unit, -1e6, 1e6)
        r = y - Z @ b - c * self.has_intercept
        value = w @ cp.maximum(self.q * r, (self.q - 1) * r) + lasso @ cp.abs(b)
        walls = []
        if (finite := lower > -np.inf).any():
            walls.append(b[finite] >= lower[finite])
        if (finite := upper < np.inf).any():
            walls.append(b[finite] <= upper[finite])
        problem = cp.Problem(cp.Minimize(value + ridge @ b**2 / 2), walls)
        with warnings.catch_warnings(action="ignore"):
            try:
                problem.solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-11)
            except cp.SolverError:
                return np.inf
        if b.value is None:
            return np.inf
        coef = np.clip(b.value * unit / norms, self.lower, self.upper)
        return self(
            coef, (level + c.value * unit - coef @ centres) * self.has_intercept
        )

    def faults(self, model, best):
        """Yield what is wrong with a model, if the optimum is at most `best`."""
        value, claim = self(model.coef, model.intercept), model.gap * model.gap_scale
        slack = 1e-9 * model.gap_scale + 1e-18 * float(abs(self.y).max())
        if not value - best <= claim + slack:
            yield "false certificate", f"{value - best:.3g} above, claims {claim:.3g}"
        if not abs(value - model.objective) <= claim + slack:
            yield "wrong answer", f"objective {model.objective}, truly {value}"
        if (model.coef < self.lower).any() or (model.coef > self.upper).any():
            yield "wrong answer", "out of bounds"

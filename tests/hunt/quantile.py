"""The hunt in quantile regression, whose kinks Newton's method cannot judge."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from quantile_reference import Objective

import proxfast as pf
from hunt import limits
from hunt.problems import KINDS, Dice, common_options, matrix

SHAPES = [(1, 2), (8, 8), (30, 3), (25, 170), (100, 30), (700, 4)]


@dataclass
class Case:
    kind: str
    shape: tuple
    route: str
    is_sparse: bool
    q: float
    alpha: float
    options: dict
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)

    def __str__(self):
        shown = {k: v if np.size(v) < 3 else "…" for k, v in self.options.items()}
        return f"{list(vars(self).values())[:6]} {shown}"

    def design(self):
        """Return the columns as the fit sees them: weighted, and perhaps centred."""
        w = self.options.get("sample_weight", np.ones(len(self.y)))
        X = self.X
        if self.options.get("fit_intercept", True):
            X = X - X[w.argmax()]
            X = X - np.average(X, 0, w)
        return np.sqrt(w)[:, None] * X

    def fit(self):
        X, y, alpha = (
            sp.csr_array(self.X) if self.is_sparse else self.X,
            self.y,
            self.alpha,
        )
        options = self.options | {"family": pf.families.Quantile(self.q)}
        if self.route == "path":
            return pf.fit_path(X, y, alpha * np.array([10, 1.2, 1]), **options)[2]
        if self.route == "batch":
            return pf.fit_batch(X, np.c_[-y, y], alpha, **options)[1]
        if self.route == "start":
            options["start"] = pf.fit(X, -y, alpha, **options)
        if self.route == "truncated":
            options["max_iter"] = 1 + len(y) % 7
        return pf.fit(X, y, alpha, **options)


def draw(seed):
    """Return the case with this seed."""
    dice = Dice(np.random.PCG64(seed))
    (n, p), kind = dice.pick(*SHAPES), dice.pick("normal", *KINDS)
    X = matrix(dice, kind if n > 1 else "normal", n, p).astype(float)
    y = X[:, :2] @ dice.standard_normal(2) + dice.standard_cauchy(n)
    if dice.chance(0.3):
        y = y.round().clip(-3, 3)
    if dice.chance(0.15):
        y[::9] = 1e12 * dice.standard_normal(len(y[::9]))
    if dice.chance(0.3):
        X = X * 10.0 ** dice.integers(-3, 4, p)
    if dice.chance(0.2):
        X[:, -1] = dice.pick(0, 3, X[:, 0], 1e4 + X[:, -1])
    options = common_options(dice, (0.5, 0))
    if dice.chance(0.4):
        whole = dice.integers(0, 4, n) + (np.arange(n) == 0)
        options["sample_weight"] = dice.pick(whole, 10 ** dice.uniform(-9, 3, n))
    if dice.chance(0.15):
        options["offset"] = dice.standard_normal(n)
    if dice.chance(0.2):
        options["bounds"] = dice.pick((0, np.inf), (-0.1, 0.2), (0.1, 1))
    elif dice.chance(0.25):
        options["penalty_factor"] = dice.choice([1, 1, 0.1, 0, np.inf], p)
    route = dice.pick("fit", "fit", "path", "batch", "start", "truncated")
    q, alpha = dice.pick(0.5, 0.1, 0.8, 0.99), dice.pick(0, 1e-6, 0.003, 0.05, 1)
    return Case(kind, (n, p), route, dice.chance(0.3), q, alpha, options, X, y)


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed."""
    case = draw(seed)
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", pf.ConvergenceWarning)
            model = case.fit()
    except Exception as error:
        if verbose:
            raise
        return [("unexpected error", repr(error))]
    objective = Objective(case.X, case.y, case.q, case.alpha, **case.options)
    outcomes = list(objective.faults(model, objective.rival()))
    # The loss feels the rounding of each term of a prediction.
    terms = np.abs(case.X).max(axis=0) @ np.abs(model.coef) + abs(model.intercept)
    is_rounding = model.gap * model.gap_scale < 1e-14 * terms
    if model.converged or case.route == "truncated":
        return outcomes
    if is_rounding:
        outcomes.append((limits.OUTCOME, "rounding of the predictions"))
    elif case.alpha == 0 and limits.is_ill_conditioned(case.design()):
        outcomes.append((limits.OUTCOME, "condition number"))
    else:
        outcomes.append(("not converged", f"gap {model.gap:.3g}"))
    return outcomes

"""Seeded problems for the splitting solvers: unlike columns, and far starts.

A result that claims to have converged is refuted by any point with a lower objective.
L-BFGS-B looks for one, on standardised columns, with formulas of its own.
"""

import traceback
import warnings
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit, xlogy

import proxfast as pf

MAX_ITER = 4000
# The share of the objective by which a converged result may miss the optimum.
ALLOWED = {"float64": 1e-6, "float32": 1e-3}
STORES = {"dense": np.asarray, "sparse": sp.csc_array, "operator": aslinearoperator}
SOLVERS = "ista", "fista", "admm", "douglas_rachford", "davis_yin", "primal_dual"
QUADRATICS = ["squares", "squares", "quadratic", "own squares"]
LOSSES = [*QUADRATICS, "logistic", "huber", "poisson", "own logistic"]
PENALTIES = ["l1", "l1", "weighted", "elastic", "ridge", "none", "box", "groups", "l2"]


class Own(pf.Function):
    """A loss as a user writes it, of which the solvers know nothing."""

    def __init__(self, problem):
        self.problem, self.shape = problem, problem.truth.shape
        self.dtype = problem.X.dtype

    def value(self, x):
        return self.problem.loss_and_gradient(x)[0]

    def gradient(self, x):
        return self.problem.loss_and_gradient(x)[1]


@dataclass
class Problem:
    solver: str
    loss: str
    penalty: str
    third: str
    store: str
    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    lam: float
    weights: np.ndarray
    x0: np.ndarray | None

    def __str__(self):
        start = "0" if self.x0 is None else f"{abs(self.x0).max():.0e}"
        return (
            f"{self.solver} on {self.loss} + {self.penalty} + {self.third}, "
            f"{self.store} {self.X.dtype} X of shape {self.X.shape}, columns "
            f"{self.sizes.min():.0e} to {self.sizes.max():.0e}, lam {self.lam:.1e}, "
            f"from {start}"
        )

    @property
    def sizes(self):
        return np.linalg.norm(self.X.astype(float), axis=0)

    @property
    def groups(self):
        return np.arange(len(self.truth)) // 2

    @property
    def bounds(self):
        """The box, in the data's precision."""
        upper = np.full(len(self.truth), np.inf)
        if self.penalty == "box":
            upper = self.weights * abs(self.truth)
        lower = 0 * self.truth if self.third == "nonnegative" else -upper
        return lower.astype(self.X.dtype), upper.astype(self.X.dtype)

    @property
    def quadratic(self):
        X = self.X.astype(float)
        return (X.T @ X).astype(self.X.dtype), (-self.y @ X).astype(self.X.dtype)

    def loss_and_gradient(self, x):
        if self.loss == "quadratic":
            Q, q = (part.astype(float) for part in self.quadratic)
            return x @ (Q @ x / 2 + q), Q @ x + q
        X, y = self.X.astype(float), self.y.astype(float)
        eta = X @ x
        if "logistic" in self.loss:
            values, slopes = np.logaddexp(0, (1 - 2 * y) * eta), expit(eta) - y
        elif self.loss == "poisson":
            mean = np.exp(np.minimum(eta, 300))
            values, slopes = mean - y - y * eta + xlogy(y, y), mean - y
        else:
            slopes = np.clip(eta - y, -1, 1) if self.loss == "huber" else eta - y
            values = slopes * (eta - y - slopes / 2)
        return values.sum(), slopes @ X

    def l1_slopes(self):
        share = {"l1": 1, "weighted": self.weights, "elastic": 0.5}.get(self.penalty, 0)
        return self.lam * (share + (self.third == "l1")) * np.ones(len(self.truth))

    def rest_and_gradient(self, x):
        """Return the objective less its L1 norms, and a subgradient."""
        value, slope = self.loss_and_gradient(x)
        if self.penalty in ("ridge", "elastic"):
            rho = self.lam / (1 + (self.penalty == "elastic"))
            value, slope = value + rho * x @ x / 2, slope + rho * x
        if self.penalty in ("groups", "l2"):
            groups = self.groups * (self.penalty == "groups")
            norms = np.sqrt(np.bincount(groups, x * x))
            value += self.lam * norms.sum()
            slope = slope + self.lam * x / np.maximum(norms[groups], 1e-300)
        if self.third == "fused":
            value += self.lam * abs(np.diff(x)).sum()
            slope = slope - self.lam * np.diff(np.r_[0, np.sign(np.diff(x)), 0])
        return value, slope

    def objective(self, x):
        return self.rest_and_gradient(x)[0] + self.l1_slopes() @ abs(x)

    def terms(self):
        """Return the loss and the penalty as the library's functions."""
        X, lam = STORES[self.store](self.X), self.lam
        f = {
            "squares": lambda: pf.LeastSquaresLoss(X, self.y),
            "quadratic": lambda: pf.Quadratic(
                STORES[self.store](self.quadratic[0]), self.quadratic[1]
            ),
            "logistic": lambda: pf.LogisticLoss(X, self.y),
            "huber": lambda: pf.HuberLoss(X, self.y),
            "poisson": lambda: pf.PoissonLoss(X, self.y),
        }.get(self.loss, lambda: Own(self))()
        g = {
            "l1": lambda: pf.NormL1(lam),
            "weighted": lambda: pf.NormL1(lam, self.weights),
            "elastic": lambda: pf.ElasticNetPenalty(lam),
            "ridge": lambda: pf.SquaredNormL2(lam),
            "none": pf.Zero,
            "box": lambda: pf.IndBox(-self.bounds[1], self.bounds[1]),
            "groups": lambda: pf.GroupNormL2(self.groups, lam),
            "l2": lambda: pf.NormL2(lam),
        }[self.penalty]()
        return f, g

    def solve(self, max_iter=MAX_ITER):
        terms, eye = self.terms(), np.eye(len(self.truth), dtype=self.X.dtype)
        h = pf.IndNonnegative() if self.third == "nonnegative" else pf.NormL1(self.lam)
        if self.third == "swapped":
            terms = terms[::-1]
        elif self.third == "X as K":
            h = pf.Huber() if self.loss == "huber" else pf.SquaredNormL2()
            terms = None, terms[1], pf.Translate(h, self.y), STORES[self.store](self.X)
        elif self.solver == "primal_dual":
            terms += h, np.diff(eye, axis=0) if self.third == "fused" else eye
        elif self.solver == "davis_yin":
            terms += (pf.TotalVariation1D(self.lam) if self.third == "fused" else h,)
        return getattr(pf, self.solver)(*terms, self.x0, max_iter=max_iter)

    def improved(self, x):
        """Return the point that L-BFGS-B reaches from x, as its two signed parts."""
        sizes, (lower, upper) = np.tile(self.sizes, 2), self.bounds
        slopes, p = np.tile(self.l1_slopes(), 2), len(x)

        def evaluate(scaled):
            parts = scaled / sizes
            value, slope = self.rest_and_gradient(parts[:p] - parts[p:])
            return value + slopes @ parts, (np.r_[slope, -slope] + slopes) / sizes

        found = minimize(
            evaluate,
            np.maximum(np.r_[x, -x], 0) * sizes,
            jac=True,
            method="L-BFGS-B",
            bounds=np.c_[np.zeros(2 * p), np.r_[upper, -lower] * sizes],
            options={"maxfun": 50, "ftol": 1e-13, "gtol": 0},
        )
        return np.subtract(*np.split(found.x / sizes, 2))


def draw(seed):
    """Return the problem of a seed."""
    rng = np.random.default_rng([seed, 6])
    solver, dtype = SOLVERS[seed % 6], rng.choice(["float32", "float64"])
    two_proxes = solver in ("admm", "douglas_rachford")
    loss = rng.choice(QUADRATICS[:3] if two_proxes else LOSSES)
    third = "swapped" if two_proxes and rng.random() < 0.25 else "nothing"
    if solver in SOLVERS[4:]:
        third = rng.choice(["nonnegative", "l1", "fused"])
    if solver == "primal_dual" and rng.random() < 0.3:
        loss, third = rng.choice(["squares", "huber"]), "X as K"
    wide = loss == "squares" and rng.random() < 0.2
    n, p = (4, 8) if wide else (rng.integers(40, 80), rng.integers(2, 9))

    Z = rng.standard_normal((n, p)) + rng.choice([0, 1]) * rng.standard_normal((n, 1))
    if "squares" in loss or loss == "huber":
        Z += rng.choice([0, 30, 3000], p=[0.8, 0.1, 0.1])
    digits = rng.choice([0, 1, 2, 4, 6, 10, 13])
    shares = rng.random(p) if rng.random() < 0.5 else np.arange(p) == 0
    scales = 10.0 ** (digits * (shares - rng.choice([0, 0.5])))
    truth = rng.standard_normal(p) / scales
    if loss in ("logistic", "own logistic", "poisson"):
        truth /= p
    elif rng.random() < 0.3:  # The large columns make up nearly all of y.
        truth *= np.clip(scales, 1, 1e4 if dtype == "float32" else 1e9)
    X = (Z * scales).astype(dtype)
    eta = X @ truth
    if "logistic" in loss:
        y = rng.random(n) < expit(eta)
    else:
        y = rng.poisson(np.exp(eta)) if loss == "poisson" else rng.normal(eta)

    x0, penalty = None, rng.choice(PENALTIES)
    if rng.random() < 0.3:
        far = 1 if loss == "poisson" else 10.0 ** rng.choice([0, 3, 8, 15])
        x0 = (far * rng.standard_normal(p) / scales.max()).astype(dtype)
    lam = n * 10 ** rng.uniform(-3, 0) * rng.choice([scales.min(), np.median(scales)])
    weights = rng.uniform(0.2, 2, p).astype(dtype)
    store = rng.choice(list(STORES), p=[0.65, 0.25, 0.1])
    return Problem(
        solver, loss, penalty, third, store, X, y.astype(dtype), truth, lam, weights, x0
    )


def examine(seed, verbose=False):
    """Return the (outcome, detail) pairs of a seed, of which a sound solve has none."""
    problem = draw(seed)
    slow = problem.store == "operator" or "own" in problem.loss
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", pf.ConvergenceWarning)
            result = problem.solve(MAX_ITER // 3 if slow else MAX_ITER)
    except Exception as error:
        if verbose:
            traceback.print_exc()
        return [("unexpected error", repr(error))]
    if verbose:
        print(problem, result, result.x, sep="\n")
    if not result.converged:
        return []

    # A miss of a constraint shows in the objective of the nearest point that meets it.
    x = np.clip(result.x.astype(float), *problem.bounds)
    with np.errstate(all="ignore"):
        starts = x, np.clip(problem.truth, *problem.bounds)
        best = min(map(problem.improved, starts), key=problem.objective)
    found, least = problem.objective(x), problem.objective(best)
    if verbose:
        print(f"objective {found}, and {least} at {best}")
    allowed, eps = ALLOWED[problem.X.dtype.name], np.finfo(problem.X.dtype).eps
    length = problem.sizes @ abs(best)
    # The rounding of x, and that of the objectives as they are computed here.
    noise = (4 * eps * length) ** 2 + 1e-15 * length * np.sqrt(abs(least))
    # A quadratic has lost its constant, and an exact fit has no objective to go by.
    constant = np.sum(problem.y.astype(float) ** 2) / 2
    if problem.loss == "quadratic":
        noise += allowed * max(least + constant, 0)
    if len(problem.y) < len(x) and problem.penalty in ("none", "box"):
        noise += allowed**2 * constant
    if found - least <= allowed * abs(least) + noise:
        return []
    return [
        ("false certificate", f"objective {found:.8g}, but {least:.8g} is possible")
    ]

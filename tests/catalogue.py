"""Every built-in function, beside a reference that shares no code with it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.linalg import eigvalsh, norm
from scipy.linalg import svdvals
from scipy.special import huber, kl_div, xlogy

import proxfast as pf

N = 6
SMOOTH = "value gradient prox"


@dataclass
class Row:
    """A function, with its value in NumPy and a way to find its prox.

    `model` gives a convex function in CVXPY: a cost, constraints, or a list of both.
    `search(v, step)` gives a global minimiser for one that is not convex. A set has
    `excess` in place of `value`, which is at most zero inside it.
    """

    function: pf.Function
    value: Callable | None = None
    model: Callable | None = None
    offers: str = "value prox"
    shape: tuple = (N,)
    excess: Callable | None = None
    search: Callable | None = None
    steps: tuple = (0.05, 0.9, 12.0)
    convex: bool = True
    symmetric: bool = False
    complex: bool = False

    def reference(self, x, tolerance=1e-11):
        if self.excess is None:
            return self.value(x)
        return 0.0 if self.excess(x) <= tolerance else np.inf


def region(function, excess, model=None, **options):
    return Row(function, model=model, excess=excess, convex=bool(model), **options)


def entrywise(function, penalty, *critical):
    """Return the row of a non-convex Σ penalty(|xᵢ|), searched on shrinking grids."""

    def best(v, step):
        grid = np.linspace(0, abs(v), 2001)
        for _ in range(4):
            i = np.argmin(step * penalty(grid) + (grid - abs(v)) ** 2 / 2)
            size = grid[i]
            grid = np.linspace(grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)], 99)
        return np.sign(v) * size

    near = [step * factor for step in critical for factor in (1 - 1e-9, 1, 1 + 1e-9)]
    return Row(
        function,
        lambda x: penalty(np.abs(x)).sum(),
        search=lambda v, step: np.array([best(entry, step) for entry in v]),
        steps=(1e-3, 0.4, *near, 7.0, 1e6),
        convex=False,
    )


def mcp(a, lam=0.7, gamma=2.5):
    a = np.minimum(a, gamma * lam)
    return lam * a - a**2 / (2 * gamma)


def scad(a, lam=0.7, gamma=3.5):
    a = np.minimum(a, gamma * lam)
    return lam * a - np.maximum(a - lam, 0) ** 2 / (2 * (gamma - 1))


def best_pair(v, step):
    points = (v * np.isin(range(N), pair) for pair in combinations(range(N), 2))
    return min(points, key=lambda x: norm(x - v))


def best_rank_two(v, step):
    top = np.linalg.eigh(v.T @ v)[1][:, -2:]
    return v @ top @ top.T


def on_sphere(v, step):
    return 1.5 * (v / norm(v) if v.any() else np.eye(N)[-1])


def distance_from_sphere_prox(v, step):
    radius = 1.5 + np.sign(norm(v) - 1.5) * max(abs(norm(v) - 1.5) - step, 0)
    return on_sphere(v, step) * radius / 1.5


def within(domain, value):
    return lambda x: value(x) if domain(x) else np.inf


def l1(x):
    return np.abs(x).sum()


def asymmetry(x):
    return norm(x - x.T)


def envelope_model(x):
    z = cp.Variable(N)
    return 0.7 * cp.norm2(z) + cp.sum_squares(x - z) / (2 * 0.6)


def slope_model(x):
    drops = -np.diff(FALLING, append=0)
    return sum(0.7 * d * cp.sum_largest(cp.abs(x), k + 1) for k, d in enumerate(drops))


def differences(shape, axes):
    """Return a matrix for each axis, which acts on the flattened array."""
    index = np.arange(np.prod(shape)).reshape(shape)
    eye = sp.eye_array(index.size, format="csr")
    ahead = (index.take(np.arange(shape[a]) + 1, a, mode="clip") for a in axes)
    return [eye[each.ravel()] - eye for each in ahead]


def variation(x, isotropic, axes=(0, 1)):
    sizes = np.abs([D @ x.ravel() for D in differences(x.shape, axes)])
    return norm(sizes, axis=0).sum() if isotropic else sizes.sum()


def variation_model(x, isotropic, axes=(0, 1), shape=None):
    flat = cp.vec(x, order="C")
    sizes = cp.abs(cp.vstack([D @ flat for D in differences(shape or x.shape, axes)]))
    return cp.sum(cp.norm(sizes, 2, axis=0) if isotropic else sizes)


def solve_prox(model, v, step):
    """Return the prox by Clarabel."""
    shape = v.shape
    v = v.ravel() if v.ndim > 2 else v  # CVXPY warns of more than two axes.
    x = cp.Variable(v.shape)
    parts = model(x)
    parts = parts if isinstance(parts, list) else [parts]
    constraints = [part for part in parts if isinstance(part, cp.Constraint)]
    cost = sum(part for part in parts if not isinstance(part, cp.Constraint))
    objective = cp.Minimize(step * cost + cp.sum_squares(x - v) / 2)
    cp.Problem(objective, constraints).solve(solver=cp.CLARABEL)
    return x.value.reshape(shape)


def least_squares(X, store=np.asarray):
    y = RESPONSE[: len(X)]
    return Row(
        pf.LeastSquaresLoss(store(X), y),
        lambda x: norm(X @ x - y) ** 2 / 2,
        lambda x: cp.sum_squares(X @ x - y) / 2,
        SMOOTH,
        complex=True,
    )


def quadratic(store):
    return Row(
        pf.Quadratic(store(WIDE.T @ WIDE), C),
        lambda x: norm(WIDE @ x) ** 2 / 2 + C @ x,
        lambda x: cp.sum_squares(WIDE @ x) / 2 + C @ x,
        SMOOTH,
    )


def affine(store):
    return region(
        pf.IndAffine(store(WIDE), C[:3]),
        lambda x: norm(WIDE @ x - C[:3]),
        lambda x: WIDE @ x == C[:3],
        complex=True,
    )


def predictor(function, loss):
    return Row(function, lambda x: loss(TALL @ x).sum(), offers="value gradient")


def image(isotropic):
    return Row(
        pf.TotalVariation2D(0.7, isotropic=isotropic, tol=1e-13),
        lambda x: 0.7 * variation(x, isotropic),
        lambda x: 0.7 * variation_model(x, isotropic),
        shape=(4, 3),
    )


def grid(shape, axes, isotropic=True):
    return Row(
        pf.TotalVariation(0.7, axes=axes, isotropic=isotropic, tol=1e-13),
        lambda x: 0.7 * variation(x, isotropic, axes),
        lambda x: 0.7 * variation_model(x, isotropic, axes, shape),
        shape=shape,
        complex=True,
    )


_rng = np.random.default_rng(1)
TALL, WIDE = _rng.standard_normal((9, N)) / 2, _rng.standard_normal((3, N))
C, RESPONSE = _rng.standard_normal(N), _rng.standard_normal(9)
FRAME = 1.5 * np.linalg.qr(_rng.standard_normal((N, 4)))[0].T
SIGNS, COUNTS = np.sign(RESPONSE), np.arange(9) % 4
W, FALLING = np.array([1, 0, 2, 0.5, 3, 0.25]), np.array([2, 1.5, 1.5, 1, 0.25, 0])
LABELS, GROUPS = list("babcca"), [(0.5, [1, 5]), (2, [0, 2]), (0, [3, 4])]
LOW, HIGH = np.array([-1, -np.inf, 0.1, 0.3, -2, 0]), np.array([1, 0, 9, 0.3, -1, 2])
MATRIX, SQUARE = {"shape": (4, 3)}, {"shape": (3, 3), "symmetric": True}

# fmt: off
ROWS = {
    "Zero": Row(pf.Zero(), lambda x: 0, lambda x: 0, SMOOTH, complex=True),
    "Linear": Row(pf.Linear(C), lambda x: C @ x, lambda x: C @ x, SMOOTH, complex=True),
    "Quadratic": quadratic(np.asarray),
    "Quadratic sparse": quadratic(sp.csr_array),
    "LeastSquaresLoss tall": least_squares(TALL),
    "LeastSquaresLoss wide": least_squares(WIDE),
    "LeastSquaresLoss sparse": least_squares(WIDE, sp.csr_array),
    "LogisticLoss": predictor(
        pf.LogisticLoss(TALL, SIGNS), lambda eta: np.logaddexp(0, -SIGNS * eta)),
    "PoissonLoss": predictor(
        pf.PoissonLoss(TALL, COUNTS), lambda eta: kl_div(COUNTS, np.exp(eta))),
    "HuberLoss": predictor(
        pf.HuberLoss(TALL, RESPONSE, 0.6), lambda eta: huber(0.6, eta - RESPONSE)),
    "SquaredHingeLoss": predictor(
        pf.SquaredHingeLoss(TALL, SIGNS > 0),
        lambda eta: np.maximum(1 - SIGNS * eta, 0) ** 2),
    "NormL1": Row(
        pf.NormL1(0.7), lambda x: 0.7 * l1(x), lambda x: 0.7 * cp.norm1(x),
        complex=True),
    "NormL1 weighted": Row(
        pf.NormL1(0.7, W), lambda x: 0.7 * l1(W * x), lambda x: 0.7 * W @ cp.abs(x),
        complex=True),
    "NormL2": Row(
        pf.NormL2(0.7), lambda x: 0.7 * norm(x), lambda x: 0.7 * cp.norm2(x),
        complex=True),
    "NormLinf": Row(
        pf.NormLinf(0.7), lambda x: 0.7 * abs(x).max(), lambda x: 0.7 * cp.norm_inf(x)),
    "SquaredNormL2": Row(
        pf.SquaredNormL2(0.7), lambda x: 0.35 * x @ x,
        lambda x: 0.35 * cp.sum_squares(x), SMOOTH, complex=True),
    "ElasticNetPenalty": Row(
        pf.ElasticNetPenalty(2, 0.3), lambda x: 0.6 * l1(x) + 0.7 * x @ x,
        lambda x: 0.6 * cp.norm1(x) + 0.7 * cp.sum_squares(x), complex=True),
    "GroupNormL2": Row(
        pf.GroupNormL2(LABELS, 0.7, [0.5, 2, 0]),
        lambda x: sum(0.7 * w * norm(x[g]) for w, g in GROUPS),
        lambda x: sum(0.7 * w * cp.norm2(x[g]) for w, g in GROUPS), complex=True),
    "SparseGroupNorm": Row(
        pf.SparseGroupNorm(LABELS, 0.5, 0.4, [0.5, 2, 0]),
        lambda x: 0.2 * l1(x) + sum(0.3 * w * norm(x[g]) for w, g in GROUPS),
        lambda x: 0.2 * cp.norm1(x) + sum(0.3 * w * cp.norm2(x[g]) for w, g in GROUPS),
        complex=True),
    "SLOPE": Row(
        pf.SLOPE(FALLING, 0.7), lambda x: 0.7 * FALLING[::-1] @ np.sort(abs(x)),
        slope_model),
    "TotalVariation1D": Row(
        pf.TotalVariation1D(0.7), lambda x: 0.7 * l1(np.diff(x)),
        lambda x: 0.7 * cp.tv(x)),
    "TotalVariation1D weighted": Row(
        pf.TotalVariation1D(0.7, W[:5]), lambda x: 0.7 * l1(W[:5] * np.diff(x)),
        lambda x: 0.7 * W[:5] @ cp.abs(cp.diff(x))),
    **{f"TrendFilter of order {k}": Row(
        pf.TrendFilter(0.2, k), lambda x, k=k: 0.2 * l1(np.diff(x, k + 1)),
        lambda x, k=k: 0.2 * cp.norm1(cp.diff(x, k + 1))) for k in range(4)},
    "FusedLasso": Row(
        pf.FusedLasso(0.3, 0.7), lambda x: 0.3 * l1(x) + 0.7 * l1(np.diff(x)),
        lambda x: 0.3 * cp.norm1(x) + 0.7 * cp.tv(x)),
    "TotalVariation": grid((2, 3, 2), (0, 1, 2)),
    "TotalVariation of channels": grid((3, 2, 2), (0, 2), isotropic=False),
    "TotalVariation2D": image(True),
    "TotalVariation2D anisotropic": image(False),
    "Huber": Row(
        pf.Huber(0.7, 0.6), lambda x: 0.7 * huber(0.6, x).sum(),
        lambda x: 0.35 * cp.sum(cp.huber(x, 0.6)), SMOOTH),
    "Hinge": Row(
        pf.Hinge(0.7, C > 0), lambda x: 0.7 * np.maximum(1 - np.sign(C) * x, 0).sum(),
        lambda x: 0.7 * cp.sum(cp.pos(1 - cp.multiply(np.sign(C), x)))),
    "Pinball": Row(
        pf.Pinball(0.5, 0.2), lambda x: np.maximum(0.1 * x, -0.4 * x).sum(),
        lambda x: cp.sum(cp.maximum(0.1 * x, -0.4 * x))),
    "NegLog": Row(
        pf.NegLog(0.7), within(lambda x: x.min() > 0, lambda x: -0.7 * np.log(x).sum()),
        lambda x: -0.7 * cp.sum(cp.log(x)), SMOOTH),
    "NegEntropy": Row(
        pf.NegEntropy(0.7),
        within(lambda x: x.min() >= 0, lambda x: 0.7 * xlogy(x, x).sum()),
        lambda x: -0.7 * cp.sum(cp.entr(x))),
    "KLDivergence": Row(
        pf.KLDivergence(W, 0.7), lambda x: 0.7 * kl_div(x, W).sum(),
        lambda x: [0.7 * cp.sum(cp.kl_div(x[W > 0], W[W > 0])), x[1] == 0]),
    "NormL0": entrywise(pf.NormL0(0.7), lambda a: 0.7 * (a != 0), 1 / 1.4),
    "MCP": entrywise(pf.MCP(0.7, 2.5), mcp, 2.5),
    "SCAD": entrywise(pf.SCAD(0.7, 3.5), scad, 2.5, 3.5, 4.5),
    "LogSum": entrywise(pf.LogSum(0.5, 0.8), lambda a: np.log1p(a / 0.8) / 2, 1.28),
    "IndBox": region(
        pf.IndBox(LOW, HIGH), lambda x: np.maximum(LOW - x, x - HIGH).max(),
        lambda x: [x >= np.maximum(LOW, -1e3), x <= HIGH]),
    "IndNonnegative": region(pf.IndNonnegative(), lambda x: -x.min(), lambda x: x >= 0),
    "IndBallLinf": region(
        pf.IndBallLinf(0.7), lambda x: abs(x).max() - 0.7, lambda x: cp.abs(x) <= 0.7),
    "IndBallL1": region(
        pf.IndBallL1(1.7), lambda x: l1(x) - 1.7, lambda x: cp.norm1(x) <= 1.7),
    "IndBallL2": region(
        pf.IndBallL2(1.7), lambda x: norm(x) - 1.7, lambda x: cp.norm2(x) <= 1.7,
        complex=True),
    "IndBallL0": region(
        pf.IndBallL0(2), lambda x: sorted(abs(x))[-3], search=best_pair),
    "IndSphere": region(
        pf.IndSphere(1.5), lambda x: abs(norm(x) - 1.5), search=on_sphere,
        complex=True),
    "IndSimplex": region(
        pf.IndSimplex(1.7), lambda x: max(-x.min(), abs(x.sum() - 1.7)),
        lambda x: [x >= 0, cp.sum(x) == 1.7]),
    "IndSimplex capped": region(
        pf.IndSimplex(1.7, 0.4),
        lambda x: max(-x.min(), x.max() - 0.4, abs(x.sum() - 1.7)),
        lambda x: [x >= 0, x <= 0.4, cp.sum(x) == 1.7]),
    "IndIsotonic": region(
        pf.IndIsotonic(), lambda x: -np.diff(x).min(), lambda x: cp.diff(x) >= 0),
    "IndIsotonic falling": region(
        pf.IndIsotonic(False), lambda x: np.diff(x).max(), lambda x: cp.diff(x) <= 0),
    "IndSecondOrderCone": region(
        pf.IndSecondOrderCone(), lambda x: norm(x[1:]) - x[0],
        lambda x: cp.norm2(x[1:]) <= x[0]),
    "IndHalfspace": region(
        pf.IndHalfspace(C, -0.7), lambda x: C @ x + 0.7, lambda x: C @ x <= -0.7),
    "IndHyperplane": region(
        pf.IndHyperplane(C, 0.7), lambda x: abs(C @ x - 0.7), lambda x: C @ x == 0.7),
    "IndAffine": affine(np.asarray),
    "IndAffine sparse": affine(sp.csr_array),
    "NuclearNorm": Row(
        pf.NuclearNorm(0.7), lambda x: 0.7 * svdvals(x).sum(),
        lambda x: 0.7 * cp.normNuc(x), shape=(3, 4), complex=True),
    "IndBallNuclear": region(
        pf.IndBallNuclear(1.7), lambda x: svdvals(x).sum() - 1.7,
        lambda x: cp.normNuc(x) <= 1.7, complex=True, **MATRIX),
    "IndBallRank": region(
        pf.IndBallRank(2), lambda x: svdvals(x)[2],
        search=best_rank_two, complex=True, **MATRIX),
    "IndPSD": region(
        pf.IndPSD(), lambda x: max(asymmetry(x), -eigvalsh(x)[0]),
        lambda x: [x == x.T, x >> 0], **SQUARE),
    "NegLogDet": Row(
        pf.NegLogDet(0.7),
        within(lambda x: asymmetry(x) < 1e-11 < eigvalsh(x)[0],
               lambda x: -0.7 * np.linalg.slogdet(x)[1]),
        lambda x: [x == x.T, -0.7 * cp.log_det(x)], SMOOTH, **SQUARE),
    "SingularValueLift": Row(
        pf.SingularValueLift(pf.NormLinf(0.7)), lambda x: 0.7 * norm(x, 2),
        lambda x: 0.7 * cp.sigma_max(x), complex=True, **MATRIX),
    "SingularValueLift smooth": Row(
        pf.SingularValueLift(pf.SquaredNormL2(3)), lambda x: 1.5 * norm(x) ** 2,
        lambda x: 1.5 * cp.sum_squares(x), SMOOTH, complex=True, **MATRIX),
    "SingularValueLift set": region(
        pf.SingularValueLift(pf.IndBallLinf(0.7)), lambda x: norm(x, 2) - 0.7,
        lambda x: cp.sigma_max(x) <= 0.7, complex=True, **MATRIX),
    "EigenvalueLift": region(
        pf.EigenvalueLift(pf.IndSimplex()),
        lambda x: max(asymmetry(x), -eigvalsh(x)[0], abs(np.trace(x) - 1)),
        lambda x: [x == x.T, x >> 0, cp.trace(x) == 1], **SQUARE),
    "Scale": Row(
        3 * pf.Huber(), lambda x: 3 * huber(1, x).sum(),
        lambda x: 1.5 * cp.sum(cp.huber(x)), SMOOTH),
    "Tilt": Row(
        pf.Tilt(pf.Huber(), C, 2), lambda x: huber(1, x).sum() + C @ x + 2,
        lambda x: cp.sum(cp.huber(x)) / 2 + C @ x, SMOOTH),
    "Regularize": Row(
        pf.Regularize(pf.Huber(), 3, C),
        lambda x: huber(1, x).sum() + 1.5 * norm(x - C) ** 2,
        lambda x: cp.sum(cp.huber(x)) / 2 + 1.5 * cp.sum_squares(x - C), SMOOTH),
    "Sum": Row(
        pf.Huber() + pf.LeastSquaresLoss(TALL, RESPONSE),
        lambda x: huber(1, x).sum() + norm(TALL @ x - RESPONSE) ** 2 / 2,
        offers="value gradient"),
    "Translate": Row(
        pf.Translate(pf.Huber(), C), lambda x: huber(1, x - C).sum(),
        lambda x: cp.sum(cp.huber(x - C)) / 2, SMOOTH),
    "Precompose number": Row(
        pf.Precompose(pf.Huber(), -1.7, C), lambda x: huber(1, C - 1.7 * x).sum(),
        lambda x: cp.sum(cp.huber(C - 1.7 * x)) / 2, SMOOTH),
    "Precompose frame": Row(
        pf.Precompose(pf.Huber(), FRAME, C[:4]),
        lambda x: huber(1, FRAME @ x + C[:4]).sum(),
        lambda x: cp.sum(cp.huber(FRAME @ x + C[:4])) / 2, SMOOTH),
    "Precompose matrix": predictor(
        pf.Precompose(pf.Huber(), TALL, 0.3), lambda eta: huber(1, eta + 0.3)),
    "Conjugate": Row(
        pf.Conjugate(pf.Huber(2)),
        within(lambda x: abs(x).max() <= 2 + 1e-11, lambda x: x @ x / 4),
        lambda x: [cp.sum_squares(x) / 4, cp.abs(x) <= 2], "prox"),
    "MoreauEnvelope": Row(
        pf.MoreauEnvelope(pf.NormL2(0.7), 0.6), lambda x: huber(0.42, norm(x)) / 0.6,
        envelope_model, SMOOTH, complex=True),
    "Distance": Row(
        pf.Distance(pf.IndNonnegative(), 0.7), lambda x: 0.7 * norm(np.minimum(x, 0)),
        lambda x: 0.7 * cp.norm2(cp.neg(x))),
    "Distance non-convex": Row(
        pf.Distance(pf.IndSphere(1.5)), lambda x: abs(norm(x) - 1.5),
        search=distance_from_sphere_prox, convex=False, complex=True),
    "SeparableSum": Row(
        pf.SeparableSum([pf.Huber(), pf.SquaredNormL2(3)], [4, 2]),
        lambda x: huber(1, x[:4]).sum() + 1.5 * x[4:] @ x[4:],
        lambda x: cp.sum(cp.huber(x[:4])) / 2 + 1.5 * cp.sum_squares(x[4:]), SMOOTH),
    "AlongAxis": Row(
        pf.AlongAxis(pf.NormL2(0.7), 0), lambda x: 0.7 * norm(x, axis=0).sum(),
        lambda x: 0.7 * cp.sum(cp.norm(x, 2, axis=0)), complex=True, **MATRIX),
}
# fmt: on

"""Refute a certificate by finding a point that beats the fit by more than its gap.

Any feasible point bounds the optimum from above, so a poor rival can only miss a
fault, never invent one. Rivals come from Newton's method, started at the fit, and for
plain least squares from Clarabel too.
"""

import clarabel
import numpy as np
import scipy.sparse as sp

from hunt.objective import LONG, Gaussian, Objective

# The share of the objective that a gap may be out by, for its own rounding.
SLACK = 1e-9


class Judge:
    @np.errstate(all="ignore")
    def __init__(self, problem):
        self.objective = Objective(problem)
        self.floor = self.objective.floor()
        options = problem.options
        grouped = "feature_groups" in options or "multitask" in options
        self.is_quadratic = isinstance(self.objective.loss, Gaussian) and not grouped

    @np.errstate(all="ignore")
    def errors(self, models, use_clarabel=True):
        """Return a lower bound on the true gap of each model. They share one alpha."""
        f, alpha = self.objective, models[0].alpha
        points = [f.point(model) for model in models]
        values = [f.value(point, alpha) for point in points]
        rivals = [points[np.argmin(values)]]
        if self.is_quadratic and use_clarabel:
            rivals.append(by_clarabel(f, alpha))
        best = polish(f, alpha, min(rivals, key=lambda point: f.value(point, alpha)))
        return [
            float((value - best - f.rounding(point)) / max(value, self.floor, 1e-300))
            if np.array_equal(point, f.clip(point))
            else np.inf
            for point, value in zip(points, values, strict=True)
        ]


def is_refuted(model, error):
    return not error <= model.gap + SLACK


def polish(f, alpha, point, rounds=8):
    """Return the least value that a few rounds of descent from the point reach."""
    value = f.value(point, alpha)
    Z = f.Z.astype(float)
    for _ in range(rounds):
        before = value
        # The first lets features in and out, and the second settles those that are in.
        for method in (gradient_trials, newton_trials):
            for trial in method(f, Z, alpha, point, 1e-12 * value):
                if (reached := f.value(trial, alpha)) < value:
                    point, value = trial, reached
                    break
        if not before - value > SLACK / 10 * value:
            break
    return value


def gradient_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter proximal gradient steps, with a length for each block."""
    eta = f.eta(point)
    gradient = Z.T @ f.loss.gradient(eta).astype(float)
    variance = f.loss.variance(eta) if hasattr(f.loss, "variance") else 1
    curvature = (Z**2).T @ (f.w[:, None] * variance).astype(float)
    scale = np.where(f.scale > 0, f.scale, 1)
    lasso, ridge = (alpha * v[f.block] * (f.scale > 0) for v in (f.lasso, f.ridge))
    bound = f.block_sums(curvature / scale**2)[f.block]
    step = np.where(bound > 0, 1 / bound, 0)
    for _ in range(8):
        moved = scale * point - step * gradient / scale
        norms = np.sqrt(f.block_sums(moved**2))[f.block]
        kept = np.where(norms > step * lasso, 1 - step * lasso / norms, 0)
        trial = f.clip(moved * kept / (1 + step * ridge) / scale)
        if not (bound * (scale * (trial - point)) ** 2).sum() > negligible:
            return
        yield trial
        step = step / 5


def newton_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter Newton steps in the entries where the objective is smooth."""
    norms = np.sqrt(f.block_sums((f.scale * point) ** 2))[f.block]
    lasso, ridge = alpha * f.lasso[f.block], alpha * f.ridge[f.block]
    kinked = lasso * f.scale > 0
    free = (f.lower < point) & (point < f.upper) & ((norms > 0) | ~kinked)
    rows, outputs = np.nonzero(free)
    eta, scale, block = f.eta(point), f.scale[rows, 0], f.block[free]
    norms = np.where(norms > 0, norms, np.inf)[free]
    bend = lasso[free] / norms
    diagonal = (bend + ridge[free]) * scale**2
    gradient = (f.Z.T @ f.loss.gradient(eta))[free] + diagonal * point[free]
    radial = (np.sqrt(bend) * scale**2 * point[free] / norms).astype(float)
    within = np.diag(diagonal.astype(float)) - np.outer(radial, radial)
    within *= block[:, None] == block
    # The norm of a lone entry is straight, which rounding would hide.
    lone = np.flatnonzero(np.bincount(block)[block] == 1)
    within[lone, lone] = (ridge[free] * scale**2)[lone]
    hessian = f.loss.hessian(eta, Z[:, rows], outputs) + within
    sizes = hessian.diagonal()
    units = np.where(sizes > 0, sizes, np.inf) ** -0.5
    damped = units[:, None] * hessian * units + 1e-13 * np.eye(len(units))
    direction = np.zeros_like(point)
    direction[free] = -units * np.linalg.solve(damped, units * gradient.astype(float))
    gain = -gradient @ direction[free]
    # Along a flat direction, only the way to the first kink or bound is any good.
    walls = np.array([f.lower, f.upper, np.where(kinked, 0, np.inf)])
    reach = ((walls - point) / direction)[:, free]
    first = reach[reach > 0].min(initial=1) * (1 + 1e-12)
    lengths = 0.2 ** np.arange(8)
    for length in np.r_[lengths[lengths > first][:3], first * lengths]:
        if not length * gain > negligible:
            return
        trial = point + length * direction
        crossed = f.block_sums(f.scale**2 * trial * point)[f.block] < 0
        yield f.clip(np.where(crossed & kinked, 0, trial))


def by_clarabel(f, alpha):
    """Return an interior-point solution of a plain least-squares problem."""
    point = np.zeros(f.block.shape, LONG)
    point[-1] = f.has_intercept * f.loss.null_intercept(f.offset)
    root = np.sqrt(f.w)[:, None]
    Z = (root * f.Z[:, :-1]).astype(float)
    target = (root * (f.loss.y - f.eta(point))).astype(float)[:, 0]
    scale, p = f.scale[:-1, 0].astype(float), Z.shape[1]

    # The variables are x, for columns and a target of unit norm, and t ≥ |x|.
    norms, size = np.linalg.norm(Z, axis=0), np.linalg.norm(target) or 1
    norms[norms == 0] = 1
    Z /= norms
    ridge = np.minimum(alpha * f.ridge[:p] * (scale / norms) ** 2, 1e8)
    lasso = np.clip(alpha * f.lasso[:p] * scale / norms / size, 1e-14, 1e4)
    P = np.zeros((2 * p, 2 * p))
    P[:p, :p] = np.triu(Z.T @ Z + np.diag(ridge))
    A = np.kron([[1, -1], [-1, -1], [1, 0], [-1, 0]], np.eye(p))
    b = np.r_[np.zeros(2 * p), f.upper[:p, 0], -f.lower[:p, 0]] * np.tile(norms, 4)
    near = b < 1e6 * size
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.max_iter = False, 1, 50
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-13
    solver = clarabel.DefaultSolver(
        sp.csc_matrix(P),
        np.r_[-Z.T @ target / size, lasso],
        sp.csc_matrix(A[near]),
        b[near] / size,
        [clarabel.NonnegativeConeT(int(near.sum()))],
        settings,
    )
    point[:p, 0] = np.nan_to_num(solver.solve().x[:p]) * size / norms
    return f.clip(point)

"""Points that may beat a fit: steps of descent from it, and Clarabel's solution."""

import clarabel
import numpy as np
import scipy.sparse as sp

from hunt.losses import LONG
from hunt.penalties import Fused, Norms, Sorted


def slopes(f, Z, point):
    """Return the loss's gradient, and roughly the diagonal of its Hessian."""
    eta = f.eta(point)
    variance = f.loss.variance(eta) if hasattr(f.loss, "variance") else 1
    curvature = (Z**2).T @ (f.w[:, None] * variance).astype(float)
    return Z.T @ f.loss.gradient(eta).astype(float), curvature


def newton_step(hessian, gradient):
    sizes = hessian.diagonal()
    units = np.where(sizes > 0, sizes, np.inf) ** -0.5
    damped = units[:, None] * hessian * units + 1e-13 * np.eye(len(units))
    return -units * np.linalg.solve(damped, units * gradient.astype(float))


def lengths(reach, gain, negligible):
    """Return a few step lengths past the first kink, then ever shorter ones."""
    first = reach[reach > 0].min(initial=1) * (1 + 1e-12)
    shares = 0.2 ** np.arange(8)
    tried = np.r_[shares[shares > first][:3], first * shares]
    return tried[tried * gain > negligible]


def gradient_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter proximal gradient steps, with a length for each block."""
    h, (gradient, curvature) = f.penalty, slopes(f, Z, point)
    scale = np.where(f.scale > 0, f.scale, 1)
    lasso, within, ridge = (
        alpha * v[h.block] * (f.scale > 0) for v in (h.lasso, h.within, h.ridge)
    )
    signs = np.where(f.lower == 0, 0, -np.inf), np.where(f.upper == 0, 0, np.inf)
    bound = h.block_sums(curvature / scale**2)[h.block]
    step = np.where(bound > 0, 1 / bound, 0)
    for _ in range(8):
        moved = scale * point - step * gradient / scale
        moved = np.clip(moved - np.clip(moved, -step * within, step * within), *signs)
        norms = np.sqrt(h.block_sums(moved**2 * (f.scale > 0)))[h.block]
        kept = np.where(norms > step * lasso, 1 - step * lasso / norms, 0)
        kept[lasso == 0] = 1
        trial = f.clip(moved * kept / (1 + step * ridge) / scale)
        if not (bound * (scale * (trial - point)) ** 2).sum() > negligible:
            return
        yield trial
        step = step / 5


def newton_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter Newton steps in the entries where the objective is smooth."""
    h = f.penalty
    norms = np.sqrt(h.block_sums((f.scale * point) ** 2))[h.block]
    lasso, ridge = alpha * h.lasso[h.block], alpha * h.ridge[h.block]
    kinked = lasso * f.scale > 0
    free = (f.lower < point) & (point < f.upper) & ((norms > 0) | ~kinked)
    sharpness = alpha * h.within[h.block] * f.scale
    free &= (point != 0) | (sharpness == 0)
    rows, outputs = np.nonzero(free)
    eta, scale, block = f.eta(point), f.scale[rows, 0], h.block[free]
    norms = np.where(norms > 0, norms, np.inf)[free]
    bend = lasso[free] / norms
    diagonal = (bend + ridge[free]) * scale**2
    gradient = (f.Z.T @ f.loss.gradient(eta))[free] + diagonal * point[free]
    gradient += (sharpness * np.sign(point))[free]
    radial = (np.sqrt(bend) * scale**2 * point[free] / norms).astype(float)
    within = np.diag(diagonal.astype(float)) - np.outer(radial, radial)
    within *= block[:, None] == block
    # The norm of a lone entry is straight, which rounding would hide.
    lone = np.flatnonzero(np.bincount(block)[block] == 1)
    within[lone, lone] = (ridge[free] * scale**2)[lone]
    hessian = f.loss.hessian(eta, Z[:, rows], outputs) + within
    direction = np.zeros_like(point)
    direction[free] = newton_step(hessian, gradient)
    gain = -gradient @ direction[free]
    # Along a flat direction, only the way to the first kink or bound is any good.
    walls = np.array([f.lower, f.upper, np.where(kinked | (sharpness > 0), 0, np.inf)])
    reach = ((walls - point) / direction)[:, free]
    for length in lengths(reach, gain, negligible):
        trial = point + length * direction
        crossed = h.block_sums(f.scale**2 * trial * point)[h.block] < 0
        trial[(trial * point < 0) & (sharpness > 0)] = 0
        yield f.clip(np.where(crossed & kinked, 0, trial))


def sorted_gradient_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter proximal gradient steps for SLOPE."""
    gradient, curvature = slopes(f, Z, point)
    ridge = alpha * f.penalty.ridge * f.penalty.factor * f.scale**2
    gradient, curvature = gradient + ridge * point, curvature + ridge
    penalised = f.scale * f.penalty.factor > 0
    scale = np.where(penalised, f.scale * f.penalty.factor, 1)
    bound = curvature / scale**2
    bound[penalised] = shared = bound[penalised].max(initial=0) or 1
    for length in 0.2 ** np.arange(8):
        step = np.where(bound > 0, length / bound, 0)
        moved = scale * point - step * gradient / scale
        moved[penalised] = f.penalty.prox(moved[penalised], alpha * length / shared)
        trial = f.clip(moved / scale)
        if not (bound * (scale * (trial - point)) ** 2).sum() > negligible:
            return
        yield trial


def cluster_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter Newton steps for SLOPE that keep equal magnitudes equal."""
    h, scale = f.penalty, (f.scale * f.penalty.factor)[:-1, 0]
    sizes = abs(scale * point[:-1, 0])
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    sizes = sizes[order]
    leads = sizes < np.r_[np.inf, sizes[:-1]] * (1 - 1e-12)
    cluster, m = leads.cumsum() - 1, leads.sum()
    free = np.r_[alpha * scale == 0, f.has_intercept]
    free[order] = False
    free &= (f.lower < f.upper)[:, 0]
    # A variable for each cluster's magnitude, and one for each free entry.
    basis = np.c_[np.zeros((len(point), m)), np.eye(len(point))[:, free]].astype(LONG)
    basis[order, cluster] = np.sign(point[order, 0]) / scale[order]
    eta, count = f.eta(point), basis.shape[1]
    gradient = basis.T @ (f.Z.T @ f.loss.gradient(eta))[:, 0]
    ridge = alpha * h.ridge / h.factor[order, 0]
    np.add.at(gradient, cluster, alpha * h.weights[: len(order)] + ridge * sizes)
    hessian = f.loss.hessian(eta, Z @ basis.astype(float), np.zeros(count, int))
    hessian += np.diag(np.bincount(cluster, ridge.astype(float), count))
    step = newton_step(hessian, gradient)
    reach = -np.diff(sizes[leads], append=0) / np.diff(step[:m], append=0)
    for length in lengths(reach, -gradient @ step, negligible):
        trial = point + length * (basis @ step)[:, None]
        yield np.where((trial * point < 0) & ~free[:, None], 0, trial)


def along_chain(f, alpha, point):
    """Return the chain's scaled values, their steps' signs, and the smooth slopes."""
    h, scale = f.penalty, f.scale[f.penalty.chain, 0]
    x = scale * point[h.chain, 0]
    rises = np.sign(np.diff(x)) * (abs(np.diff(x)) > 1e-12 * abs(x[1:]))
    gradient = (f.Z.T @ f.loss.gradient(f.eta(point)))[:, 0]
    smooth = h.ridge * x + h.weights * np.sign(x)
    smooth -= h.edge * np.diff(np.r_[0, rises, 0])[: len(x)]
    gradient[h.chain] += alpha * scale * smooth
    return x, rises, gradient


def stretch_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter moves of the stretch of the chain that gains fastest."""
    h, (x, rises, gradient) = f.penalty, along_chain(f, alpha, point)
    if not len(x):
        return
    scale, (i, j) = f.scale[h.chain, 0], np.triu_indices(len(x) + 1, 1)
    sums = np.r_[0, np.cumsum(gradient[h.chain] / scale)]
    held = np.r_[0, np.cumsum(h.weights * (x == 0))]
    ties = h.edge * np.r_[0, rises == 0, 0]
    gains = abs(sums[j] - sums[i]) - alpha * (held[j] - held[i] + ties[i] + ties[j])
    gain, i, j = gains.max(), i[gains.argmax()], j[gains.argmax()]
    direction = np.zeros_like(point)
    direction[h.chain[i:j], 0] = np.sign(sums[i] - sums[j]) / scale[i:j]
    column = Z @ direction.astype(float)
    curvature = f.loss.hessian(f.eta(point), column, np.zeros(1, int))[0, 0]
    curvature += alpha * h.ridge[i:j].sum()
    longest = gain / curvature if curvature > 0 else abs(x).max()
    for length in longest * 0.2 ** np.arange(8):
        if gain > 0 and length * gain > negligible:
            yield f.clip(point + length * direction)


def segment_trials(f, Z, alpha, point, negligible):
    """Yield ever shorter Newton steps that keep equal neighbours equal."""
    h, (x, rises, gradient) = f.penalty, along_chain(f, alpha, point)
    segment = np.r_[0, np.cumsum(rises != 0)][: len(x)]
    members = segment[:, None] == np.unique(segment[x != 0])
    free = (f.lower < f.upper)[:, 0]
    free[h.chain] = False
    m, eye = members.shape[1], np.eye(len(point))
    basis = np.c_[np.zeros((len(point), m)), eye[:, free]].astype(LONG)
    basis[h.chain, :m] = members / f.scale[h.chain]
    outputs = np.zeros(basis.shape[1], int)
    hessian = f.loss.hessian(f.eta(point), Z @ basis.astype(float), outputs)
    hessian[:m, :m] += np.diag(alpha * h.ridge @ members)
    step = newton_step(hessian, gradient @ basis)
    move = members @ step[:m]
    reach = -np.r_[x / move, np.diff(x) / np.diff(move)]
    for length in lengths(reach, -gradient @ basis @ step, negligible):
        yield f.clip(point + length * (basis @ step)[:, None])


# The first of each pair lets features in and out, and the second settles those in.
DESCENTS = {
    Norms: (gradient_trials, newton_trials),
    Sorted: (sorted_gradient_trials, cluster_trials),
    Fused: (stretch_trials, segment_trials),
}


def by_clarabel(f, alpha):
    """Return an interior-point solution of a plain least-squares problem."""
    h, point = f.penalty, np.zeros(f.lower.shape, LONG)
    point[-1] = f.has_intercept * f.loss.null_intercept(f.offset)
    root = np.sqrt(f.w)[:, None]
    Z = (root * f.Z[:, :-1]).astype(float)
    target = (root * (f.loss.y - f.eta(point))).astype(float)[:, 0]
    scale, p = f.scale[:-1, 0].astype(float), Z.shape[1]

    # The variables are x, for columns and a target of unit norm, and t ≥ |x|.
    norms, size = np.linalg.norm(Z, axis=0), np.linalg.norm(target) or 1
    norms[norms == 0] = 1
    Z /= norms
    ridge = np.minimum(alpha * h.ridge[:p] * (scale / norms) ** 2, 1e8)
    lasso = np.clip(alpha * h.lasso[:p] * scale / norms / size, 1e-14, 1e4)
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

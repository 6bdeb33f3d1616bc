"""Problems of every family, and ways to judge a fit that share no code with it."""

import warnings

import numpy as np
from scipy.special import expit, huber, logsumexp, softmax, xlogy

import proxfast as pf

GROUPS = np.array(list("cabacbdc"))
KINDS = {
    "logistic": {"family": "logistic"},
    "poisson": {"family": "poisson"},
    "gamma": {"family": "gamma"},
    "tweedie": {"family": pf.families.Tweedie(1.4)},
    "negative binomial": {"family": pf.families.NegativeBinomial(2.5)},
    "multinomial": {"family": "multinomial"},
    "efron": {"family": "cox"},
    "breslow": {"family": "cox", "ties": "breslow"},
    "multitask": {"multitask": True},
    "multitask multinomial": {"family": "multinomial", "multitask": True},
    "group": {"feature_groups": GROUPS},
    "group multitask": {"feature_groups": GROUPS, "multitask": True},
    "group logistic": {"family": "logistic", "feature_groups": GROUPS},
    "group poisson": {"family": "poisson", "feature_groups": GROUPS},
    "group multinomial": {"family": "multinomial", "feature_groups": GROUPS},
    "group cox": {"family": "cox", "feature_groups": GROUPS},
}


def name_of(options):
    family = options.get("family", "gaussian")
    return getattr(family, "name", family)


def features(n=60, p=8, seed=0):
    """Return correlated, uncentred columns with some zeros."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + 0.3
    return X * (rng.random((n, p)) < 0.7)


def response(X, options, seed=0):
    """Return a y for these options. Survival times have ties."""
    rng, n = np.random.default_rng(seed), len(X)
    eta = X[:, :3] @ [[1, -0.5, 0], [-0.8, 0, 0.7], [0.5, 0.6, -0.6]]
    match name_of(options):
        case "logistic":
            return (rng.random(n) < expit(eta[:, 0])).astype(int)
        case "multinomial":
            return (eta + rng.gumbel(size=(n, 3))).argmax(axis=1)
        case "poisson":
            return rng.poisson(np.exp(0.5 * eta[:, 0] + 0.5))
        case "gamma":
            return rng.gamma(2, np.exp(0.5 * eta[:, 0] + 0.5) / 2)
        case "tweedie":
            return rng.gamma(2 * rng.poisson(np.exp(0.5 * eta[:, 0])), 0.7)
        case "negative_binomial":
            return rng.poisson(rng.gamma(2, np.exp(0.5 * eta[:, 0] + 0.5) / 2))
        case "cox":
            time = np.ceil(4 * rng.exponential(np.exp(-eta[:, 0])))
            return np.c_[time, rng.random(n) < 0.7]
    y = eta + 1 + 0.5 * rng.standard_normal((n, 3))
    return y if options.get("multitask") else y[:, 0]


def problem(options, n=60, p=8, seed=0):
    X = features(n, p, seed)
    return X, response(X, options, seed)


def row_options(options, n=60):
    """Return integer weights, some of them zero, and an offset for each output."""
    rng = np.random.default_rng(1)
    several = options.get("multitask") or options.get("family") == "multinomial"
    offset = 0.3 * rng.standard_normal((n, 3) if several else n)
    return {"sample_weight": rng.integers(0, 4, n), "offset": offset}


def cox_terms(y, w, ties, strata=None):
    """Return c, M and k, for a summed loss of c·log(M·exp(η)) − Σ w·event·η − k."""
    (*start, time, event), c, M, k = y.T, [], [], 0
    strata = np.zeros(len(y)) if strata is None else strata
    for stratum, t in np.unique(np.c_[strata, time][event * w > 0], axis=0):
        at_risk = (strata == stratum) & (time >= t) & (start[0] < t if start else True)
        tied = at_risk & (time == t) & (event * w > 0)
        d, W = tied.sum(), w[tied].sum()
        for fraction in np.arange(d) / d * (ties == "efron"):
            c.append(W / d)
            M.append(w * (at_risk - fraction * tied))
            k += W / d * np.log(W * (1 - fraction))
    return np.array(c), np.array(M), k


def loss(options, y, w, eta):
    """Return half the mean deviance, for an η of shape n × outputs."""
    first = eta[:, 0]
    match name_of(options):
        case "logistic":
            rows = np.logaddexp(0, (1 - 2 * y) * first)
        case "multinomial":
            rows = logsumexp(eta, axis=1) - eta[np.arange(len(y)), y]
        case "poisson":
            rows = xlogy(y, y) - y * first - y + np.exp(first)
        case "gamma":
            rows = y * np.exp(-first) - 1 + first - np.log(y)
        case "tweedie":
            a, b = options["family"].power - 1, 2 - options["family"].power
            rows = y * np.exp(-a * first) / a + np.exp(b * first) / b - y**b / (a * b)
        case "negative_binomial":
            size, mu = options["family"].size, np.exp(first)
            rows = xlogy(y, y / mu) - (y + size) * np.log((y + size) / (mu + size))
        case "cox":
            c, M, k = cox_terms(
                y, w, options.get("ties", "efron"), options.get("strata")
            )
            return (c @ np.log(M @ np.exp(first)) - w * y[:, -1] @ first - k) / w.sum()
        case "huber":
            rows = huber(options["family"].delta, y - first)
        case "gaussian":
            rows = ((y.reshape(eta.shape) - eta) ** 2).sum(axis=1) / 2
    return w @ rows / w.sum()


def mean(options, eta):
    """Return the expected y, or class indicators, for an η of shape n × outputs."""
    links = {
        "logistic": expit,
        "multinomial": lambda eta: softmax(eta, axis=1),
        "poisson": np.exp,
        "gamma": np.exp,
        "tweedie": np.exp,
        "negative_binomial": np.exp,
        "cox": np.exp,
    }
    return links.get(name_of(options), np.asarray)(eta)


def target(options, y):
    """Return what `mean` estimates."""
    if options.get("family") == "multinomial":
        return np.eye(3)[y]
    return y.reshape(len(y), -1)


def sorted_l1(slope, B, factor):
    import cvxpy as cp

    sizes = cp.vec(cp.abs(cp.multiply(factor[:, None], B)), order="C")
    return slope.lam * cp.dotsort(sizes, np.repeat(slope.weights, B.shape[1]))


def fused_norm(fused, B, factor):
    import cvxpy as cp

    variation = cp.norm1(cp.diff(B[np.flatnonzero(factor), 0]))
    return fused.lam * factor @ cp.abs(B[:, 0]) + fused.lam_tv * variation


def sparse_groups(f, x, axis=0):
    """Return the norm of each column of x, or with no axis that of whole rows."""
    import cvxpy as cp

    labels = np.unique(f.groups)
    weights = np.ones(len(labels)) if f.weights is None else f.weights
    euclidean = sum(
        w * cp.sum(cp.pnorm(x[f.groups == label], 2, axis))
        for label, w in zip(labels, weights, strict=True)
    )
    return f.lam * (f.l1_ratio * cp.sum(cp.abs(x)) + (1 - f.l1_ratio) * euclidean)


# The norm that each `penalty` stands for, as a CVXPY expression.
NORMS = {pf.SLOPE: sorted_l1, pf.FusedLasso: fused_norm}


class Objective:
    """The documented objective, for the options of `fit`. Classes count from 0.

    Without an alpha of its own, it judges each model at the model's.
    """

    def __init__(self, X, y, alpha=None, **options):
        self.X, self.y, self.alpha, self.options = X, np.asarray(y), alpha, options
        n, p = X.shape
        self.family = name_of(options)
        self.k = 1 if self.family == "cox" else target(options, self.y).shape[1]
        self.has_intercept = options.get("fit_intercept", True) and self.family != "cox"
        self.w = np.asarray(options.get("sample_weight", np.ones(n)), float)
        self.offset = np.reshape(options.get("offset", np.zeros(n)), (n, -1))
        self.l1_ratio, self.scale = options.get("l1_ratio", 1), np.ones((p, 1))
        if options.get("standardize"):
            shares = self.w / self.w.sum()
            self.scale = np.sqrt(shares @ (X - shares @ X) ** 2)[:, None]
        labels = options.get("feature_groups", range(p))
        _, self.group, self.sizes = np.unique(
            labels, return_inverse=True, return_counts=True
        )
        factor = np.broadcast_to(options.get("penalty_factor", 1.0), len(self.sizes))
        self.factor = np.where(np.isinf(factor), 0, factor)
        excluded = np.isinf(factor)[self.group]
        lower, upper = options.get("bounds", (None, None))
        self.lower = np.where(excluded, 0, -np.inf if lower is None else lower)[:, None]
        self.upper = np.where(excluded, 0, np.inf if upper is None else upper)[:, None]

    def __call__(self, model):
        B = np.atleast_2d(model.coef).T
        assert np.all((self.lower <= B) & (self.upper >= B))
        assert self.options.get("fit_intercept", True) or not np.any(model.intercept)
        alpha = model.alpha if self.alpha is None else self.alpha
        return self.value(alpha, B, model.intercept)

    def value(self, alpha, B, intercept):
        """Return the objective, for a B of shape features × outputs."""
        total = loss(self.options, self.y, self.w, self.X @ B + intercept + self.offset)
        norms = self.group_norms(self.scale * B)
        if isinstance(penalty := self.options.get("penalty"), pf.SparseGroupNorm):
            axis = None if self.options.get("multitask") else 0
            x = self.factor[:, None] * self.scale * B
            norm = sparse_groups(penalty, x, axis).value
        elif penalty:
            norm = NORMS[type(penalty)](penalty, self.scale * B, self.factor).value
        else:
            norm = np.sum(self.factor * np.sqrt(self.sizes) @ norms)
        ridge = np.sum((1 - self.l1_ratio) * self.factor @ norms**2) / 2
        return total + alpha * (self.l1_ratio * norm + ridge)

    def group_norms(self, B):
        """Return each group's norm in each output, or under multitask in all."""
        squares = np.zeros((len(self.sizes), self.k))
        np.add.at(squares, self.group, B**2)
        if self.options.get("multitask"):
            squares = squares.sum(axis=1, keepdims=True)
        return np.sqrt(squares)

    def least(self, alpha=None):
        """Return the value at CVXPY's solution, which is never below the optimum."""
        import cvxpy as cp

        alpha = self.alpha if alpha is None else alpha
        (n, p), free = self.X.shape, self.has_intercept
        units = np.where(self.X.std(axis=0) > 0, self.X.std(axis=0), 1)[:, None]
        centre = free * self.X.mean(axis=0)
        V, b = cp.Variable((p, self.k)), cp.Variable((1, self.k))
        eta = (self.X - centre) / units.T @ V + np.ones((n, 1)) @ b + self.offset
        total, constraints = self._cvxpy_loss(eta), [] if free else [b == 0]
        if alpha and self.factor.any():
            total += alpha * self._cvxpy_penalty(cp.multiply(self.scale / units, V))
        fixed = (self.lower == self.upper)[:, 0]
        if fixed.any():
            constraints.append(V[fixed] == (self.lower * units)[fixed])
        for sign, limit in (-1, self.lower * units), (1, self.upper * units):
            if (held := np.isfinite(limit[:, 0]) & ~fixed).any():
                constraints.append(sign * V[held] <= sign * limit[held])
        # Exponential cones cannot be solved as closely.
        tol = 1e-11 if self.family == "gaussian" else 1e-10
        tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tol)
        with warnings.catch_warnings(action="ignore"):
            cp.Problem(cp.Minimize(total), constraints).solve("CLARABEL", **tight)
        B = np.clip(V.value / units, self.lower, self.upper)
        return self.value(alpha, B, free * b.value - centre @ B)

    def _cvxpy_loss(self, eta):
        """Return the loss, up to a constant."""
        import cvxpy as cp

        y, w, first = self.y, self.w, eta[:, 0]
        match self.family:
            case "logistic":
                total = w @ cp.logistic(cp.multiply(1 - 2 * y, first))
            case "multinomial":
                own = cp.sum(cp.multiply(target(self.options, y), eta), axis=1)
                total = w @ (cp.log_sum_exp(eta, axis=1) - own)
            case "poisson":
                total = w @ (cp.exp(first) - cp.multiply(y, first))
            case "gamma":
                total = w @ (cp.exp(np.log(y) - first) + first)
            case "tweedie":
                a, some = self.options["family"].power - 1, y > 0
                total = w @ cp.exp((1 - a) * first) / (1 - a)
                total += (w * y)[some] @ cp.exp(-a * first[some]) / a
            case "negative_binomial":
                size = self.options["family"].size
                total = w * (y + size) @ cp.logistic(first - np.log(size))
                total -= w * y @ first
            case "cox":
                c, M, _ = cox_terms(y, w, self.options.get("ties", "efron"))
                logs = [cp.log_sum_exp(first[m > 0] + np.log(m[m > 0])) for m in M]
                total = c @ cp.hstack(logs) - w * y[:, 1] @ first
            case "gaussian":
                total = cp.sum(w @ cp.square(y.reshape(len(y), -1) - eta)) / 2
        return total / w.sum()

    def _cvxpy_penalty(self, B):
        import cvxpy as cp

        factor = self.factor[self.group]
        used = factor > 0
        ridge = cp.sum(factor[used] @ cp.square(B[used])) / 2
        axis = None if self.options.get("multitask") else 0
        if isinstance(penalty := self.options.get("penalty"), pf.SparseGroupNorm):
            norm = sparse_groups(penalty, cp.multiply(factor[:, None], B), axis)
        elif penalty:
            norm = NORMS[type(penalty)](penalty, B, factor)
        elif axis == 0 and self.sizes.max() == 1:
            norm = cp.sum(factor[used] @ cp.abs(B[used]))
        else:
            weights = self.factor * np.sqrt(self.sizes)
            norm = sum(
                weights[g] * cp.sum(cp.pnorm(B[self.group == g], 2, axis))
                for g in np.flatnonzero(weights)
            )
        terms = (self.l1_ratio, norm), (1 - self.l1_ratio, ridge)
        return sum(share * term for share, term in terms if share)

    def kkt_violation(self, model):
        """Return the worst violation over alpha, for a plain lasso other than Cox."""
        B = np.atleast_2d(model.coef).T
        expected = mean(self.options, self.X @ B + model.intercept + self.offset)
        residual = target(self.options, self.y) - expected
        if self.family == "gamma":
            residual /= expected
        elif self.family == "tweedie":
            residual /= expected ** (self.options["family"].power - 1)
        elif self.family == "negative_binomial":
            residual /= 1 + expected / self.options["family"].size
        residual *= self.w[:, None] / self.w.sum() / (self.alpha or model.alpha)
        pull = self.X.T @ residual / np.sqrt(self.sizes)[self.group, None]
        norms = self.group_norms(B)
        directions = B / np.where(norms > 0, norms, 1)[self.group]
        off = self.group_norms(pull - directions) - (norms == 0)
        return max(off.max(), np.abs(residual.sum(axis=0)).max())


def assert_optimal(X, y, model, **options):
    objective = Objective(X, y, model.alpha, **options)
    assert model.converged
    np.testing.assert_allclose(objective(model), objective.least(), rtol=1e-6)


def assert_same(model, other, atol=1e-5):
    """Compare fits made with tol=1e-12, whose coefficients are good to about √tol."""
    np.testing.assert_allclose(model.coef, other.coef, rtol=0, atol=atol)
    np.testing.assert_allclose(model.intercept, other.intercept, rtol=0, atol=atol)

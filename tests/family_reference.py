"""Problems of every family, and ways to judge a fit that share no code with it."""

import warnings

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

GROUPS = np.array(list("cabacbdc"))
KINDS = {
    "logistic": {"family": "logistic"},
    "poisson": {"family": "poisson"},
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


def features(n=60, p=8, seed=0):
    """Return correlated, uncentred columns with some zeros."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + 0.3
    return X * (rng.random((n, p)) < 0.7)


def response(X, options, seed=0):
    """Return a y for these options. Survival times have ties."""
    rng, n = np.random.default_rng(seed), len(X)
    eta = X[:, :3] @ [[1, -0.5, 0], [-0.8, 0, 0.7], [0.5, 0.6, -0.6]]
    match options.get("family"):
        case "logistic":
            return (rng.random(n) < expit(eta[:, 0])).astype(int)
        case "multinomial":
            return (eta + rng.gumbel(size=(n, 3))).argmax(axis=1)
        case "poisson":
            return rng.poisson(np.exp(0.5 * eta[:, 0] + 0.5))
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


def cox_terms(y, w, ties):
    """Return c, M and k, for a summed loss of c·log(M·exp(η)) − Σ w·event·η − k."""
    (time, event), c, M, k = y.T, [], [], 0
    for t in np.unique(time[event * w > 0]):
        tied = (time == t) & (event * w > 0)
        d, W = tied.sum(), w[tied].sum()
        for fraction in np.arange(d) / d * (ties == "efron"):
            c.append(W / d)
            M.append(w * ((time >= t) - fraction * tied))
            k += W / d * np.log(W * (1 - fraction))
    return np.array(c), np.array(M), k


def loss(options, y, w, eta):
    """Return half the mean deviance, for an η of shape n × outputs."""
    first = eta[:, 0]
    match options.get("family"):
        case "logistic":
            rows = np.logaddexp(0, (1 - 2 * y) * first)
        case "multinomial":
            rows = logsumexp(eta, axis=1) - eta[np.arange(len(y)), y]
        case "poisson":
            rows = xlogy(y, y) - y * first - y + np.exp(first)
        case "cox":
            c, M, k = cox_terms(y, w, options.get("ties", "efron"))
            return (c @ np.log(M @ np.exp(first)) - w * y[:, 1] @ first - k) / w.sum()
        case _:
            rows = ((y.reshape(eta.shape) - eta) ** 2).sum(axis=1) / 2
    return w @ rows / w.sum()


def mean(options, eta):
    """Return the expected y, or class indicators, for an η of shape n × outputs."""
    links = {
        "logistic": expit,
        "multinomial": lambda eta: softmax(eta, axis=1),
        "poisson": np.exp,
        "cox": np.exp,
    }
    return links.get(options.get("family"), np.asarray)(eta)


def target(options, y):
    """Return what `mean` estimates."""
    if options.get("family") == "multinomial":
        return np.eye(3)[y]
    return y.reshape(len(y), -1)


class Objective:
    """The documented objective, for the options of `fit`. Classes count from 0."""

    def __init__(self, X, y, alpha, **options):
        self.X, self.y, self.alpha, self.options = X, y, alpha, options
        n, p = X.shape
        self.family = options.get("family", "gaussian")
        self.k = k = 1 if self.family == "cox" else target(options, y).shape[1]
        self.w = np.asarray(options.get("sample_weight", np.ones(n)), float)
        self.offset = np.reshape(options.get("offset", np.zeros(n)), (n, -1))
        self.l1_ratio, self.scale = options.get("l1_ratio", 1), np.ones(p)
        if options.get("standardize"):
            self.scale = np.cov(X.T, aweights=self.w, ddof=0).diagonal() ** 0.5
        labels = np.asarray(options.get("feature_groups", range(p)))
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        factors = options.get("penalty_factor", np.ones(len(groups)))
        outputs = [slice(c, c + 1) for c in range(k)]
        self.blocks = [
            (group, output, factor)
            for group, factor in zip(groups, factors, strict=True)
            for output in ([slice(k)] if options.get("multitask") else outputs)
        ]

    def __call__(self, model):
        return self.value(np.atleast_2d(model.coef).T, model.intercept)

    def value(self, B, intercept):
        total = loss(self.options, self.y, self.w, self.X @ B + intercept + self.offset)
        for group, output, factor in self.blocks:
            if norm := np.linalg.norm(self.scale[group, None] * B[group, output]):
                total += self.penalty(group, factor, norm, norm**2)
        return total

    def penalty(self, group, factor, norm, square):
        lasso = self.l1_ratio * np.sqrt(len(group)) * norm
        return self.alpha * factor * (lasso + (1 - self.l1_ratio) * square / 2)

    def by_cvxpy(self):
        """Return the value at CVXPY's solution, which is never below the optimum."""
        import cvxpy as cp

        y, w, (n, p) = self.y, self.w, self.X.shape
        units = np.where(self.X.std(axis=0) > 0, self.X.std(axis=0), 1)[:, None]
        free = self.options.get("fit_intercept", True) and self.family != "cox"
        centre = free * self.X.mean(axis=0)
        V, b = cp.Variable((p, self.k)), cp.Variable((1, self.k))
        eta = (self.X - centre) / units.T @ V + np.ones((n, 1)) @ b + self.offset
        first, constraints = eta[:, 0], [] if free else [b == 0]
        match self.family:
            case "logistic":
                total = w @ cp.logistic(cp.multiply(1 - 2 * y, first))
            case "multinomial":
                own = cp.sum(cp.multiply(target(self.options, y), eta), axis=1)
                total = w @ (cp.log_sum_exp(eta, axis=1) - own)
            case "poisson":
                total = w @ (cp.exp(first) - cp.multiply(y, first))
            case "cox":
                c, M, _ = cox_terms(y, w, self.options.get("ties", "efron"))
                logs = [cp.log_sum_exp(first[m > 0] + np.log(m[m > 0])) for m in M]
                total = c @ cp.hstack(logs) - w * y[:, 1] @ first
            case _:
                total = cp.sum(w @ cp.square(y.reshape(n, -1) - eta)) / 2
        total /= w.sum()
        for group, output, factor in self.blocks:
            part = cp.multiply((self.scale[:, None] / units)[group], V[group, output])
            if np.isinf(factor):
                constraints.append(V[group, output] == 0)
            elif factor:
                square = cp.sum_squares(part) if self.l1_ratio < 1 else 0
                total += self.penalty(group, factor, cp.norm(part, "fro"), square)
        tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
        with warnings.catch_warnings(action="ignore"):
            cp.Problem(cp.Minimize(total), constraints).solve("CLARABEL", **tight)
        B = V.value / units
        for group, output, factor in self.blocks:
            B[group, output] *= np.isfinite(factor)
        return self.value(B, free * b.value - centre @ B)

    def kkt_violation(self, model):
        """Return the worst violation over alpha, for a plain lasso other than Cox."""
        B = np.atleast_2d(model.coef).T
        eta = self.X @ B + model.intercept + self.offset
        residual = target(self.options, self.y) - mean(self.options, eta)
        residual *= self.w[:, None] / self.w.sum() / self.alpha
        pull, worst = self.X.T @ residual, np.abs(residual.sum(axis=0)).max()
        for group, output, _ in self.blocks:
            b, g = B[group, output], pull[group, output] / np.sqrt(len(group))
            size = np.linalg.norm(b)
            off = np.linalg.norm(g - b / size) if size else np.linalg.norm(g) - 1
            worst = max(worst, off)
        return worst


def assert_optimal(X, y, model, **options):
    objective = Objective(X, y, model.alpha, **options)
    assert model.converged
    np.testing.assert_allclose(objective(model), objective.by_cvxpy(), rtol=1e-6)


def assert_same(model, other, atol=1e-5):
    """Compare fits made with tol=1e-12, whose coefficients are good to about √tol."""
    np.testing.assert_allclose(model.coef, other.coef, rtol=0, atol=atol)
    np.testing.assert_allclose(model.intercept, other.intercept, rtol=0, atol=atol)

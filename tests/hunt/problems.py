"""Random regression problems.

Half are plain least squares, on the most awkward matrices. The rest are the other
families, groups, sparse groups, multitask and SLOPE.
"""

from dataclasses import dataclass, replace

import numpy as np

from hunt.losses import LOSSES
from proxfast.families import Huber, NegativeBinomial, Tweedie

FAMILIES = list(LOSSES)
USUAL_KINDS = ("normal", "normal", "walk", "common", "duplicates", "binary", "sparse")
KINDS = (*USUAL_KINDS[1:], "low rank", "one-hot", "powers", "near twins", "integers")


@dataclass
class Problem:
    kind: str
    X: np.ndarray
    y: np.ndarray
    # Those of `fit`, except that "slope" holds the weights of a SLOPE penalty,
    # and "fused" the two lams of a FusedLasso.
    # With "sparse_groups", "feature_groups" holds the labels of a SparseGroupNorm.
    options: dict
    # Alpha, as a share of the largest that lets a feature in.
    depth: float = 0.1

    @property
    def family(self):
        family = self.options.get("family", "gaussian")
        return getattr(family, "name", family)

    @property
    def has_classes(self):
        return self.family in ("logistic", "multinomial")

    @property
    def outputs(self):
        if self.family == "multinomial":
            return self.y.max() + 1
        return self.y.shape[1] if "multitask" in self.options else 1

    @property
    def weights(self):
        return self.options.get("sample_weight", np.ones(len(self.y)))

    @property
    def offset(self):
        n = len(self.y)
        return self.options.get("offset", np.zeros(n)).reshape(n, -1)

    @property
    def strata(self):
        return self.options.get("strata", np.zeros(len(self.y)))

    @property
    def has_intercept(self):
        return self.options.get("fit_intercept", True) and self.family != "cox"

    @property
    def is_centred(self):
        return self.has_intercept or self.family == "cox"

    @property
    def may_separate(self):
        free = self.depth == 0 or 0 in self.options.get("penalty_factor", ())
        free |= self.options.get("fused") == (0, 1) and self.options["l1_ratio"] == 1
        return free and LOSSES[self.family].can_separate

    def rows(self, rows):
        """Return the problem of these rows alone."""
        names = self.options.keys() & {"sample_weight", "offset", "strata"}
        options = self.options | {name: self.options[name][rows] for name in names}
        return replace(self, X=self.X[rows], y=self.y[rows], options=options)

    def __str__(self):
        options = [
            f"{name}={value}" if np.isscalar(value) or name == "family" else name
            for name, value in self.options.items()
        ]
        data = f"{self.kind} {self.X.shape} {self.X.dtype}"
        return " ".join([data, f"depth={self.depth}", *options])


class Dice(np.random.Generator):
    def pick(self, *choices):
        return choices[self.integers(len(choices))]

    def chance(self, probability):
        return self.random() < probability


def draw_problem(dice, shape=None, kinds=None):
    """Return a problem, by default a small one of any kind."""
    problem = dice.pick(*kinds or (least_squares, other_family))(dice, shape)
    if dice.chance(0.15):
        hold_constant(dice, problem, problem.weights > 0)
    X = problem.X
    if np.all(X % 1 == 0) and abs(X).max() < 2**31 and dice.chance(0.5):
        problem.X = X.astype(np.int8 if abs(X).max() < 128 else np.int32)
    elif dice.chance(0.1):
        problem.X = X.astype(np.float32)
    # Fits that stop early have gaps that are large enough to be wrong.
    if dice.chance(0.15):
        problem.options["tol"] = dice.pick(1e-1, 1e-2, 1e-4)
    elif dice.chance(0.1):
        problem.options["max_iter"] = dice.pick(1, 3, 10, 30)
    return problem


def hold_constant(dice, problem, rows):
    """Make a column constant on some rows, most often where that leaves it free."""
    X, options = problem.X, problem.options
    if dice.chance(0.5):
        options["standardize"] = True
        # Columns with huge means are drawn only for fits that centre them.
        if not (abs(X.mean(axis=0)) > 1e4 * X.std(axis=0)).any():
            options["fit_intercept"] = dice.chance(0.3)
    values = np.full(len(X), dice.pick(0, 1, 1, -3, 0.1, 100))
    if (problem.has_intercept or options.get("standardize")) and dice.chance(0.3):
        values = (
            values + np.spacing(values) * dice.integers(-1, 2, len(X)) * values.any()
        )
    X[rows, dice.integers(X.shape[1])] = values[rows]


def matrix(dice, kind, n, p, largest_common=1000):
    X, half = dice.standard_normal((n, p)), p // 2
    match kind:
        case "walk":
            X = X.cumsum(axis=1)
        case "common":
            size = min(dice.pick(1, 10, 100, 1000), largest_common)
            X += size * dice.standard_normal((n, 1))
        case "duplicates":
            X = X[:, dice.integers(max(half, 1), size=p)]
            X *= dice.pick(1, dice.choice([1, -1, 2], p))
        case "low rank":
            rank = dice.pick(1, 3, 8)
            X = dice.standard_normal((n, rank)) @ dice.standard_normal((rank, p))
        case "binary":
            X = 1.0 * (dice.pick(0, 1, 2) < X)
        case "integers":
            X = X.round()
        case "one-hot":
            levels = dice.integers(4, size=(n, p // 4 + 1))
            X = np.eye(4)[levels].reshape(n, -1)[:, :p]
        case "powers":
            X[:, :6] = (dice.random((n, 1)) ** np.arange(1, 7))[:, :p]
        case "sparse":
            X *= dice.random((n, p)) < dice.pick(0.02, 0.1, 0.1)
        case "near twins":
            twins = slice(half, 2 * half)
            X[:, twins] = X[:, :half] + dice.pick(1e-2, 1e-4, 1e-5) * X[:, twins]
    return X


def common_options(dice, l1_ratios):
    options = {"l1_ratio": dice.pick(1, 1, 1, *l1_ratios)}
    if dice.chance(1 / 3):
        options["fit_intercept"] = False
    if dice.chance(1 / 3):
        options["standardize"] = True
    return options


def maybe_slope(dice, options, p):
    barred = options.keys() & {
        "bounds",
        "feature_groups",
        "multitask",
    }
    if barred or options.get("family") == "multinomial":
        return
    if dice.chance(0.25):
        ranks = np.arange(p)
        options["slope"] = dice.pick(
            np.sqrt(2 * np.log(2 * p / (ranks + 1))),
            1 - ranks / p,
            np.ones(p),
            1.0 * (ranks <= p // 3),
            np.sort(dice.choice([0.1, 1, 5], p))[::-1],
        )
    elif dice.chance(0.25):
        options["fused"] = dice.pick(
            (1, 1), (0.1, 2), (1e-3, 1), (3, 0.1), (2, 0), (0, 1)
        )


def maybe_kinks(dice, options, p):
    """Give groups an L1 part, as (its share, the groups' weights), and bounds."""
    if "feature_groups" in options and dice.chance(0.5):
        count = len(set(options["feature_groups"]))
        weights = dice.pick(np.ones(count), dice.choice([0, 0.1, 1, 3], count))
        share = dice.pick(1e-6, 0.05, 0.5, 0.5, 0.95, 1 - 1e-6)
        options["sparse_groups"] = share, weights
    if options.keys() & {"feature_groups", "multitask"} and dice.chance(0.4):
        each = dice.choice([-np.inf, 0, -0.2], p), dice.choice([np.inf, 0, 0.1, 2], p)
        options["bounds"] = dice.pick((0, np.inf), (-np.inf, 0), (-0.3, 0.5), each)


def least_squares(dice, shape=None):
    n, p = dice.pick(1, 2, 3, 5, 10, 30, 60, 150), dice.pick(1, 2, 5, 12, 17, 40, 100)
    n, p = shape or (n, p)
    kind = dice.pick(*KINDS)
    X = matrix(dice, kind, n, p)
    coef = dice.standard_normal(p) * (dice.random(p) < dice.pick(0.1, 0.5, 3 / p))
    y = X @ coef + dice.pick(0, 1e-6, 0.1, 1, 1) * dice.standard_normal(n)
    y += dice.pick(0, 5)
    if dice.chance(0.15):
        y = y.round()
    if dice.chance(0.3):
        X = X * 10.0 ** dice.integers(*dice.pick((-2, 3), (-8, 9)), size=p)
    options = common_options(dice, (0.5, 0.99, 0, 1 - 1e-9, 0.01))
    centred = options.get("fit_intercept", True)
    if dice.chance(0.15) and centred and kind in ("normal", "walk", "common"):
        X = X + dice.pick(10, 1e6, 1e11) * X.std(axis=0)
    if dice.chance(0.3):
        weights = dice.pick(dice.integers(0, 4, n), dice.lognormal(0, 2, n))
        weights[0] += 1
        options["sample_weight"] = weights
    factors = [0, 1, 1, 1, 1, 1, 1, 1, 0.1, 5, np.inf]
    if dice.chance(0.3):
        each = dice.choice([-np.inf, 0, -1, 0.1], p), dice.choice([np.inf, 0.1, 2], p)
        options["bounds"] = dice.pick(
            (0, np.inf), (-0.3, 0.5), (-np.inf, 0), (-1e9, 1e9), each
        )
        if options["bounds"] is each:  # A feature cannot be excluded and above 0.1.
            factors[-1] = 7
    if dice.chance(0.3):
        options["penalty_factor"] = dice.choice(factors, p)
    units = dice.pick(1, 1, 1, 1e-6, 1e6)
    if dice.chance(0.1):
        options["offset"] = units * dice.standard_normal(n)
    maybe_slope(dice, options, p)
    depth = dice.pick(0, 1e-9, 1e-6, 1e-3, 0.01, 0.1, 0.5)
    return Problem(kind, X, units * y, options, depth=depth)


def other_family(dice, shape=None):
    n, p = dice.pick(12, 30, 60, 200), dice.pick(1, 3, 12, 16, 40, 100)
    n, p = shape or (n, p)
    kind = dice.pick(*KINDS) if dice.chance(0.2) else dice.pick(*USUAL_KINDS)
    X = matrix(dice, kind, n, p, largest_common=10)
    if kind in ("walk", "common"):
        X /= X.std(axis=0)
    family = dice.pick(*FAMILIES, "gaussian")
    if family == "cox" and n > 300:  # The judge of that is quadratic in n.
        family = "multinomial"
    options = {"family": family} | common_options(dice, (0.5, 0))
    if dice.chance({"gaussian": 1 / 2, "multinomial": 1 / 3}.get(family, 0)):
        options["multitask"] = True
    if family == "tweedie":
        options["family"] = Tweedie(dice.pick(1.001, 1.2, 1.5, 1.9, 1.999))
    if family == "negative_binomial":
        options["family"] = NegativeBinomial(dice.pick(0.05, 1, 10, 1e6))
    if family == "cox":
        options["ties"] = dice.pick("efron", "breslow")
    k = dice.pick(2, 3, 5) if family == "multinomial" or "multitask" in options else 1
    coef = dice.standard_normal((p, k)) * (dice.random((p, 1)) < 4 / p)
    y = response(dice, family, dice.pick(0.3, 1, 3) * X @ coef)
    if family == "huber":
        units = dice.pick(1, 1, 1e-6, 1e6)
        y = units * (y + dice.pick(0, 1e3))
        options["family"] = Huber(units * dice.pick(1e-3, 0.1, 1, 1, 100))
    if family == "cox":
        (own,) = dice.spawn(1)
        if own.chance(0.5):
            y = with_starts(own, y)
        if own.chance(0.5):
            options["strata"] = own.integers(own.pick(2, 3, n // 6 + 1), size=n)
    if dice.chance(0.25):
        X = X * 10.0 ** dice.integers(-2, 3, size=p)
    if dice.chance(0.3):
        options["sample_weight"] = dice.integers(0, 4, n) + (np.arange(n) < 5)
    if dice.chance(0.2):
        options["offset"] = dice.standard_normal((n, k) if k > 1 else n)
    n_groups = p
    if (family == "gaussian" and k == 1) or dice.chance(0.25):
        labels = dice.integers(max(p // 3, 1), size=p)
        options["feature_groups"], n_groups = labels, len(set(labels))
    elif dice.chance(0.2) and "multitask" not in options:
        options["bounds"] = dice.pick((0, np.inf), (-0.3, 0.5))
    if dice.chance(0.25):
        others = dice.choice([1, 1, 1, 0.1, 5, np.inf], n_groups - 1)
        options["penalty_factor"] = np.r_[dice.pick(0, 1), others]
    maybe_kinks(dice.spawn(1)[0], options, p)
    maybe_slope(dice, options, p)
    depth = dice.pick(1e-4, 1e-3, 0.01, 0.1, 0.5, 0 if n > 5 * p else 0.03)
    return Problem(kind, X, y, options, depth=depth)


def with_starts(dice, y):
    """Let most rows enter late, and at others' stop times if those are whole."""
    starts = y[:, 0] * dice.random(len(y)) * (dice.random(len(y)) < 0.7)
    return np.c_[starts if (y % 1).any() else np.floor(starts), y]


def response(dice, family, eta):
    """Return a y whose first rows hold every class, a count or an event."""
    (n, k), first = eta.shape, eta[:, 0]
    match family:
        case "logistic":
            y = 1 * (first + dice.logistic(size=n) > dice.pick(0, 2))
            y[:2] = 0, 1
        case "multinomial":
            y = (eta + dice.gumbel(size=(n, k))).argmax(axis=1)
            y[:k] = range(k)
        case "poisson":
            mean = np.exp(np.clip(first / 2, -5, 5)) * dice.pick(0.2, 1, 1e3, 1e9)
            y = 1.0 * dice.poisson(mean)
            y[0] += 1
        case "tweedie" | "negative_binomial":
            mean = np.exp(np.clip(first / 2, -5, 5)) * dice.pick(0.2, 1, 1e3)
            y = 1.0 * dice.poisson(mean * dice.gamma(2, 0.5, n))
            y[0] += 1
            if family == "tweedie":
                y = dice.gamma(2 * y, dice.pick(1e-6, 1, 1e6))
        case "gamma":
            mean = np.exp(np.clip(first / 2, -5, 5)) * dice.pick(1e-6, 1, 1, 1e9)
            shape = dice.pick(0.3, 2, 100)
            y = mean * dice.gamma(shape, 1 / shape, n)
        case "huber":
            y = first + dice.standard_t(dice.pick(1, 3), n)
            y = dice.pick(y, y, y.round())
        case "cox":
            time = dice.exponential(size=n) * np.exp(-first / 2)
            y = np.c_[dice.pick(time, np.ceil(3 * time)), dice.random(n) < 0.7]
            y[0, 1] = 1
        case _:
            y = eta + dice.standard_normal((n, k))
            y = y if k > 1 else y[:, 0]
    return y

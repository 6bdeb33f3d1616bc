"""Draw a problem from a seed, its number and a size."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from benchmarks.races import frames, problems
from benchmarks.races.objective import largest_alpha
from benchmarks.races.problems import LAYOUTS, Problem, as_held

# Each choice, and how often it is drawn.
MODELS = {
    "gaussian": 6,
    "logistic": 6,
    "multinomial": 3,
    "poisson": 2,
    "multitask": 1,
    "cox": 1,
    "gamma": 1,
}
TASKS = {"fit": 4, "path": 2, "cv": 2, "batch": 2}
CONSTRAINTS = {"": 14, "groups": 3, "non-negative": 2, "box": 1}
ROWS, COLUMNS = (50, 1e6), (5, 1e5)
N_ALPHAS, N_FOLDS, GROUP_SIZE = 30, 5, 5
# The most that entries of X, times the effort for each, may come to at size 1.
BUDGET = 3e7


@dataclass(frozen=True)
class Draw:
    description: str
    problem: Problem


def pick(rng, odds):
    shares = np.array(list(odds.values()))
    return list(odds)[rng.choice(len(odds), p=shares / shares.sum())]


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def shape(rng, entries, sparse, fewest_rows):
    """Return n, p and the density, uniform in their logs among those that fit."""
    while True:
        n = round(log_uniform(rng, fewest_rows, ROWS[1]))
        p = round(log_uniform(rng, *COLUMNS))
        density = 1
        if sparse:  # With a few entries in each row and column, at the least.
            density = max(log_uniform(rng, 1e-3, 0.2), 3 / min(n, p))
        # A sparse entry costs a few dense ones, and a row or a column costs more.
        cost = n * p * min(1, 4 * density) + 15 * (n + p)
        if cost <= max(entries, 50 * fewest_rows):
            return n, p, density


def design(rng, n, p, density, correlation):
    if density == 1:
        return problems.neighbours(rng, n, p, correlation)
    X = problems.skewed_sparse(rng, n, p, round(n * p * density))
    mixing = scipy.sparse.eye_array(p) + correlation * scipy.sparse.eye_array(p, k=1)
    return scipy.sparse.csc_array(X @ mixing)


def with_factors(rng, X):
    """Put up to ten factors in place of as many columns, and drop most others."""
    n, count = len(X), min(X.shape[1] - 1, rng.integers(1, 11))
    levels = [round(log_uniform(rng, 2, min(n / 10, 1000))) for _ in range(count)]
    return frames.dummies(
        [frames.skewed_codes(rng, n, k) for k in levels], X[:, count:][:, :10]
    )


def respond(rng, X, model, support, outputs):
    """Return y, and the options that name its model."""
    n, p = X.shape
    columns = rng.choice(p, support, replace=False)
    coef = np.zeros((p, outputs))
    coef[columns] = rng.standard_normal((support, outputs))
    eta = X @ coef
    eta = (eta - eta.mean(axis=0)) / np.maximum(eta.std(axis=0), 1e-12)
    options = {"family": model}
    if model in ("gaussian", "multitask"):
        y = 1 + eta + rng.standard_normal(eta.shape) / 2
        options = {"multitask": True} if model == "multitask" else {}
    elif model == "logistic":
        y = 2 * eta + rng.logistic(size=eta.shape) > 0.5
    elif model == "poisson":
        y = rng.poisson(np.exp(0.5 + 0.7 * eta.clip(-4, 4)))
    elif model == "gamma":
        y = rng.gamma(2, np.exp(0.7 * eta.clip(-4, 4)) / 2)
    elif model == "multinomial":
        y = (2 * eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
        y[: 2 * outputs] = np.arange(2 * outputs) // 2  # No fold lacks a class.
    else:
        death = rng.exponential(365 * np.exp(-eta[:, 0].clip(-4, 4)))
        end = rng.exponential(2 * 365, n)
        y = np.column_stack([np.ceil(np.minimum(death, end)), death <= end])
        options |= {"ties": "efron", "fit_intercept": False}
    return np.squeeze(y).astype(float), {"family": "gaussian", **options}


def draw(seed, number, size=1.0):
    """Return a `Draw`. The size bounds only its shape and its batch's length."""
    rng = np.random.default_rng([seed, number])
    model, task, constraint = (pick(rng, o) for o in (MODELS, TASKS, CONSTRAINTS))
    l1_ratio = float(rng.choice([0, 0.1, 0.5, 1]))
    layout = str(rng.choice([*LAYOUTS, frames.LAYOUT]))
    correlation = float(rng.choice([0, 0.3, 0.6, 0.9]))
    dense_truth, faint, shifted = rng.random(3) < 0.5
    weighted = rng.random() < 0.25 and model != "cox"
    strength = log_uniform(rng, *((1e-3, 1e-2) if faint else (0.03, 0.3)))
    # Only what some peer can also solve is drawn.
    if layout == frames.LAYOUT and (task == "cv" or constraint == "groups"):
        layout = "frame"
    several = model in ("multinomial", "multitask")
    if task == "batch" and (several or model == "cox"):
        task = "fit"
    if constraint == "groups" and model in ("gamma", "multitask"):
        constraint = ""
    if constraint != "groups" and several:
        constraint = ""
    outputs = round(log_uniform(rng, 3, 20)) if several else 1
    if task == "batch":
        outputs = round(log_uniform(rng, 10, 10 + 300 * size**0.5))

    effort = {"fit": 1, "path": 4, "cv": 16, "batch": 0.5}[task] * outputs
    effort *= 1 if model in ("gaussian", "multitask") else 1.5
    fewest = max(ROWS[0], 10 * outputs if model == "multinomial" else 0)
    n, p, density = shape(rng, size * BUDGET / effort, layout == "CSR", fewest)
    if constraint == "groups":
        p -= p % GROUP_SIZE
    X, held = design(rng, n, p, density, correlation), layout
    if layout == frames.LAYOUT:
        X, held = with_factors(rng, X)
        p = X.shape[1]
    shifted &= not scipy.sparse.issparse(X)
    if shifted:
        X += rng.uniform(-1, 1, p)
    if layout == "float32":
        X = X.astype(np.float32).astype(float)
    support = p if dense_truth else max(2, min(p // 10, n // 10, 50))
    y, options = respond(rng, X, model, support, outputs)
    if constraint == "groups" and several:
        options["multitask"] = True
    elif constraint == "groups":
        options["feature_groups"] = np.arange(p) // GROUP_SIZE
    elif constraint:
        options["bounds"] = (0, None) if constraint == "non-negative" else (-0.2, 0.2)

    # Ridge has no largest alpha, so it takes that of the least l1_ratio drawn.
    top = largest_alpha(X, y[:, 0] if task == "batch" else y, options)
    ratios = np.geomspace(1, strength, N_ALPHAS) if task in ("path", "cv") else strength
    problem = problems.everyday(
        task,
        X,
        y,
        top / max(l1_ratio, 0.1) * ratios,
        held,
        np.arange(n) % N_FOLDS if task == "cv" else None,
        rng.uniform(0.2, 2, n) if weighted else None,
        l1_ratio=l1_ratio,
        **options,
    )
    words = [
        f"{model} {task}" + (f" of {outputs}" if outputs > 1 else ""),
        f"{n}×{p} {layout}" + (f" {density:.1%}" if density < 1 else ""),
        f"l1 {l1_ratio:g}",
        f"alpha {strength:.1g}",
        f"corr {correlation:g}",
        "dense truth" if dense_truth else "sparse truth",
        "shifted" if shifted else "",
        "weights" if weighted else "",
        constraint,
    ]
    return Draw(", ".join(filter(None, words)), problem)


def our_call(problem):
    """Return the call that is timed, as a `functools.partial` that holds the data."""
    from benchmarks.races.entries.proxfast import call  # The peers' side has no need.

    return call(as_held(problem))

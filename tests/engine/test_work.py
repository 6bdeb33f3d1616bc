"""Ceilings on the engine's counted work, and the routes that it takes.

A bad guess or a bad choice of method costs only time, so no other test would notice
one. Each ceiling is about a quarter above the count when it was set.
"""

import family_reference
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from ridge_reference import classes, text

import proxfast as pf
from regression_reference import problem


def sparse():
    rng = np.random.default_rng(0)
    X = sp.random(
        2000, 3000, 0.004, "csc", random_state=rng, data_rvs=rng.standard_normal
    )
    return X, X @ rng.standard_normal(3000) + 1


def path_of(n, p, alphas=100, **options):
    return pf.fit_path(*family_reference.problem(options, n, p), alphas, **options)


def slope(p):
    return pf.SLOPE(np.linspace(2, 1, p))


def sparse_groups(p):
    return pf.SparseGroupNorm(np.arange(p) // 4)


def batch():
    responses = np.random.default_rng(0).normal(size=(64, 100))
    return pf.fit_batch(problem(64, 128)[0], responses, 0.05)


def ridge_batch(n, p):
    responses = np.random.default_rng(0).normal(size=(n, 300))
    return pf.fit_batch(problem(n, p)[0], responses, 0.05, l1_ratio=0, n_threads=1)


def fit_of(n, p, alpha, **options):
    return pf.fit(*family_reference.problem(options, n, p), alpha, **options)


def ridge_cv(n, p):
    return pf.fit_cv(*problem(n, p), cv=5, l1_ratio=0).path


def wide_ridge_batch():
    X, y = family_reference.problem({"family": "logistic"}, 60, 600)
    Y = np.column_stack([np.roll(y, shift) for shift in range(20)])
    return pf.fit_batch(X, Y, 0.01, l1_ratio=0, family="logistic")


def nearly_interpolating():
    X, y = family_reference.problem({"family": "gamma"}, 40, 800)
    return pf.fit_path(X, y, np.geomspace(1, 1e-3, 20), l1_ratio=0, family="gamma")


def classes_on_factors():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, [60, 30, 4], (8000, 3))
    frame = pd.DataFrame(codes, columns=list("abc")).astype("category")
    frame["x"] = rng.standard_normal(8000)
    eta = rng.standard_normal((60, 4))[codes[:, 0]] + np.outer(frame["x"], range(4)) / 3
    y = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    return pf.fit_path(frame, y, 10, alpha_min_ratio=0.01, family="multinomial")


def nearly_full_rank_tasks():
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((100, 3000)), rng.standard_normal((100, 6))
    return pf.fit(X, Y, 2e-3, multitask=True)


def text_classes():
    X, score = text(1000, 4000, 30)
    y = score.argsort().argsort() * 11 // len(score)
    return pf.fit(X, y, 1e-3, l1_ratio=0, family="multinomial")


def many_classes(l1_ratio):
    X, y = classes(1000, 80, 10)
    return pf.fit(X, y, 1e-3, l1_ratio=l1_ratio, family="multinomial")


def wide_groups():
    """Return the median of three, as rounding alone moves the passes by a sixth."""
    options = {"family": "cox", "feature_groups": np.arange(12_000) // 5}
    fits = [fit_of(80, 12_000, 2e-3 + k * 1e-16, **options) for k in range(3)]
    return sorted(fits, key=lambda fit: fit.work["passes"])[1]


def text_ridge(family):
    X, score = text(1000, 3000)
    y = score > 0 if family == "logistic" else score
    return pf.fit(X, y, 1e-3, l1_ratio=0, family=family)


def text_lasso():
    X, score = text(3000, 3000, 60)
    return pf.fit(X, score > 0, 3e-5, family="logistic", fit_intercept=False)


def positive_columns():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 900))
    y = X[:, :400] @ rng.standard_normal(400) + rng.standard_normal(1500)
    return pf.fit(X, y, 0.003, fit_intercept=False)


def tariff():
    rng = np.random.default_rng(0)
    codes = {f"f{k}": rng.integers(0, k, 20_000) for k in (2, 3, 6, 11, 22)}
    y = rng.poisson(np.exp(0.1 * (codes["f6"] - codes["f3"])))
    return pd.DataFrame(codes, dtype="category"), y


def rare_features():
    rng = np.random.default_rng(0)
    X = sp.random(20_000, 80, 0.03, "csc", random_state=rng)
    return X, X @ rng.standard_normal(80) > rng.logistic(size=20_000)


EXACT, ITERATIVE = {"active set"}, {"conjugate gradients"}
SECANT = ITERATIVE | {"quasi-newton"}
WIDE, NEWTON = {"rows", "sketch"}, {"rows", "sketch", "newton", "active set"}
SPECTRAL, GLM = {"spectral"}, {"rows", "newton", "projection"}
# The fit, its route, and the most passes, Hessians and steps.
CASES = {
    "one alpha": (lambda: pf.fit(*problem(200, 50), 0.1), WIDE | EXACT, 8, 1, 17),
    "tall": (lambda: pf.fit_path(*problem(3000, 60)), {"gram"} | EXACT, 0, 1, 160),
    "wide": (lambda: pf.fit_path(*problem(100, 2000)), WIDE | EXACT, 20, 1, 210),
    "elastic net": (
        lambda: pf.fit_path(*problem(100, 2000), 30, l1_ratio=0.5),
        *(WIDE | EXACT, 14, 1, 120),
    ),
    "distant alpha": (
        lambda: pf.fit(*problem(300, 2000), 0.004),
        *(WIDE | {"rough"} | EXACT | ITERATIVE, 29, 1, 250),
    ),
    "sparse": (
        lambda: pf.fit_path(*sparse(), 8, alpha_min_ratio=0.03),
        *({"rows", "rough"} | EXACT | ITERATIVE, 440, 1, 460),
    ),
    "free features": (
        lambda: pf.fit(*problem(200, 50), 0.1, penalty_factor=[0] * 3 + [1] * 47),
        *(WIDE | EXACT | {"projection"}, 4, 1, 3),
    ),
    "logistic": (
        lambda: path_of(2000, 40, family="logistic"),
        *(NEWTON | {"projection"}, 260, 19, 370),
    ),
    "wide logistic": (
        lambda: path_of(100, 1000, family="logistic"),
        *(NEWTON | {"projection"}, 68, 35, 550),
    ),
    "poisson": (
        lambda: path_of(1000, 40, family="poisson"),
        *(NEWTON | {"projection"}, 230, 28, 410),
    ),
    "gamma": (
        lambda: path_of(1000, 40, family="gamma"),
        *(NEWTON | {"projection"}, 240, 28, 400),
    ),
    "multinomial": (
        lambda: path_of(500, 40, 30, family="multinomial"),
        *(NEWTON | {"projection"}, 122, 27, 220),
    ),
    "cox": (lambda: path_of(300, 40, family="cox"), NEWTON, 290, 13, 310),
    "tall cox": (
        lambda: path_of(10_000, 40, 30, family="cox"),
        *(NEWTON | {"correction"}, 36, 7, 68),
    ),
    "factors": (
        lambda: pf.fit(*tariff(), 1e-4, family="poisson"),
        *(GLM | EXACT | {"correction"}, 7, 3, 13),
    ),
    "path on factors": (
        lambda: pf.fit_path(*tariff(), 30, family="poisson"),
        *(GLM | EXACT | {"correction"}, 80, 8, 61),
    ),
    "tall and sparse": (
        lambda: pf.fit_path(*rare_features(), 30, family="logistic"),
        *(GLM | EXACT | {"correction"}, 79, 10, 66),
    ),
    "groups": (
        lambda: pf.fit_path(*problem(200, 600), 30, feature_groups=np.arange(600) // 4),
        *(WIDE | ITERATIVE | {"group newton"}, 73, 1, 220),
    ),
    "sparse groups": (
        lambda: pf.fit_path(*problem(200, 600), 30, penalty=sparse_groups(600)),
        *(WIDE | {"group newton"}, 22, 1, 165),
    ),
    "logistic sparse groups": (
        lambda: path_of(1000, 40, 30, family="logistic", penalty=sparse_groups(40)),
        *(NEWTON | {"group newton", "projection"}, 135, 28, 290),
    ),
    "non-negative groups": (
        lambda: pf.fit_path(
            *problem(200, 600), 30, feature_groups=np.arange(600) // 4, bounds=(0, None)
        ),
        *(WIDE | {"group newton"}, 11, 1, 115),
    ),
    "multitask": (
        lambda: path_of(100, 500, 30, multitask=True),
        *(WIDE | ITERATIVE | {"group newton"}, 1500, 1, 2150),
    ),
    "slope": (
        lambda: pf.fit_path(*problem(100, 1000), 30, penalty=slope(1000)),
        *(WIDE | {"clusters"}, 15, 1, 360),
    ),
    "logistic slope": (
        lambda: path_of(1000, 40, 30, family="logistic", penalty=slope(40)),
        *(NEWTON | {"clusters", "projection"}, 121, 26, 340),
    ),
    "batch": (batch, {"gram"} | EXACT, 0, 100, 2300),
    "ridge": (lambda: fit_of(200, 80, 0.1, l1_ratio=0), SPECTRAL, 2, 1, 1),
    "ridge path": (lambda: path_of(40, 400, l1_ratio=0), SPECTRAL, 2, 1, 100),
    "multitask ridge": (
        lambda: path_of(200, 30, l1_ratio=0, multitask=True),
        *(SPECTRAL, 2, 1, 100),
    ),
    "tall ridge cv": (lambda: ridge_cv(300, 40), SPECTRAL, 12, 6, 600),
    "wide ridge cv": (lambda: ridge_cv(40, 80), SPECTRAL | {"kernel"}, 12, 6, 600),
    "ridge batch": (lambda: ridge_batch(64, 128), SPECTRAL, 2, 0, 300),
    "subsample, ridge": (
        lambda: fit_of(50_000, 20, 1e-4, l1_ratio=0, family="logistic"),
        *(GLM | EXACT | {"subsample", "correction"}, 4, 2, 4),
    ),
    "subsample, lasso": (
        lambda: fit_of(50_000, 20, 1e-4, family="logistic"),
        *(GLM | EXACT | {"subsample", "correction"}, 4, 2, 21),
    ),
    "subsample, gamma": (
        lambda: fit_of(20_000, 20, 1e-4, l1_ratio=0, family="gamma"),
        *(GLM | EXACT | {"subsample", "correction"}, 4, 1, 4),
    ),
    "subsample, classes": (
        lambda: fit_of(20_000, 30, 1e-4, l1_ratio=0, family="multinomial"),
        *(GLM | SECANT | {"subsample", "kronecker"}, 17, 0, 13),
    ),
    "lone logistic ridge": (
        lambda: fit_of(7000, 150, 3e-3, l1_ratio=0, family="logistic"),
        *(GLM | SECANT, 22, 0, 19),
    ),
    "logistic ridge path": (
        lambda: path_of(
            1500, 400, np.geomspace(1, 1e-3, 20), l1_ratio=0, family="logistic"
        ),
        *(GLM | SECANT, 220, 0, 155),
    ),
    "row space": (
        lambda: fit_of(60, 600, 0.01, l1_ratio=0, family="logistic"),
        *(GLM | {"row space"}, 2.5, 0, 0),
    ),
    "row space path": (
        lambda: path_of(60, 600, 20, l1_ratio=0, family="logistic"),
        *(GLM | {"row space"}, 26, 0, 0),
    ),
    "row space batch": (wide_ridge_batch, GLM | {"row space"}, 26, 0, 0),
    "deep row space path": (nearly_interpolating, GLM | {"row space"}, 26, 0, 0),
    "classes on factors": (classes_on_factors, GLM | EXACT, 24, 11, 76),
    "paused tasks": (
        nearly_full_rank_tasks,
        *({"rows", "sketch", "rough", "group newton"} | ITERATIVE, 900, 1, 1830),
    ),
    "small ridge": (
        lambda: fit_of(200, 50, 0.1, l1_ratio=0),
        *({"gram"} | EXACT, 0, 1, 5),
    ),
    "text ridge": (
        lambda: text_ridge("gaussian"),
        *({"dual descent"}, 19, 0, 16),
    ),
    "text logistic": (
        lambda: text_ridge("logistic"),
        *({"dual descent"}, 13, 0, 10),
    ),
    "text lasso without intercept": (
        text_lasso,
        *({"rows", "newton", "rough", "means"} | EXACT | ITERATIVE, 225, 8, 200),
    ),
    "positive columns without intercept": (
        positive_columns,
        *(WIDE | EXACT | ITERATIVE | {"rough", "means"}, 540, 1, 185),
    ),
    "text classes": (text_classes, {"dual descent"}, 14, 0, 10),
    "many classes, ridge": (
        lambda: many_classes(0),
        *(GLM | SECANT | {"kronecker"}, 26, 0, 19),
    ),
    "narrow classes": (
        lambda: pf.fit_path(*classes(600, 8, 9), 20, family="multinomial"),
        *(GLM | EXACT, 145, 15, 156),
    ),
    "wide groups": (
        wide_groups,
        *(WIDE | ITERATIVE | {"newton", "rough", "group newton"}, 610, 4, 1900),
    ),
    "many classes, lasso": (
        lambda: many_classes(1),
        *(NEWTON | ITERATIVE | {"rough", "projection", "kronecker"}, 310, 7, 140),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_route_and_ceilings(name):
    call, route, passes, hessians, steps = CASES[name]
    result = call()
    assert np.all(result.converged)
    assert set(result.work["route"]) == route
    # The floors show that the counters count.
    assert passes / 3 <= result.work["passes"] <= passes
    assert hessians / 3 <= result.work["hessians"] <= hessians
    assert steps / 3 <= result.work["steps"] <= steps

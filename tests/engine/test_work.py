"""Ceilings on the engine's counted work, and the routes that it takes.

A bad guess or a bad choice of method costs only time, so no other test would notice
one. Each ceiling is about a quarter above the count when it was set.
"""

import family_reference
import numpy as np
import pytest
import scipy.sparse as sp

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


def batch():
    responses = np.random.default_rng(0).normal(size=(64, 100))
    return pf.fit_batch(problem(64, 128)[0], responses, 0.05)


EXACT, ITERATIVE = {"active set"}, {"conjugate gradients"}
WIDE, NEWTON = {"rows", "sketch"}, {"rows", "sketch", "newton", "active set"}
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
        *(WIDE | {"rough"} | EXACT | ITERATIVE, 2400, 1, 1100),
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
    "groups": (
        lambda: pf.fit_path(*problem(200, 600), 30, feature_groups=np.arange(600) // 4),
        *(WIDE | ITERATIVE | {"group newton"}, 73, 1, 220),
    ),
    "multitask": (
        lambda: path_of(100, 500, 30, multitask=True),
        *(WIDE | ITERATIVE | {"group newton"}, 1500, 1, 2150),
    ),
    "slope": (
        lambda: pf.fit_path(*problem(100, 1000), 30, penalty=slope(1000)),
        *(WIDE | {"clusters"}, 15, 1, 1020),
    ),
    "logistic slope": (
        lambda: path_of(1000, 40, 30, family="logistic", penalty=slope(40)),
        *(NEWTON | {"clusters", "projection"}, 121, 26, 340),
    ),
    "batch": (batch, {"gram"} | EXACT, 0, 100, 2300),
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

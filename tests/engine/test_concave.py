"""MCP and SCAD as the penalty of each fitting function."""

import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from family_reference import GROUPS, KINDS, loss, problem, response, row_options
from numpy.testing import assert_allclose

import proxfast as pf
from proxfast._matrix import _matrix

MCP, SCAD = pf.MCP(gamma=3), pf.SCAD(0.8, gamma=3.7)
both = pytest.mark.parametrize("penalty", [MCP, SCAD], ids=["MCP", "SCAD"])
FAMILIES = {"gaussian": {}} | {
    name: kind for name, kind in KINDS.items() if kind.keys() <= {"family", "ties"}
}


def value_and_slope(penalty, lam, x):
    """Return the formulas of Zhang (2010) and of Fan and Li (2001)."""
    g = penalty.gamma
    if isinstance(penalty, pf.MCP):
        value = np.where(x < g * lam, lam * x - x**2 / (2 * g), g * lam**2 / 2)
        return value, np.maximum(lam - x / g, 0)
    middle = (2 * g * lam * x - x**2 - lam**2) / (2 * (g - 1))
    value = np.select([x < lam, x < g * lam], [lam * x, middle], lam**2 * (g + 1) / 2)
    return value, np.minimum(lam, np.maximum(g * lam - x, 0) / (g - 1))


def assert_stationary(X, y, model, **options):
    """Check the objective, and the first-order conditions by central differences."""
    penalty, ratio = options["penalty"], options.get("l1_ratio", 1)
    w = options.get("sample_weight", np.ones(len(y)))
    strength = model.alpha * np.asarray(options.get("penalty_factor", 1))
    scale = np.ones(X.shape[1])
    if options.get("standardize"):
        scale = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
    coef = np.atleast_2d(model.coef)
    offset = options.get("offset", np.zeros(len(y))).reshape(len(y), -1)
    eta, x = X @ coef.T + model.intercept + offset, abs(coef) * scale
    value, slope = value_and_slope(penalty, strength * ratio * penalty.lam, x)
    ridge = strength * (1 - ratio)
    total = loss(options, y, w, eta) + (value + ridge * x**2 / 2).sum()
    assert model.converged
    assert model.objective == pytest.approx(total, rel=1e-9)

    def pull(column, output):
        step = 1e-5 * np.outer(column, output)
        return (
            loss(options, y, w, eta - step) - loss(options, y, w, eta + step)
        ) / 2e-5

    columns = np.c_[X / scale, np.ones(len(y))].T
    pulls = np.array([[pull(z, e) for z in columns] for e in np.eye(len(coef))])
    assert abs(pulls[:, -1]).max() < 1e-4 * model.alpha
    pulls = pulls[:, :-1] - ridge * coef * scale
    lower, upper = options.get("bounds", (-np.inf, np.inf))
    up = np.where(coef >= 0, slope, -slope)
    down = np.where(coef > 0, slope, -slope)
    assert ((lower <= coef) & (coef <= upper)).all()
    assert (pulls - up)[coef < upper].max(initial=0) < 1e-4 * model.alpha
    assert (down - pulls)[coef > lower].max(initial=0) < 1e-4 * model.alpha


@both
def test_an_orthogonal_design_gives_the_closed_form(penalty, rng):
    X = np.linalg.qr(rng.standard_normal((60, 40)))[0] * np.sqrt(60)
    z = np.linspace(-2.5, 2.5, 40)
    model = pf.fit(X, X @ z, 0.5, penalty=penalty, fit_intercept=False, tol=1e-12)
    lam, g = 0.5 * penalty.lam, penalty.gamma
    soft = np.maximum(abs(z) - lam, 0)
    size = soft / (1 - 1 / g)
    if penalty is SCAD:
        middle = ((g - 1) * abs(z) - g * lam) / (g - 2)
        size = np.where(abs(z) <= 2 * lam, soft, middle)
    expected = np.where(abs(z) > g * lam, z, np.sign(z) * size)
    assert_allclose(model.coef, expected, atol=1e-10)
    function = type(penalty)(lam, g)
    assert_allclose(model.coef, function.prox(z), atol=1e-10)


@both
@pytest.mark.parametrize("rich", [False, True], ids=["plain", "all options"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_stationary(family, rich, penalty):
    options = FAMILIES[family] | {"penalty": penalty}
    X, y = problem(options, 120)
    if rich:
        X = X * np.geomspace(0.3, 3, 8)
        options |= {"l1_ratio": 0.8, "standardize": True, "bounds": (-0.6, 2)}
        options |= {"penalty_factor": [1, 0, 0.5, 3, 2, 1, 2, 1]}
        options |= row_options(options, 120)
    path = pf.fit_path(X, y, 12, alpha_min_ratio=0.03, **options)
    assert len(path) == 12
    assert path.converged.all()
    for index in 0, 3, 11:
        assert_stationary(X, y, path[index], **options)


@both
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_the_gap_is_that_of_the_lasso_which_touches(family, penalty):
    X, y = problem({"family": family}, 120)
    start = pf.fit(X, y, 0.3, family=family)
    with pytest.warns(pf.ConvergenceWarning):
        cut = pf.fit(
            X, y, 0.05, family=family, penalty=penalty, start=start, max_iter=2
        )
    _, slope = value_and_slope(penalty, 0.05 * penalty.lam, abs(cut.coef))
    lasso = pf.fit(X, y, 1, family=family, penalty_factor=slope, tol=1e-12)
    excess = cut.deviance / 2 + slope @ abs(cut.coef) - lasso.objective
    assert 1e-6 < excess <= cut.gap * cut.gap_scale


@both
def test_a_lone_fit_and_a_coarse_grid_find_the_points_of_the_path(penalty):
    X, y = problem({}, 40, 120)
    path = pf.fit_path(X, y, penalty=penalty)
    coarse = pf.fit_path(X, y, path.alphas[[30, 60, 80]], penalty=penalty)
    for index, other in zip([30, 60, 80], coarse, strict=True):
        model = pf.fit(X, y, path.alphas[index], penalty=penalty)
        assert_allclose(model.coef, path[index].coef, atol=1e-5)
        assert_allclose(other.coef, path[index].coef, atol=1e-5)
        assert_stationary(X, y, model, penalty=penalty)
    start = pf.fit(X, y, 1e-3, l1_ratio=0)
    started = pf.fit(X, y, model.alpha, penalty=penalty, start=start)
    assert_stationary(X, y, started, penalty=penalty)
    assert started.selected != model.selected


def test_a_huge_gamma_is_the_lasso_and_no_l1_ratio_is_the_ridge():
    X, y = problem({})
    model = pf.fit(X, y, 0.05, penalty=pf.MCP(2, gamma=1e12))
    assert_allclose(model.coef, pf.fit(X, y, 0.1).coef, atol=1e-8)
    ridge = pf.fit(X, y, 0.1, penalty=SCAD, l1_ratio=0)
    assert_allclose(ridge.coef, pf.fit(X, y, 0.1, l1_ratio=0).coef)
    assert ridge.concave_penalty is None


@pytest.mark.parametrize(
    "store",
    [sp.csr_array, pd.DataFrame, lambda X: da.from_array(X, (60, 8))],
    ids=["sparse", "frame", "dask"],
)
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_other_kinds_of_x(family, store):
    options = {"family": family, "penalty": MCP} | row_options({}, 120)
    X, y = problem(options, 120)
    model = pf.fit(store(X), y, 0.06, **options)
    assert_stationary(X, y, model, **options)
    assert_allclose(model.coef, pf.fit(X, y, 0.06, **options).coef, atol=1e-4)


def test_a_working_set_too_large_to_factor(monkeypatch, rng):
    monkeypatch.setattr(_matrix, "LEAST_BUDGET", 400_000)
    X = sp.csc_array(rng.random((1500, 500)) * (rng.random((1500, 500)) < 0.02))
    y = X[:, :10] @ np.ones(10) + rng.standard_normal(1500)
    options = {"penalty": MCP, "standardize": True}
    model = pf.fit(X, y, 0.009, **options)
    assert "conjugate gradients" in model.work["route"]
    assert_stationary(X.toarray(), y, model, **options)


def test_a_factor(rng):
    X, y = problem({})
    codes = rng.integers(3, size=len(y))
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(k=pd.Categorical(codes))
    model = pf.fit(frame, y + codes, 0.05, penalty=SCAD)
    assert_stationary(np.c_[X, np.eye(3)[codes]], y + codes, model, penalty=SCAD)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("store", [np.asarray, da.from_array])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_cross_validation(family, store):
    options = {"family": family, "penalty": SCAD, "tol": 1e-10}
    (X, y), labels = problem(options, 90), np.arange(90) % 3
    cv = pf.fit_cv(store(X), y, [0.5, 0.25], cv=labels, **options)
    assert_stationary(X, y, cv.model(), **options)
    for fold, test in enumerate(np.arange(3)[:, None] == labels):
        eta = pf.fit(X[~test], y[~test], 0.25, **options).linear_predictor(X)
        deviance = 2 * loss(options, y, test, eta[:, None])
        assert cv.fold_errors[fold, 1] == pytest.approx(deviance, rel=1e-5)


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "logistic"])
def test_a_batch(family, stacked):
    options = {"family": family, "penalty": MCP}
    X = problem(options, 120)[0]
    Y = np.array([response(X, options, seed) for seed in range(3)])
    data = (np.stack([X] * 3), Y) if stacked else (X, Y.T)
    batch = pf.fit_batch(*data, [0.01, 0.1, 0.03], **options)
    for y, model in zip(Y, batch, strict=True):
        assert_stationary(X, y, model, **options)
        assert_allclose(
            model.coef, pf.fit(X, y, model.alpha, **options).coef, atol=1e-4
        )


def reloaded(result):
    result.save(file := io.BytesIO())
    return pf.load(io.BytesIO(file.getvalue()))


def test_separation_ends_a_path():
    options = {"family": "logistic", "penalty": MCP}
    X, y = problem(options, 50, 100)
    path = pf.fit_path(X, y, max_features=90, **options)
    assert (path.separated, path.max_features) == (True, None)
    assert 1 < len(path) < 100
    assert "ended by separation" in repr(reloaded(path))
    assert_stationary(X, y, path[-1], **options)
    with pytest.warns(UserWarning, match="ends after 1 of 2 alphas"):
        pf.fit_path(X, y, [path.alphas[1], 1e-3], **options)
    with pytest.raises(ValueError, match=r"MCP.* these features separate y"):
        pf.fit(X, y, 1e-3, **options)
    with pytest.warns(pf.ConvergenceWarning, match="MCP.* separate y"):
        batch = pf.fit_batch(X, np.c_[y, y], [1e-3, path.alphas[1]], **options)
    assert batch.converged.tolist() == [False, True]
    assert_stationary(
        X, y, pf.fit(X, y, 0.01, l1_ratio=0.9, **options), l1_ratio=0.9, **options
    )


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("relax", [False, True])
def test_an_alpha_that_separates_a_fold_is_not_chosen(relax):
    options = {"family": "logistic", "penalty": MCP}
    (X, y), labels = problem(options, 60, 100), np.arange(60) % 3
    cv = pf.fit_cv(X, y, cv=labels, relax=relax, **options)
    assert cv.path.separated
    assert np.isinf(cv.mean_errors[:, -1]).all()
    assert np.isfinite(cv.mean_error[cv.path.alphas == cv.alpha_min]).all()
    assert cv.model().converged
    assert repr(reloaded(cv)) == repr(cv)


def test_results_say_what_the_gap_certifies():
    X, y = problem({})
    for result in (
        pf.fit(X, y, 0.1, penalty=SCAD),
        pf.fit_path(X, y, 3, penalty=SCAD)[1],
        pf.fit_batch(X, np.c_[y, y], 0.1, penalty=SCAD),
    ):
        assert "SCAD(lam=0.8, gamma=3.7), stationarity gap" in repr(reloaded(result))
    assert "stationar" not in repr(pf.fit(X, y, 0.1))


def test_rounds_do_not_crawl_where_the_objective_is_nearly_flat(rng):
    # Reweighting alone would gain a factor of 1/1.001 in each round.
    X = np.linalg.qr(rng.standard_normal((30, 5)))[0] * np.sqrt(30)
    z, options = 1 + 1e-4 * np.arange(1, 6), {"fit_intercept": False, "tol": 1e-12}
    model = pf.fit(X, X @ z, 1, penalty=pf.MCP(gamma=1.001), **options)
    assert_allclose(model.coef, (z - 1) * 1001, rtol=1e-7)
    assert model.work["steps"] <= 10


@pytest.mark.parametrize(
    ("family", "shape", "steps", "passes"),
    [
        ("gaussian", (100, 1000), 1300, 46),
        ("gaussian", (1000, 100), 780, 0),
        ("logistic", (1000, 40), 340, 280),
    ],
)
def test_the_work_of_a_path(family, shape, steps, passes):
    X, y = problem({"family": family}, *shape)
    path = pf.fit_path(X, y, family=family, penalty=MCP, standardize=True)
    assert path.converged.all()
    assert path.work["steps"] <= steps
    assert path.work["passes"] <= passes


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"feature_groups": GROUPS},
            "feature_groups cannot be combined with penalty=MCP",
        ),
        ({"multitask": True}, "multitask cannot be combined with penalty=MCP"),
        ({"penalty": pf.SCAD(0)}, "SCAD's lam must be positive"),
        ({"cv": "loo"}, 'cv="loo" cannot be combined with penalty'),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_cv(*problem(given), **{"penalty": MCP} | given)

"""Results hold the objective that their gap certifies, and the scale of that gap."""

import dask.array as da
import numpy as np
import pytest
from family_reference import KINDS, Objective, problem, response, row_options

import proxfast as pf

MODELS = KINDS | {"lasso": {}, "slope": {"penalty": pf.SLOPE(np.linspace(2, 1, 8))}}


def assert_reported(model, objective):
    assert model.objective == pytest.approx(objective(model), rel=1e-9)
    assert model.gap_scale == pytest.approx(model.objective, rel=1e-9)


@pytest.mark.parametrize("rich", [False, True], ids=["plain", "all options"])
@pytest.mark.parametrize("name", MODELS)
def test_models_paths_and_batches(name, rich):
    options = dict(MODELS[name])
    X, y = problem(options)
    if rich:
        options |= {"l1_ratio": 0.6, "standardize": True} | row_options(options)
    objective = Objective(X, y, **options)
    path = pf.fit_path(X, y, 4, alpha_min_ratio=0.05, **options)
    for model in pf.fit(X, y, 0.03, **options), *path:
        assert_reported(model, objective)
    np.testing.assert_allclose(path.objective, list(map(objective, path)), rtol=1e-9)
    np.testing.assert_allclose(path.gap_scale, path.objective, rtol=1e-9)

    responses = [y, response(X, options, seed=1)]
    batch = pf.fit_batch(X, np.stack(responses, axis=1), [0.03, 0.1], **options)
    for k, each in enumerate(responses):
        assert_reported(batch[k], Objective(X, each, **options))
        assert batch.objective[k] == batch[k].objective


def test_every_least_squares_option(data, options):
    objective = Objective(*data, **options)
    for model in pf.fit_path(*data, np.geomspace(1, 0.05, 12), **options):
        assert_reported(model, objective)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson", "gamma"])
def test_on_dask(family):
    options = {"family": family} | row_options({})
    X, y = problem(options)
    for model in pf.fit_path(da.from_array(X, (25, 8)), y, [0.1, 0.02], **options):
        assert_reported(model, Objective(X, y, **options))


@pytest.mark.parametrize("name", ["lasso", "logistic", "group", "slope"])
def test_a_fit_cut_short_brackets_the_optimum(name):
    X, y = problem(MODELS[name])
    objective = Objective(X, y, **MODELS[name])
    with pytest.warns(pf.ConvergenceWarning):
        model = pf.fit(X, y, 0.01, max_iter=1, **MODELS[name])
    assert_reported(model, objective)
    lowest = model.objective - model.gap * model.gap_scale
    assert lowest <= objective.least(0.01) < model.objective


def test_the_scale_of_a_perfect_fit_is_the_floor():
    X = problem({})[0]
    y = X @ np.arange(8.0)
    model = pf.fit(X, y, 0)
    floor = 1e6 * np.finfo(float).eps * y.var() / 2
    assert model.gap_scale == pytest.approx(floor, rel=1e-9, abs=0)
    assert 0 <= model.objective < 1e-6 * floor


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_a_relaxed_blend_has_none():
    X, y = problem({})
    cv = pf.fit_cv(X, y, [0.3], cv=3, relax=True)
    assert cv.gamma_min < 1
    assert cv.model().objective is cv.model().gap_scale is None
    assert_reported(cv.path[0], Objective(X, y))

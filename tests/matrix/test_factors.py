"""A frame with factors gives the fit of its own dummies."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import proxfast as pf

pytestmark = [
    pytest.mark.usefixtures("one_blas_thread"),
    pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning"),
]
SIZES = ["small", "large", "unused", "medium"]
NAMES = [
    *("region[east]", "region[north]", "region[west]", "age"),
    *(f"size[{size}]" for size in SIZES),
    *("fleet[no]", "fleet[yes]", "flag"),
]


def table(n=200, seed=0):
    """Return a frame with an unused and a nearly constant level, and its dummies."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": rng.choice(["west", "north", "east"], n),
            "age": rng.normal(50, 10, n),
            "size": pd.Categorical(rng.choice(["large", "small", "medium"], n), SIZES),
            "fleet": np.where(np.arange(n) % 25, "no", "yes"),
            "flag": rng.random(n) < 0.3,
        }
    )
    parts = [pd.get_dummies(frame[[name]]) for name in frame]
    return frame, pd.concat(parts, axis=1).to_numpy(float)


def response(family, dummies, seed=0):
    rng = np.random.default_rng(seed)
    varying = dummies / np.maximum(dummies.std(axis=0), 1)
    eta = varying @ rng.normal(size=dummies.shape[1]) / 2
    eta -= eta.mean()
    return {
        "gaussian": eta + rng.normal(size=len(eta)),
        "logistic": eta > rng.logistic(size=len(eta)),
        "multinomial": np.digitize(eta + rng.normal(size=len(eta)), [-0.5, 0.5]),
        "cox": np.c_[rng.exponential(np.exp(-eta)), rng.random(len(eta)) < 0.7],
        "gamma": rng.gamma(2, np.exp(eta)),
    }.get(getattr(family, "name", family), rng.poisson(np.exp(eta)))


FRAME, DUMMIES = table()
Y = response("gaussian", DUMMIES)
FAMILIES = ["gaussian", "logistic", "multinomial", "poisson", "gamma", "cox"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", FAMILIES)
def test_every_function_equals_the_dummies(family, seed):
    frame, dummies = table(seed=seed)
    y, rng = response(family, dummies, seed), np.random.default_rng(seed)
    options = {"family": family, "l1_ratio": [0.5, 0, 0.9][seed], "tol": 1e-10}
    if seed:
        options |= {"sample_weight": rng.integers(0, 3, len(y))}
        options |= {"standardize": seed == 1, "fit_intercept": seed == 1}

    def results(X):
        cv = pf.fit_cv(X, y, [0.1, 0.02, 0.005], cv=3, **options)
        batch = pf.fit_batch(X, np.stack([y, y[::-1]], axis=1), 0.01, **options)
        model, path = pf.fit(X, y, 0.01, **options), pf.fit_path(X, y, 4, **options)
        return (
            *(cv.mean_error, batch.coef.toarray(), model.coef, path.alphas),
            *(path.objective, model.linear_predictor(X)),
        )

    for ours, expected in zip(results(frame), results(dummies), strict=True):
        assert_allclose(ours, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("levels", [40, 2000])
def test_many_rows_and_levels(family, levels, rng):
    n = 20_000
    codes = rng.integers(0, [levels, 7, 2], (n, 3))
    frame = pd.DataFrame(codes).astype("category").assign(x=rng.normal(size=n))
    sparse = pd.get_dummies(frame, sparse=True)[lambda f: [*f.columns[1:], "x"]]
    y = rng.poisson(np.exp(rng.normal(size=levels)[codes[:, 0]] / 2 + frame.x / 4))
    ours, theirs = (pf.fit(X, y, 1e-4, family=family) for X in (frame, sparse))
    assert ours.objective == pytest.approx(theirs.objective, rel=2e-6)
    assert ours.work["passes"] < (15 if levels == 40 else 400)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_names_and_levels(convert):
    frame = convert(FRAME)
    if isinstance(frame, pl.DataFrame):
        frame = frame.cast({"size": pl.String}).cast({"size": pl.Enum(SIZES)})
        frame = frame.cast({"fleet": pl.Categorical})
    model = pf.fit(frame, Y, 0.01, l1_ratio=0.5)
    assert model.feature_names == NAMES
    assert_allclose(model.coef, pf.fit(DUMMIES, Y, 0.01, l1_ratio=0.5).coef, atol=1e-9)
    assert_allclose(model.predict(convert(FRAME)), model.predict(DUMMIES))


def test_an_unpenalised_factor_has_a_reference():
    kept = [1, 2, 3, 5, 7, 9, 10]
    expected = np.linalg.lstsq(np.c_[DUMMIES[:, kept], np.ones(200)], Y)[0]
    for model in pf.fit(FRAME, Y, 0), pf.fit_batch(FRAME, Y[:, None], 0)[0]:
        assert np.flatnonzero(model.coef).tolist() == kept
        assert_allclose(np.append(model.coef[kept], model.intercept), expected)
    forced = pf.fit(FRAME, Y, 100, penalty_factor={"region": 0})
    means = pd.Series(Y).groupby(FRAME.region).mean()
    assert_allclose(forced.coef[:3], means - means["east"])
    alone = pf.fit(FRAME, Y, 100, penalty_factor={"region": 0}, fit_intercept=False)
    assert_allclose(alone.coef[:3], means)


def test_the_reference_is_a_level_that_occurs():
    frame = pd.DataFrame({"size": pd.Categorical(FRAME["size"], np.roll(SIZES, 2))})
    assert pf.fit(frame, Y, 0).selected == ["size[small]", "size[large]"]


GROUPS = np.repeat(np.arange(5), [3, 1, 4, 2, 1])


@pytest.mark.parametrize(
    ("named", "placed"),
    [
        (
            {"penalty_factor": {"size[large]": 5, "size": 2, "age": 0}},
            {"penalty_factor": [1, 1, 1, 0, 2, 5, 2, 2, 1, 1, 1]},
        ),
        ({"penalty_factor": [1, 2, 3, 4, 5]}, {"penalty_factor": GROUPS + 1}),
        (
            {"bounds": {"region": (0, None), "age": (None, 0.001)}},
            {"bounds": (np.where(GROUPS, -np.inf, 0), np.where(GROUPS == 1, 1e-3, 99))},
        ),
        ({"bounds": ({"region": 0}, None)}, {"bounds": (np.where(GROUPS, -99, 0), 99)}),
        ({"feature_groups": "columns"}, {"feature_groups": GROUPS}),
        (
            {"feature_groups": "columns", "penalty_factor": {"size": 3}},
            {"feature_groups": GROUPS, "penalty_factor": [1, 1, 3, 1, 1]},
        ),
        (
            {
                "feature_groups": {"region": "a", "flag": "a"},
                "penalty_factor": {"a": 2},
            },
            {
                "feature_groups": [0, 0, 0, *range(1, 8), 0],
                "penalty_factor": [2] + [1] * 7,
            },
        ),
    ],
)
def test_options_by_name(named, placed):
    ours, expected = (
        pf.fit(X, Y, 0.02, l1_ratio=0.5, tol=1e-10, **options)
        for X, options in ((FRAME, named), (DUMMIES, placed))
    )
    assert_allclose(ours.coef, expected.coef, atol=1e-7)


@pytest.mark.parametrize("option", ["penalty_factor", "feature_groups", "bounds"])
def test_an_unknown_name(option):
    with pytest.raises(ValueError, match=f"{option} names 'Age'"):
        pf.fit(FRAME, Y, 0.1, **{option: {"Age": (0, 1) if option == "bounds" else 1}})


def test_new_rows_go_by_name():
    model = pf.fit(FRAME, Y, 0.01, penalty_factor={"flag": np.inf, "fleet": np.inf})
    new = FRAME[:2].drop(columns="flag").assign(fleet=None, note="x").iloc[:, ::-1]
    new["size"] = pd.Categorical(new["size"], ["new", *SIZES[::-1]])
    expected = model.predict(DUMMIES[:2])
    assert_allclose(model.predict(new), expected)
    with pytest.raises(ValueError, match=r"'region'.*did not see: 'south'"):
        model.predict(new.assign(region="south"))
    without = expected - DUMMIES[:2, :3] @ model.coef[:3]
    assert_allclose(model.predict(new.assign(region="south"), unseen="zero"), without)
    with pytest.raises(ValueError, match=r"'region'.*missing value in row 1"):
        model.predict(new.assign(region=["west", None]), unseen="zero")


def test_every_column_with_unseen_levels_is_named():
    model = pf.fit(FRAME, Y, 1e-4)
    with pytest.raises(ValueError, match="did not see") as error:
        model.predict(FRAME.assign(region="south", size="vast"))
    error.match("'region'.*'south'")
    error.match("'size'.*'vast'")


def test_whole_numbers_match_their_floats():
    frame = pd.DataFrame({"zone": pd.Categorical(np.arange(200) % 3)})
    model = pf.fit(frame, Y + np.arange(200) % 3, 0.01)
    assert_allclose(model.predict(frame.astype(float)), model.predict(frame))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("cells", "error", "words"),
    [
        (["1.5", "2", "n/a", "2"] * 50, TypeError, "numbers as text.*'n/a'"),
        ([f"id{i}" for i in range(200)], TypeError, "identifier.*category"),
        (["a", "b", None, "a"] * 50, ValueError, "missing value in row 2"),
    ],
)
def test_text_that_is_not_plainly_a_factor(convert, cells, error, words):
    with pytest.raises(error, match=f"'odd'.*{words}"):
        pf.fit(convert({"odd": cells}), Y, 0.1)


def test_a_factor_is_never_expanded(rng):
    n, levels = 100_000, 5000
    frame = pd.DataFrame({"zip": pd.Categorical(rng.integers(0, levels, n))})
    y = rng.normal(size=n)
    tracemalloc.start()
    model = pf.fit(frame, y, 1e-3, l1_ratio=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.converged
    assert peak < 150 * n


def test_a_reference_has_weight_and_may_be_zero():
    weights = FRAME.region != "east"
    model = pf.fit(FRAME[["region"]], Y, 0, sample_weight=weights)
    assert model.selected == ["region[west]"]
    options = {"penalty_factor": 0, "bounds": (0.1, 9)}
    bounded = pf.fit(FRAME[["region"]], Y, 1, **options)
    expected = pf.fit(DUMMIES[:, :3], Y, 1, **options)
    assert bounded.objective == pytest.approx(expected.objective)


def test_rare_levels_do_not_age_a_hessian(rng):
    n, levels = 40_000, 400
    shares = np.geomspace(1, 0.01, levels)
    codes = rng.choice(levels, n, p=shares / shares.sum())
    frame = pd.DataFrame({"a": codes, "b": rng.integers(0, 5, n)}).astype("category")
    y = rng.poisson(np.exp(rng.normal(size=levels)[codes] / 2 - 2))
    path = pf.fit_path(frame, y, np.geomspace(1e-3, 1e-5, 30), family="poisson")
    assert path.converged.all()
    assert path.work["passes"] < 125

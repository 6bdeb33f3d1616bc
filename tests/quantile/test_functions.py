"""The quantile family in every fitting function, and on every kind of X."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

import proxfast as pf
from proxfast._problem import _quantile
from proxfast._runtime._team import Team
from proxfast.families import Quantile

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")

FAMILY = Quantile(0.7)
RNG = np.random.default_rng(0)
X = RNG.standard_normal((93, 6))
Y = (X[:, :2] @ [3, -2])[:, None] + RNG.standard_t(2, (93, 2))
y, FOLDS, ALPHAS = Y[:, 0], np.arange(93) % 3, [0.15, 0.05, 0.01]


def fit(X, y, alpha=0.05, **options):
    return pf.fit(X, y, alpha, family=FAMILY, **options)


def test_cross_validation_is_a_loop_of_fits():
    def deviance(alpha, held):
        predicted = fit(X[~held], y[~held], alpha).predict(X[held])
        return 2 * mean_pinball_loss(y[held], predicted, alpha=0.7)

    errors = [[deviance(alpha, k == FOLDS) for k in range(3)] for alpha in ALPHAS]
    cv = pf.fit_cv(X, y, ALPHAS, family=FAMILY, cv=FOLDS)
    assert_allclose(cv.mean_error, np.mean(errors, axis=1))


@pytest.mark.parametrize(
    "options",
    [
        {"relax": True},
        {"repeats": 2, "keep_predictions": True},
        {"l1_ratio": [0, 0.5, 1]},
        {"max_features": 5, "alpha_min_ratio": 0.05},
        {"adaptive": True},
    ],
    ids=str,
)
def test_options_of_cross_validation(options):
    cv = pf.fit_cv(X, y, 5, family=FAMILY, cv=3, **options)
    assert_allclose(cv.model("min").coef, [3, -2, 0, 0, 0, 0], atol=0.6)


def test_a_relaxed_fit_blends_with_the_unpenalised_one():
    cv = pf.fit_cv(X, y, [0.15], family=FAMILY, cv=FOLDS, relax=True)
    shrunk, free = fit(X, y, 0.15).coef[:2], fit(X[:, :2], y, 0).coef
    assert cv.gamma_min < 1
    assert_allclose(cv.model("min").coef[:2], free + cv.gamma_min * (shrunk - free))


@pytest.mark.parametrize("is_stacked", [False, True])
def test_a_batch_is_a_loop_of_fits(is_stacked):
    matrices, weights = [X, X[::-1] if is_stacked else X], abs(Y) + 1
    turn = np.transpose if is_stacked else np.asarray
    batch = pf.fit_batch(
        np.array(matrices) if is_stacked else X,
        turn(Y),
        ALPHAS[1:],
        family=FAMILY,
        sample_weight=turn(weights),
        offset=turn(Y[::-1]),
    )
    for k in range(2):
        own = {"sample_weight": weights[:, k], "offset": Y[::-1, k]}
        alone = fit(matrices[k], Y[:, k], ALPHAS[1 + k], **own)
        assert_allclose(batch[k].coef, alone.coef, atol=1e-10)


def test_a_batch_is_cross_validated_as_each_problem_is():
    batch = pf.fit_batch_cv(X, Y, ALPHAS, family=FAMILY, cv=FOLDS, rule="min")
    for k in range(2):
        alone = pf.fit_cv(X, Y[:, k], ALPHAS, family=FAMILY, cv=FOLDS).model("min")
        assert_allclose(batch[k].coef, alone.coef, atol=1e-10)


def test_stability_finds_the_signal():
    assert pf.fit_stability(X, y, family=FAMILY, pairs=3).frequency[0] > 0.9


def test_criteria_are_those_of_the_asymmetric_laplace_likelihood():
    path = pf.fit_path(X, y, ALPHAS, family=FAMILY)
    expected = 2 * 93 * np.log(path.deviance) + 2 * path.degrees_of_freedom
    assert_allclose(path.criterion("aic"), expected)


@pytest.mark.parametrize("standardize", [False, True])
def test_factors_and_a_huge_mean(standardize):
    codes = np.arange(93) % 25
    frame = pd.DataFrame({"x": X[:, 0] + 1e5, "f": pd.Categorical(codes)})
    dummies = np.c_[frame["x"], np.eye(25)[codes]]
    expected = fit(dummies, y, 0.002, standardize=standardize).objective
    for form in frame, sp.csc_array(dummies):
        assert_allclose(
            fit(form, y, 0.002, standardize=standardize).objective, expected
        )


def test_a_big_factor_is_not_made_dense():
    rng, (n, p) = np.random.default_rng(0), (12_000, 400)
    frame = pd.DataFrame({"f": pd.Categorical(codes := rng.integers(p, size=n))})
    tracemalloc.start()
    try:
        fit(frame, codes % 5 + rng.standard_normal(n), 1e-5)
        assert tracemalloc.get_traced_memory()[1] < 8 * n * p / 2
    finally:
        tracemalloc.stop()


def test_scores_and_files(tmp_path):
    fit(X, y).save(tmp_path / "model.npz")
    model = pf.load(tmp_path / "model.npz")
    scores, predicted = model.evaluate(X, y), fit(X, y).predict(X)
    assert model.family_parameters == {"q": 0.7}
    assert_allclose(scores["pinball"], mean_pinball_loss(y, predicted, alpha=0.7))
    explained = d2_pinball_score(y, predicted, alpha=0.7)
    assert_allclose(scores["deviance_explained"], explained, atol=1e-4)
    assert abs(scores["coverage"] - 0.7) < 0.05


def test_an_offset_is_taken_from_y():
    model, plain = fit(X, y, offset=Y[:, 1]), fit(X, y - Y[:, 1])
    assert_allclose(model.coef, plain.coef)
    scores = model.evaluate(X, y, offset=Y[:, 1])
    expected = plain.evaluate(X, y - Y[:, 1])
    for name in "pinball", "deviance_explained":
        assert_allclose(scores[name], expected[name])


def test_each_step_polls_for_an_interrupt(monkeypatch):
    class Interrupted(_quantile.Allowance):
        def take(self):
            assert isinstance(self.poll.__self__, Team)
            self.poll = interrupt
            super().take()

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(_quantile, "Allowance", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(X, y)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fit(da.from_array(X), da.from_array(y)),
        lambda: fit(X, y, feature_groups=[0, 0, 1, 1, 2, 2]),
        lambda: fit(X, y, penalty=pf.SLOPE(np.ones(6))),
        lambda: fit(X, Y, multitask=True),
        lambda: pf.fit_cv(X, y, family=FAMILY, cv="loo"),
        lambda: pf.fit_debiased(X, y, family=FAMILY),
    ],
)
def test_refusals_name_the_family(call):
    with pytest.raises(ValueError, match="quantile"):
        call()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_x_must_be_finite(bad):
    with pytest.raises(ValueError, match="X"):
        fit(np.where(X[5, 2] == X, bad, X), y)


@pytest.mark.parametrize("q", [0, 1, 50])
def test_q_is_a_share(q):
    with pytest.raises(ValueError, match="q must be"):
        Quantile(q)

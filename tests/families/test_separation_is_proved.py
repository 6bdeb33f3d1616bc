"""Problems that look like separation on the way, but have a solution."""

import numpy as np
import pytest
from scipy.special import expit

import proxfast as pf

rng = np.random.default_rng(0)
X = rng.standard_normal((200, 5))
labels = (X[:, 0] + rng.logistic(size=200) > 0).astype(int)
counts = rng.poisson(np.exp(X[:, 0]))
dummy = np.arange(200) < 20


def test_an_outlier_on_the_right_side_changes_nothing():
    row, outlying = labels.argmax(), X.copy()
    outlying[row, 0] = 1e6
    model = pf.fit(outlying, labels, 0, family="logistic")
    others = np.arange(200) != row
    expected = pf.fit(X[others], labels[others], 0, family="logistic")
    np.testing.assert_allclose(model.coef, expected.coef, atol=1e-6)


def test_bounds_make_a_separating_feature_finite():
    Z, y = np.c_[X, dummy], labels | dummy
    model = pf.fit(Z, y, 0, family="logistic", bounds=(-50, 50))
    assert 20 < model.coef[5] <= 50
    gradient = Z.T @ (y - expit(model.linear_predictor(Z)))
    np.testing.assert_allclose(gradient, 0, atol=1e-7)


def test_small_counts_among_huge_ones():
    y = np.where(dummy, 3, 1e9)
    model = pf.fit(dummy[:, None], y, 0, family="poisson")
    np.testing.assert_allclose(model.predict(dummy[:, None]), y, rtol=1e-4)


def test_a_large_offset_does_not_raise_the_floor_of_the_gap():
    options = {"family": "poisson", "fit_intercept": False}
    shifted = pf.fit(X, counts, 0, offset=100 * X[:, 1], **options)
    plain = pf.fit(X, counts, 0, **options)
    np.testing.assert_allclose(shifted.coef + 100 * np.eye(5)[1], plain.coef, atol=1e-6)


def test_an_offset_that_stands_for_log_zero():
    kept = counts > 0
    model = pf.fit(X, counts, 0, family="poisson", offset=np.where(kept, 0, -1e30))
    expected = pf.fit(X[kept], counts[kept], 0, family="poisson")
    np.testing.assert_allclose(model.coef, expected.coef, atol=1e-6)


def test_a_list_of_labels_with_a_missing_one_is_refused():
    with pytest.raises(ValueError, match="missing labels"):
        pf.fit(X[:3], ["a", "b", np.nan], 0.1, family="multinomial")


@pytest.mark.parametrize("power", [1.5, 1.999])
@pytest.mark.parametrize("seed", range(4))
def test_zeros_recede_however_slowly_their_loss_falls(power, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((12, 12)), rng.gamma(2, size=12) * (np.arange(12) < 7)
    with pytest.raises(ValueError, match="separate y"):
        pf.fit(X, y, 0, family=pf.families.Tweedie(power), fit_intercept=False)

"""Information criteria, against likelihoods and hat matrices written out."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import proxfast as pf

pytestmark = pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")


def draw(rng, n=120, p=10):
    X = rng.normal(size=(n, p))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=n)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "poisson"])
def test_values_differ_from_the_likelihoods_by_a_constant(family, rng):
    X, y = draw(rng)
    y = {"gaussian": y, "logistic": y > 0, "poisson": rng.poisson(np.exp(y / 3))}[
        family
    ]
    path = pf.fit_path(X, y, 20, family=family)
    eta, y = path.linear_predictor(X), y[:, None]
    if family == "gaussian":
        logs = stats.norm.logpdf(y, eta, np.sqrt(np.mean((y - eta) ** 2, axis=0)))
    elif family == "logistic":
        logs = stats.bernoulli.logpmf(y, special.expit(eta))
    else:
        logs = stats.poisson.logpmf(y, np.exp(eta))
    sizes = np.array([np.count_nonzero(model.coef) for model in path])
    for name, cost in {"aic": 2, "bic": np.log(120), "ebic": np.log(1200)}.items():
        expected = cost * sizes - 2 * logs.sum(axis=0)
        assert np.ptp(path.criterion(name) - expected) < 1e-6
        assert path.model(name).alpha == path.alphas[expected.argmin()]


@pytest.mark.parametrize("family", ["gaussian", "logistic"])
@pytest.mark.parametrize("l1_ratio", [0, 0.3])
@pytest.mark.parametrize("shape", [(200, 12), (25, 60)], ids=str)
def test_degrees_of_freedom_are_the_hat_matrices_traces(family, l1_ratio, shape, rng):
    X, y = draw(rng, *shape)
    y = y if family == "gaussian" else y > 0
    alphas = np.geomspace(1, 0.01, 12)
    path = pf.fit_cv(X, y, alphas, cv="loo", family=family, l1_ratio=l1_ratio).path
    for model, found in zip(path, path.degrees_of_freedom, strict=True):
        Z, mean = (
            np.c_[np.ones(len(y)), X[:, model.coef != 0]],
            model.linear_predictor(X),
        )
        d = 1 if family == "gaussian" else special.expit(mean) * special.expit(-mean)
        G = Z.T * d @ Z / len(y)
        ridge = model.alpha * (1 - l1_ratio) * np.diag(np.arange(len(G)) > 0)
        assert abs(found - np.linalg.solve(G + ridge, G).trace()) < 0.1


def test_coefficients_on_a_bound_are_not_free(rng):
    path = pf.fit_path(*draw(rng), 10, bounds=(-0.5, 0.5), fit_intercept=False)
    coef = abs(path.coef.toarray())
    assert (coef == 0.5).any()
    assert_array_equal(path.degrees_of_freedom, ((coef > 0) & (coef < 0.5)).sum(axis=1))


def test_whole_weights_and_trials_are_repeated_rows(rng):
    (X, y), counts = draw(rng), rng.integers(0, 4, (120, 2))
    weighted = pf.fit_path(X, y, 5, sample_weight=counts[:, 0])
    repeated = pf.fit_path(X.repeat(counts[:, 0], 0), y.repeat(counts[:, 0]), 5)
    assert_allclose(weighted.criterion("bic")[1:], repeated.criterion("bic")[1:])
    assert pf.fit_path(X, counts, 2, family="logistic").n_observations == counts.sum()


def test_other_weights_need_n(rng):
    X, y = draw(rng)
    path = pf.fit_path(X, y, 5, sample_weight=np.full(120, 0.3))
    with pytest.raises(ValueError, match="weights are not whole"):
        path.model("bic")
    assert_allclose(path.criterion("bic", n=120), pf.fit_path(X, y, 5).criterion("bic"))


def test_a_saturated_model_is_never_chosen(rng):
    X, y = draw(rng, 50, 200)
    path = pf.fit_path(X, y, alpha_min_ratio=1e-4)
    assert path.degrees_of_freedom[path.criterion("bic").argmin()] > 45
    with pytest.warns(UserWarning, match="at most 25 degrees of freedom"):
        assert np.count_nonzero(path.model("bic").coef) < 12
    with pytest.raises(ValueError, match="give larger alphas"):
        pf.fit_path(X, y, path.alphas[-3:]).model("bic")


def test_refusals(rng):
    X, y = draw(rng)
    with pytest.raises(ValueError, match="l1_ratio below 1"):
        pf.fit_path(X, y, 3, l1_ratio=0.5).model("aic")
    with pytest.raises(ValueError, match='family="cox"'):
        pf.fit_path(X, np.c_[np.exp(y), np.ones(120)], 3, family="cox").model("aic")
    with pytest.raises(ValueError, match="criterion"):
        pf.fit_path(X, y, 3).model("min")


def test_saved_paths_keep_their_criteria(rng):
    X, y = draw(rng)
    for path in pf.fit_path(X, y, 9), pf.fit_cv(X, y, 9, cv="loo", l1_ratio=0).path:
        path.save(file := io.BytesIO())
        file.seek(0)
        assert_array_equal(pf.load(file).criterion("ebic"), path.criterion("ebic"))

"""The debiased lasso, against loops of single fits, least squares and known truth."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import expit

import proxfast as pf
from proxfast._options._options import Options
from proxfast.inference._nodewise import nodewise
from proxfast.inference._pilot import firth

FAMILIES = ["gaussian", "logistic"]


def problem(n=80, p=30, family="gaussian", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    X[:, 1:] += X[:, :-1].copy()
    eta = 1.5 * X[:, 1] - X[:, 4] + 0.5
    if family == "logistic":
        return X, rng.random(n) < expit(eta)
    return X, eta + rng.standard_normal(n)


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def node(X, j):
    n, others, error = len(X), np.delete(X, j, axis=1), 1
    while True:
        model = pf.fit(others, X[:, j], error / n**0.5, fit_intercept=False, tol=1e-12)
        left = X[:, j] - others @ model.coef
        expected = n**0.5 * np.linalg.norm(left) / (n - len(model.selected))
        if expected >= 0.7 * error:
            return left
        error = expected


def without(v, others):
    return v - others @ np.linalg.lstsq(others, v)[0]


@pytest.mark.parametrize(("n", "p", "route"), [(100, 70, "gram"), (30, 70, "rows")])
def test_nodes_match_a_loop(n, p, route):
    X = standardised(problem(n, p)[0])
    options = Options(fit_intercept=False, tol=1e-10, n_threads=2)
    found = nodewise(X.T.copy(), options)
    assert_allclose(found.residuals, [node(X, j) for j in range(p)], atol=1e-7)
    assert found.gaps.max() <= 1e-10
    assert found.work.took(route)
    assert found.work.passes < 15 * p


@pytest.mark.parametrize("p", [12, 60])
def test_matches_the_formula(p):
    X, y = problem(50, p)
    result, Z = pf.fit_debiased(X, y, level=0.9, tol=1e-10), standardised(X)
    assert result.support.tolist() == [1, 4]
    beta, y = np.zeros(p), y - y.mean()
    beta[[1, 4]] = np.linalg.lstsq(Z[:, [1, 4]], y)[0]
    sigma = np.linalg.norm(y - Z @ beta) / np.sqrt(47)
    for j in range(p):
        others = [k for k in (1, 4) if k != j]
        if j in (1, 4):
            others += [k for k in np.argsort(-abs(Z[:, j] @ Z)) if k not in (1, 4)][:4]
        z = without(node(Z, j), Z[:, others])
        coef = (beta[j] + z @ (y - Z @ beta) / (z @ Z[:, j])) / X[:, j].std()
        error = sigma * np.linalg.norm(z) / abs(z @ Z[:, j]) / X[:, j].std()
        assert_allclose(
            result.interval[j], stats.t.interval(0.9, 47, coef, error), 1e-5
        )
        assert_allclose(result.p_value[j], 2 * stats.t.sf(abs(coef) / error, 47), 1e-4)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_tall_data_give_the_classical_answer(family, intercept):
    X, y = problem(6000, 6, family)
    offset = np.full(6000, 0.5) + np.cos(np.arange(6000)) / 4
    options = {"family": family, "fit_intercept": intercept, "offset": offset}
    result, model = pf.fit_debiased(X, y, **options), pf.fit(X, y, 0, **options)
    eta = model.linear_predictor(X, offset)
    weights = expit(eta) * expit(-eta) if family == "logistic" else 1 / np.var(y - eta)
    terms = np.column_stack([X, np.ones(6000)])[:, : 6 + intercept]
    errors = np.sqrt(np.linalg.inv(terms.T * weights @ terms).diagonal()[:6])
    assert_allclose(result.standard_error, errors, rtol=0.1)
    assert (np.abs(result.coef - model.coef) < 0.3 * errors).all()


def test_five_rows_for_each_column_give_least_squares_itself():
    X, y = problem(60, 12)
    terms, result = np.column_stack([X, np.ones(60)]), pf.fit_debiased(X, y)
    coef, (squares,), *_ = np.linalg.lstsq(terms, y)
    variances = squares / 47 * np.linalg.inv(terms.T @ terms).diagonal()
    assert_allclose(result.coef, coef[:12], atol=1e-10)
    assert_allclose(result.standard_error, np.sqrt(variances[:12]))
    assert result.degrees_of_freedom == 47


def test_a_rare_column_gets_the_likelihood_ratio_of_its_table(rng):
    X, y = rng.standard_normal((1000, 60)), np.arange(1000) % 20 == 0
    X[:, 0] = np.arange(1000) % 100 == np.repeat([0, 1], [300, 700])
    result = pf.fit_debiased(X, y, family="logistic")
    table = pd.crosstab(X[:, 0], y).to_numpy()
    assert table.tolist() == [[943, 47], [7, 3]]
    assert 0 not in result.support
    test = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
    assert 0.5 < result.p_value[0] / test.pvalue < 2
    assert_allclose(result.coef[0], np.log(943 * 3 / (47 * 7)), rtol=0.1)


def test_firth_maximises_the_penalised_likelihood_of_separated_data():
    X = problem(40, 5)[0][:, :2]
    y, terms = X[:, 0] > 0.2, np.column_stack([X, np.ones(40)])

    def objective(coef):
        eta = terms @ coef
        information = terms.T * (expit(eta) * expit(-eta)) @ terms
        loss = np.sum(np.logaddexp(0, eta) - y * eta)
        return loss - np.linalg.slogdet(information)[1] / 2

    options = {"family": "logistic", "fit_intercept": True, "offset": np.zeros(40)}
    last = firth(X.T, y.astype(float), options).fits[-1]
    expected = optimize.minimize(objective, np.zeros(3)).x
    assert_allclose(np.append(last.values, last.intercepts), expected, atol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_cover(family):
    truth, hits = np.zeros(40), []
    truth[[1, 4]] = 1.5, -1
    for seed in range(40):
        data = problem(150 if family == "logistic" else 35, 40, family, seed)
        lower, upper = pf.fit_debiased(*data, family=family).interval.T
        hits.append((lower <= truth) & (truth <= upper))
    assert 0.93 < np.mean(hits) < 0.975
    assert np.mean(hits, axis=0)[[1, 4]].mean() > 0.88


@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_storage_do_not_matter(family):
    X, y = problem(family=family)
    expected, units = pf.fit_debiased(X, y, family=family), np.logspace(-170, 170, 30)
    given = (X + 100) * units
    before = given.copy()
    found = pf.fit_debiased(given, y, family=family)
    assert_array_equal(given, before)
    assert_allclose(found.interval * units[:, None], expected.interval, atol=1e-6)
    found = pf.fit_debiased(sp.csc_array(X), y, family=family)
    assert_allclose(found.p_value, expected.p_value, rtol=1e-6)


def test_adjustments():
    result = pf.fit_debiased(*problem())
    result.standard_error[7] = np.nan
    p = np.delete(result.p_value, 7)
    holm = [min(1, max(q * (p >= q).sum() for q in p[p <= own])) for own in p]
    assert_allclose(result.adjusted_p_value(), np.insert(holm, 7, np.nan))
    bh = stats.false_discovery_control(p)
    assert_allclose(result.adjusted_p_value("bh"), np.insert(bh, 7, np.nan))


@pytest.mark.parametrize("p", [10, 150])
@pytest.mark.parametrize("family", FAMILIES)
def test_columns_that_tell_nothing_are_named(family, p):
    X, y = problem(80, p, family)
    frame = pd.DataFrame(X).add_prefix("g")
    frame = frame.assign(flat=0.1, copy=3 - 2 * frame.g1, total=frame.g6 + frame.g8)
    names = "'g1', 'g6', 'g8', 'flat', 'copy', 'total'"
    with pytest.warns(UserWarning, match=f"are NaN: {names}$"):
        result = pf.fit_debiased(frame, y, family=family)
    assert np.isnan(result.p_value).sum() == 6
    clean = pf.fit_debiased(X, y, family=family)
    assert np.nanmax(np.abs(result.coef[:p] - clean.coef) / clean.standard_error) < 0.5


def test_a_near_copy_does_not_take_the_credit():
    for seed in range(5):
        X, y = problem(60, 100, seed=seed)
        X[:, 50] = X[:, 1] + 0.01 * np.random.default_rng(9).standard_normal(60)
        result = pf.fit_debiased(X, y + 5 * X[:, 1])
        assert result.p_value[50] > 0.001


@pytest.mark.parametrize("intercept", [True, False])
def test_levels_are_compared_with_the_first(intercept):
    X, y = problem(90, 6)
    frame = pd.DataFrame(X).add_prefix("g").assign(site=np.tile(list("abc"), 30))
    y = y + 2 * (frame.site == "c")
    coded = pd.get_dummies(frame, drop_first=intercept, dtype=float)
    found, expected = (
        pf.fit_debiased(each, y, fit_intercept=intercept) for each in (frame, coded)
    )
    assert_allclose(found.interval[~np.isnan(found.p_value)], expected.interval)
    assert (found.coef[6] == 0) == intercept


def test_edge_cases_of_signal():
    X, y = problem()
    exact = pf.fit_debiased(X, 2 * X[:, 3])
    assert np.flatnonzero(exact.p_value < 0.05).tolist() == [3]
    lone = pf.fit_debiased(X[:, [1]], y)
    assert lone.p_value[0] == pytest.approx(
        stats.linregress(X[:, 1], y).pvalue, 1e-6, 0
    )
    for family in FAMILIES:
        noise = pf.fit_debiased(X, np.arange(80) % 2, family=family)
        assert noise.adjusted_p_value().min() > 0.05


def test_a_miss_is_reported():
    with pytest.warns(pf.ConvergenceWarning, match="inner fits"):
        assert not pf.fit_debiased(*problem(), max_iter=1).converged


def test_refusals():
    X, y = problem()
    holed = np.where(np.arange(30) == 5, np.nan, X)
    for args, options, message in [
        ((X, y, 95), {}, "level must be between"),
        ((X, y, 1), {}, "strictly between"),
        ((X, y), {"sample_weight": y**2}, "does not take sample_weight"),
        ((X, y > 0), {"family": "poisson"}, 'combined with family="poisson"'),
        ((X, np.ones((80, 2))), {"family": "logistic"}, "not counts"),
        ((X[:9], y[:9]), {}, "at least 10 rows"),
        ((X, np.full(80, 0.1)), {}, "y is constant"),
        ((0 * X, y), {}, "every column"),
        ((holed, y), {}, "column 5 has a missing value"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            pf.fit_debiased(*args, **options)

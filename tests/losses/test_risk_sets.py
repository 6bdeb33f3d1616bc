"""Cox's risk sets with thousands of distinct times, against their definition."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import cox_terms
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import proxfast as pf
from proxfast.families import Cox


def cohort(rng, n=8000, n_strata=16, from_the_start=0.0):
    """Draw intervals of all lengths, with heavy-tailed times of which a few tie."""
    start = rng.random(n) * (rng.random(n) >= from_the_start)
    stop = start + np.exp(2 * rng.standard_normal(n) - 2)
    stop[::10] = np.ceil(20 * stop[::10]) / 20
    y = np.c_[start, stop, rng.random(n) < 0.8]
    strata = 2 * rng.integers(n_strata, size=n)  # The odd codes have no row.
    y[strata == 2, 2] = 0
    return y, strata, rng.uniform(0.5, 2, n) * (rng.random(n) > 0.02)


def encoded(y, strata, ties):
    response = Cox(ties).encode(y, None)
    response[-1] = strata
    return response


def by_definition(y, strata, w, ties, eta, move):
    """Return the loss, its gradient, and the product of its Hessian with a move."""
    value, gradient, product = -(w * y[:, 2]) @ eta, -w * y[:, 2], np.zeros(len(y))
    for rows in (np.flatnonzero(strata == s) for s in np.unique(strata[y[:, 2] > 0])):
        c, M, k = cox_terms(y[rows], w[rows], ties)
        with np.errstate(divide="ignore"):
            log_risks = np.log(M) + eta[rows]
        logs = logsumexp(log_risks, axis=1)
        shares = np.exp(log_risks - logs[:, None])
        value += c @ logs - k
        gradient[rows] += c @ shares
        product[rows] = c @ shares * move[rows] - c * (shares @ move[rows]) @ shares
    return value / w.sum(), gradient / w.sum(), product / w.sum()


@pytest.mark.parametrize(
    ("ties", "from_the_start", "spread"),
    [("efron", 0, 1), ("efron", 0.5, 300), ("breslow", 0.5, 1), ("breslow", 0.1, 300)],
)
def test_the_loss_and_its_derivatives(ties, from_the_start, spread):
    rng = np.random.default_rng(spread)
    y, strata, w = cohort(rng, from_the_start=from_the_start)
    eta, move = rng.standard_normal((2, len(y))) * [[spread], [1]]
    value, gradient, product = by_definition(y, strata, w, ties, eta, move)
    loss, response = Cox(ties).loss(None), encoded(y, strata, ties)
    assert_allclose(loss.values(response, w, eta[None, None]), value, rtol=1e-12)
    assert len(loss.event_times()[1]) > 5000
    for step, expected in (0 * move, gradient), (move, gradient + product):
        theta, _ = loss.dual_point(response, w, eta[None], step[None], 1)
        assert_allclose(-w * theta[0], w.sum() * expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("spread", [0, 30])
def test_newton_takes_few_steps_to_a_zero_gradient(spread):
    rng = np.random.default_rng(0)
    y, strata, w = cohort(rng)
    X, offset = rng.standard_normal((len(y), 9)), spread * rng.standard_normal(len(y))
    X[:, 0] += strata  # The risk sets cancel this, as only a true Hessian knows.
    options = {"strata": strata, "sample_weight": w, "offset": offset, "tol": 1e-12}
    model = pf.fit(X, y, 0, family="cox", **options)
    eta = X @ model.coef + offset
    _, gradient, _ = by_definition(y, strata, w, "efron", eta, 0 * eta)
    assert_allclose(gradient @ X / X.std(axis=0), 0, atol=1e-7)
    assert model.work["passes"] <= (25 if spread else 10)


def test_many_events_at_one_time():
    n = 20_000
    eta = np.random.default_rng(0).standard_normal(n)
    y, risks = np.c_[np.ones(n), np.arange(n) > 2], np.exp(eta)
    shares = 1 - np.arange(n - 3) / (n - 3)
    totals = risks[:3].sum() + shares * risks[3:].sum()
    expected = np.log(totals / (shares * (n - 3))).sum() - eta[3:].sum()
    found = Cox().loss(None).values(encoded(y, 0, "efron"), np.ones(n), eta[None, None])
    assert_allclose(n * found, expected, rtol=1e-12)


@pytest.mark.parametrize("n", [10_000, 100_000, 1_000_000])
def test_the_sums_grow_linearly_with_the_rows(n):
    """A state has two numbers for each cell, and a pass visits each cell twice."""
    rng, loss = np.random.default_rng(0), Cox().loss(None)
    start = rng.random(n)
    y = np.c_[start, start + rng.exponential(size=n), np.arange(n) % 2]
    loss.values(encoded(y, 0, "efron"), np.ones(n), np.zeros((0, 1, n)))
    assert loss.state_size <= 10


@pytest.mark.parametrize(
    "form", [np.ascontiguousarray, np.asfortranarray, sp.csc_array]
)
def test_the_hessian_of_columns_that_are_read_in_place(form):
    """A tall fit at one alpha makes too few passes to pay for a copy of X."""
    rng = np.random.default_rng(0)
    y, strata, w = cohort(rng, 30_000)
    X = rng.standard_normal((len(y), 43)) + strata[:, None]
    w *= np.linspace(1, 20, len(y))
    model = pf.fit(form(X), y, 1e-4, family="cox", strata=strata, sample_weight=w)
    assert model.converged
    assert model.work["passes"] <= 7

"""What the engine assumes of the compiled loss of every family in the table."""

import family_reference
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from proxfast.families import FAMILIES, Cox, Huber
from proxfast.families._family import Likelihood

N = 14
PARAMETERS = {
    "tweedie": [1.02, 1.5, 1.97],
    "negative_binomial": [0.2, 3, 50],
    "huber": [0.4, 1.5],
}
LIKELIHOODS = {
    repr(family): family
    for name, kind in FAMILIES.items()
    if issubclass(kind, Likelihood)
    for family in (map(kind, PARAMETERS[name]) if name in PARAMETERS else [kind()])
} | {"breslow": Cox("breslow")}


class Case:
    """A loss with its y, weights and η. Predictors are outputs × rows."""

    def __init__(self, family, seed):
        self.rng = np.random.default_rng(seed)
        self.options = {"family": family, **family.parameters()}
        self.given = family_reference.problem(self.options, N, seed=seed)[1]
        outputs = family.outputs(self.given, False)
        self.loss, self.y = family.loss(outputs), family.encode(self.given, outputs)
        if family.takes_strata and seed == 1:
            self.split_risk_sets(family)
        self.weights = self.rng.uniform(0.5, 3, N)
        self.shares = self.weights / self.weights.sum()
        self.eta = self.rng.standard_normal((outputs.size, N))

    def split_risk_sets(self, family):
        starts = self.given[:, 0] * self.rng.choice([0, 0.5], N)
        self.given = np.c_[starts, self.given]
        self.y = family.encode(self.given, family.outputs(self.given, False))
        self.y[-1] = self.options["strata"] = np.arange(N) % 2

    def value(self, eta):
        return self.loss.values(self.y, self.weights, eta[None])[0]

    def dual_point(self, eta, move, s):
        theta, gap = self.loss.dual_point(self.y, self.weights, eta, move, s)
        return self.shares * theta, gap

    def gradient(self, eta):
        return -self.dual_point(eta, 0 * eta, 1)[0]

    def safe_move(self, share):
        move = self.rng.uniform(-1, 1, self.eta.shape)
        return share * self.loss.largest_safe_move * move / np.abs(move).max()

    def fenchel_gap(self, eta, theta):
        """Return F(η) + F*(−θ) + θ·η, where F*(−θ) = −min(F(u) + θ·u)."""

        def tilted(u):
            u = u.reshape(eta.shape)
            return self.value(u) + np.vdot(theta, u), (self.gradient(u) + theta).ravel()

        found = minimize(tilted, eta.ravel(), jac=True, options={"gtol": 1e-9})
        return tilted(eta)[0] - found.fun


@pytest.fixture(params=LIKELIHOODS)
def family(request):
    return LIKELIHOODS[request.param]


@pytest.fixture(params=range(2))
def case(family, request):
    return Case(family, request.param)


def test_the_value_is_half_the_mean_deviance(case):
    for eta in 0 * case.eta, case.eta, 8 * case.eta:
        expected = family_reference.loss(case.options, case.given, case.weights, eta.T)
        assert case.value(eta) == pytest.approx(expected, rel=1e-12)


def test_the_gradient(case):
    steps = 1e-5 * np.eye(case.eta.size).reshape(-1, *case.eta.shape)
    rises = [case.value(case.eta + h) - case.value(case.eta - h) for h in steps]
    assert_allclose(case.gradient(case.eta).ravel(), np.array(rises) / 2e-5, atol=1e-8)


def test_the_hessian(case):
    eta, move = case.eta, case.safe_move(1)
    product = -case.gradient(eta) - case.dual_point(eta, move, 1)[0]
    if case.options["family"].name == "huber":  # whose steps have their own Hessian
        details = np.empty((1, 3, N))
        case.loss.values(case.y, case.weights, eta[None], details)
        product = case.shares * case.loss.curvatures_for_model(details[0, 1:], 0) * move
    change = case.gradient(eta + 1e-5 * move) - case.gradient(eta - 1e-5 * move)
    assert_allclose(product, change / 2e-5, atol=1e-8)


@pytest.mark.parametrize("s", [1, 0.999, 0.9, 0.3, 0])
def test_the_gap_bounds_the_one_from_a_numerical_conjugate(case, s):
    for size, share in (1, 0), (1, 0.01), (1, 1), (3, 0.3):
        eta = size * case.eta
        theta, bound = case.dual_point(eta, case.safe_move(share), s)
        assert case.fenchel_gap(eta, theta) <= bound + 1e-12


@pytest.mark.parametrize("distance", [0, 0.1, 2])
def test_the_gap_of_a_move_by_an_earlier_hessian(case, distance):
    eta = case.eta
    earlier = eta + distance * case.rng.standard_normal(eta.shape)
    ratio = case.loss.ratio_between(case.y, case.weights, earlier, eta)
    if len(eta) > 1 or case.options["family"].name == "huber":
        pytest.skip("it takes no such move")
    assert ratio <= np.exp(2 * np.abs(earlier - eta).max()) + 1e-12
    for share in 1, 0.1:
        move = case.safe_move(share / max(ratio, 1))
        product = -case.gradient(earlier) - case.dual_point(earlier, move, 1)[0]
        gap = case.fenchel_gap(eta, -case.gradient(eta) - product)
        assert gap <= ratio * np.vdot(move, product) + 1e-12
        # The loss's Hessian is at least the earlier one over the ratio.
        now = -case.gradient(eta) - case.dual_point(eta, move, 1)[0]
        assert np.vdot(move, product) <= ratio * np.vdot(move, now) * (1 + 1e-9)


@pytest.mark.parametrize(("s", "share"), [(0.99, 0), (1, 0.01), (0, 0)])
def test_the_gap_is_not_loose(case, s, share):
    """It is twice the truth for a small step, or more where χ² is only bounded.

    Scaling and moving are taken apart, since together they can cancel.
    """
    theta, bound = case.dual_point(case.eta, case.safe_move(share), s)
    assert bound <= 10 * case.fenchel_gap(case.eta, theta)


def test_the_gap_vanishes_at_the_gradient(case):
    assert case.dual_point(case.eta, 0 * case.eta, 1)[1] == 0


@pytest.mark.parametrize("sign", [-1, 1])
def test_no_safe_move_leaves_the_box_of_hubers_dual(sign):
    loss, y = Huber(2).loss(None), np.linspace(-3, 3, 601)[None]
    move = np.full(y.shape, sign * loss.largest_safe_move)
    theta, _ = loss.dual_point(y, np.ones(y.size), 0 * y, move, 1)
    assert np.abs(theta).max() <= 2 + 1e-15

"""Rules that make functions out of others."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard
from scipy.special import huber

import proxfast as pf
from catalogue import FRAME, ROWS, TALL, C, N, solve_prox

L1, HUBER = pf.NormL1(), pf.Huber()


class OnlyProx(pf.Function):
    def prox(self, v, step=1.0):
        return v - np.clip(v, -step, step)


class OnlyGradient(pf.Function):
    def gradient(self, x):
        return np.clip(x, -1, 1)


class OwnHuber(OnlyGradient):
    def value(self, x):
        return huber(1, x).sum()

    def prox(self, v, step=1.0):
        v -= step * np.clip(v / (1 + step), -1, 1)
        return v


class OwnBall(pf.Function):
    is_indicator = True

    def value(self, x):
        return 0.0 if norm(x) <= 1 + 1e-12 else np.inf

    def prox(self, v, step=1.0):
        return v / max(norm(v), 1)


def abilities(f):
    return "v" * f.has_value + "g" * f.has_gradient + "p" * f.has_prox


@pytest.mark.parametrize("factor", [3, 3.0, np.float64(3), np.float32(3), np.int8(3)])
def test_multiples(factor):
    for f in factor * HUBER, HUBER * factor:
        assert type(f) is pf.Scale
        assert_allclose(f(C), 3 * HUBER(C))
        assert_allclose(f.prox(C, 0.1), HUBER.prox(C, 0.3))


def test_zero_times_a_function_is_zero_but_a_set_stays():
    assert (0 * pf.NegLog())(C) == 0
    assert_array_equal((0 * L1).prox(C), C)
    assert_array_equal((0 * pf.IndNonnegative()).prox(C), np.maximum(C, 0))


def test_arithmetic_that_makes_no_sense():
    with pytest.raises(ValueError, match="non-negative"):
        -1 * L1
    for other in L1, 1j, "2", np.ones(2):
        with pytest.raises(TypeError):
            other * L1
    with pytest.raises(TypeError):
        L1 + np.ones(2)


def test_sums():
    terms = [HUBER, 2 * pf.SquaredNormL2(), pf.Huber(2, 0.1), pf.Linear(C), pf.Zero()]
    total = sum(terms) + np.float64(1.5)
    assert_allclose(total(C), sum(f(C) for f in terms) + 1.5)
    assert_allclose(total.gradient(C), sum(f.gradient(C) for f in terms))
    assert total.lipschitz() == 5
    assert sum([L1]) is L1


@pytest.mark.parametrize(
    "name", ["NormL2", "IndSimplex", "SLOPE", "LeastSquaresLoss wide"]
)
def test_adding_simple_terms_keeps_the_prox(name, rng):
    row, v = ROWS[name], rng.standard_normal(N)
    terms = [row.function, 2 * (0.5 * pf.SquaredNormL2(3)), 2 * pf.Linear(C)]

    def model(x):
        own, extra = row.model(x), ROWS["SquaredNormL2"].model(x) * 3 / 0.7 + 2 * C @ x
        return [*own, extra] if isinstance(own, list) else own + extra

    expected = solve_prox(model, v, 0.7)
    for total in sum(terms), terms[2] + (terms[1] + terms[0]):
        assert total.has_prox
        value, x = total.value_and_prox(v, 0.7)
        assert_allclose(x, expected, atol=1e-4)
        assert_allclose(value, sum(f(x) for f in terms))


def test_the_order_of_terms_does_not_decide_whether_a_sum_has_a_prox():
    terms = [L1, pf.SquaredNormL2(), pf.Linear(C)]
    assert_allclose(sum(terms[::-1]).prox(3 * C), sum(terms).prox(3 * C))


def test_adding_zero_keeps_the_shape_that_it_fixes():
    assert (L1 + 0 * pf.Linear(C)).shape == (N,)


KEEPERS = {
    "Scale": lambda f: 2 * f,
    "Tilt": lambda f: pf.Tilt(f, 0.3, 1),
    "Regularize": lambda f: pf.Regularize(f, 2, 0.3),
    "Translate": lambda f: pf.Translate(f, 0.3),
    "Precompose number": lambda f: pf.Precompose(f, -2, 0.3),
    "Precompose frame": lambda f: pf.Precompose(f, FRAME, 0.3),
    "SeparableSum": lambda f: pf.SeparableSum([f, HUBER], [2, 4]),
    "AlongAxis": lambda f: pf.AlongAxis(f, 0),
    "SingularValueLift": pf.SingularValueLift,
    "EigenvalueLift": pf.EigenvalueLift,
}
RULES = KEEPERS | {
    "Sum": lambda f: f + HUBER,
    "Precompose matrix": lambda f: pf.Precompose(f, TALL),
    "Conjugate": pf.Conjugate,
    "MoreauEnvelope": lambda f: pf.MoreauEnvelope(f, 0.3),
}


@pytest.mark.parametrize("rule", KEEPERS.values(), ids=KEEPERS)
def test_rules_keep_abilities_and_convexity(rule):
    for f in L1, HUBER, pf.MCP(), OnlyProx(), OnlyGradient(), L1 + L1:
        assert abilities(rule(f)) == abilities(f)
        assert rule(f).is_convex == f.is_convex


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (L1 + HUBER, "v"),
        (OnlyProx() + OnlyGradient(), ""),
        (OnlyProx() + pf.SquaredNormL2(), "p"),
        (pf.Precompose(L1, TALL), "v"),
        (pf.Precompose(L1, FRAME.T), "v"),
        (pf.Precompose(L1, np.diag([1, 1 + 1e-9])), "v"),
        (pf.Precompose(L1, np.zeros((2, 2))), "v"),
        (2 * pf.Precompose(HUBER, TALL), "vg"),
        (pf.MoreauEnvelope(L1), "vgp"),
        (pf.MoreauEnvelope(pf.NormL0()), "vp"),
        (pf.MoreauEnvelope(OnlyProx()), "gp"),
        (pf.Conjugate(HUBER), "p"),
        (pf.SingularValueLift(pf.NormL1(1, [1, 2])), "v"),
        (pf.SingularValueLift(pf.IndSimplex()), "v"),
        (pf.SingularValueLift(pf.Translate(L1, 1)), "v"),
        (pf.SingularValueLift(pf.SLOPE([2, 1])), "vp"),
        (pf.EigenvalueLift(pf.TotalVariation1D()), "v"),
        (pf.EigenvalueLift(pf.Linear([1, 2])), "v"),
        (pf.EigenvalueLift(pf.NegEntropy()), "vp"),
    ],
)
def test_which_abilities_a_rule_offers(f, expected):
    assert abilities(f) == expected


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_rules_over_python_functions(rule, rng):
    own, built_in, v = rule(OwnHuber()), rule(HUBER), rng.standard_normal((N, N))
    v += v.T
    before = v.copy()
    for name in "value", "gradient", "prox":
        if getattr(built_in, f"has_{name}"):
            expected = getattr(built_in, name)(v)
            assert_allclose(getattr(own, name)(v), expected, atol=1e-12)
    assert_array_equal(v, before)


@pytest.mark.parametrize("outer", RULES.values(), ids=RULES)
def test_nested_rules_are_optimal_and_work_in_place(outer, rng):
    for name in "Scale", "Tilt", "Regularize", "Translate", "MoreauEnvelope":
        f = outer(RULES[name](HUBER))
        if abilities(f) != "vgp":
            continue
        v = rng.standard_normal((N, N))
        v += v.T
        value, x = f.value_and_prox(v, 0.7)
        assert_allclose(value, f(x))
        assert_allclose(x + 0.7 * f.gradient(x), v, atol=1e-12)
        assert_allclose(f.prox(v, 0.7, out=v), x, atol=1e-13)


def test_rules_call_what_a_subclass_replaced():
    class Positive(pf.NormL1):
        def prox(self, v, step=1.0):
            return np.maximum(super().prox(v, step), 0)

    assert_allclose((0.1 * Positive()).prox(C), np.maximum(C - 0.1, 0))


def test_distance_from_a_python_set():
    value, x = pf.Distance(OwnBall(), 2).value_and_prox([3.0, 4.0])
    assert_allclose([value, *x], [4, 1.8, 2.4])


def test_envelope_of_a_nonconvex_function_has_a_global_prox():
    f, grid = pf.MoreauEnvelope(pf.NormL0(), 0.5), np.linspace(-4, 4, 8001)
    for step in 0.1, 2.0:
        for v in np.linspace(-3, 3, 14):
            value, x = f.value_and_prox([v], step)
            best = np.min(step * np.minimum(grid**2, 1) + (grid - v) ** 2 / 2)
            assert_allclose(step * value + (x[0] - v) ** 2 / 2, best, atol=2e-6)


@pytest.mark.parametrize("A", [FRAME, np.eye(N)[[4, 1]], hadamard(8) * 1.0])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_precompose_with_a_tight_frame(A, columns, store, rng):
    v, gain = rng.standard_normal((A.shape[1], *columns)), A[0] @ A[0]
    b = rng.standard_normal((len(A), *columns))
    f, image = pf.Precompose(HUBER, store(A), b), A @ v + b
    expected = v + A.T @ (HUBER.prox(image, 0.3 * gain) - image) / gain
    assert_allclose(f.prox(v, 0.3), expected, atol=1e-13)
    assert_allclose(f(v), HUBER(image))
    assert_allclose(f.gradient(v), A.T @ np.clip(image, -1, 1), atol=1e-13)
    assert_allclose(f.lipschitz(), gain, 1e-6)


def test_precompose_flattens(store, rng):
    v = rng.standard_normal((2, 3))
    f = pf.Precompose(HUBER, store(FRAME))
    assert f(v) == f(v.ravel())
    assert_array_equal(f.prox(v), f.prox(v.ravel()).reshape(2, 3))
    assert_array_equal(f.gradient(v), f.gradient(v.ravel()).reshape(2, 3))
    g = pf.Precompose(pf.NuclearNorm(), store(FRAME), np.zeros((2, 2)))
    assert_allclose(g(v), norm((FRAME @ v.ravel()).reshape(2, 2), "nuc"))


def test_precompose_finds_large_orthogonal_transforms(rng):
    Q = np.linalg.qr(rng.standard_normal((300, 300)))[0]
    for A in Q, Q.astype(np.float32), sp.eye_array(10**5).tocsr()[::3]:
        assert pf.Precompose(L1, A).has_prox


def test_a_projection_through_a_float32_frame_is_in_its_set(rng):
    f = pf.Precompose(pf.IndSimplex(), FRAME.astype(np.float32))
    for dtype in np.float32, np.float64:
        assert f(f.prox(rng.standard_normal(N).astype(dtype))) == 0


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_along_axis(axis, dtype, rng):
    v = rng.standard_normal((3, 5, 37)).astype(dtype)
    for f in HUBER, L1, pf.IndSimplex(), pf.TotalVariation1D(), pf.NormL2(), OwnHuber():
        rule, copy = pf.AlongAxis(f, axis), v.copy()
        expected = np.apply_along_axis(f.prox, axis, v.copy(), 0.4)
        value, x = rule.value_and_prox(copy, 0.4, out=copy)
        assert_allclose(x, expected, atol=1e-6)
        assert_allclose([value, rule(x)], np.apply_along_axis(f, axis, x).sum(), 1e-5)
    assert_allclose(pf.AlongAxis(HUBER, axis).gradient(v), np.clip(v, -1, 1))


@pytest.mark.parametrize("name", [k for k, r in ROWS.items() if r.shape == (N,)])
def test_along_axis_keeps_nothing_from_one_vector_to_the_next(name, rng):
    f, v = ROWS[name].function, rng.standard_normal((N, 5)) * [1, 1e3, 0, 1e-3, 1]
    method = "prox" if f.has_prox else "gradient"
    v = v if f.has_prox else np.clip(v, -3, 3)
    expected = np.apply_along_axis(getattr(f, method), 0, v)
    assert_allclose(getattr(pf.AlongAxis(f, 0), method)(v), expected, 1e-10, 1e-12)


def test_separable_sum(rng):
    v, parts = (
        rng.standard_normal((3, 4, 4)),
        [pf.NuclearNorm(), pf.IndPSD(), OwnHuber()],
    )
    value, x = pf.SeparableSum(parts).value_and_prox(v, 0.4)
    for f, block, point in zip(parts, v, x, strict=True):
        assert_allclose(point, f.prox(block.copy(), 0.4))
        value -= f(point)
    assert abs(value) < 1e-12
    blocks = pf.SeparableSum([pf.NuclearNorm(), L1, pf.NormL2()], [3, 0, 1])
    expected = np.vstack([pf.NuclearNorm().prox(v[0, :3]), pf.NormL2().prox(v[0, 3:])])
    assert_allclose(blocks.prox(v[0]), expected)


@pytest.mark.parametrize("name", ["Scale", "Tilt", "Regularize", "Translate"])
def test_subgradient_distance_through_rules(name, rng):
    v = 3 * rng.standard_normal(40)
    for f in L1, HUBER, pf.ElasticNetPenalty(), pf.IndBox(-1, 1):
        g = RULES[name](f)
        if name != "Translate" or not f.is_indicator:
            x = g.prox(v)
            assert g.subgradient_distance(x, v - x).max() < 1e-14
            assert g.subgradient_distance(x, v - x + 1).max() > 0.99


def test_a_class_in_place_of_a_function():
    with pytest.raises(TypeError, match=r"call it, as in NormL1\(\.\.\.\)"):
        pf.Conjugate(pf.NormL1)

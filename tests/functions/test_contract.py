"""What every function must satisfy, checked on each row of the catalogue."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf
from catalogue import ROWS, solve_prox


def rows(keep=lambda row: True, offering=""):
    kept = {k: row for k, row in ROWS.items() if offering in row.offers and keep(row)}
    return pytest.mark.parametrize("row", kept.values(), ids=kept)


with_prox = rows(offering="prox")
with_both = rows(lambda row: "value" in row.offers, "prox")
sets = rows(lambda row: row.excess)


def points(row, rng, count=6):
    return [
        10 ** rng.uniform(-1, 0.7) * rng.normal(size=row.shape) for _ in range(count)
    ]


def trials(row, rng, count=12):
    """Triples of two points and a step."""
    pairs = points(row, rng, count), points(row, rng, count)
    return zip(*pairs, 10 ** rng.uniform(-3, 2, count), strict=True)


def ties(row):
    patterns = [0.0], [1.0], [-0.7], [1.0, -1.0], [2.0, 2.0, 0.5], [0.0, -3.0, 3.0, 0.0]
    return [np.resize(pattern, row.shape) for pattern in patterns]


def in_domain(row, v):
    return row.function.prox(v) if "prox" in row.offers else v


def array_methods(row):
    names = [name for name in ("gradient", "prox") if name in row.offers]
    return [getattr(row.function, name) for name in names]


def all_methods(row):
    f, methods = row.function, array_methods(row)
    if "value" in row.offers:
        paired = [getattr(f, f"value_and_{method.__name__}") for method in methods]
        methods += [f, f.value, *paired]
    return methods


def objective(row, x, v, step):
    return step * row.reference(x) + norm(x - v) ** 2 / 2


def slack(row):
    """Return how far a prox may be from exact: only total variation is iterative."""
    return 1e-5 if isinstance(row.function, pf.TotalVariation) else 1e-11


def test_every_exported_function_has_a_row():
    exported = [getattr(pf, name) for name in pf.__all__]
    classes = {c for c in exported if inspect.isclass(c) and issubclass(c, pf.Function)}
    assert classes - {type(row.function) for row in ROWS.values()} == {pf.Function}


@rows()
def test_abilities(row):
    f, x = row.function, np.ones(row.shape)
    assert f.is_convex == row.convex
    assert f.is_indicator == (row.excess is not None or type(f) is pf.Zero)
    for ability in "value", "gradient", "prox":
        assert getattr(f, f"has_{ability}") == (ability in row.offers)
        if ability not in row.offers:
            with pytest.raises(TypeError, match=f"{type(f).__name__} has no {ability}"):
                getattr(f, ability)(x)
    for ability in "gradient", "prox":
        if ability not in row.offers or "value" not in row.offers:
            with pytest.raises(TypeError, match="has no"):
                getattr(f, f"value_and_{ability}")(x)


@rows(offering="value")
def test_value(row, rng):
    for v in points(row, rng) + ties(row):
        for x in v, in_domain(row, v):
            assert_allclose(row.function(x), row.reference(x), 1e-11, 1e-12)


@rows(lambda row: row.convex, "prox")
def test_prox_matches_a_conic_solver(row, rng):
    for step in (1.0,) * 2 if row.excess else row.steps:
        v = 2 * rng.standard_normal(row.shape)
        x, expected = row.function.prox(v, step), solve_prox(row.model, v, step)
        assert_allclose(x, expected, atol=2e-3)
        # The solver's point is rough, and may lie a little outside the domain.
        best = objective(row, expected, v, step)
        if best < np.inf:
            assert objective(row, x, v, step) <= best + 1e-10 * (1 + abs(best))
        else:
            assert objective(row, x, v, step) < np.inf
            assert_allclose(norm(x - v), norm(expected - v), atol=1e-4)


@rows(lambda row: not row.convex)
def test_nonconvex_prox_is_a_global_minimiser(row, rng):
    sweep = np.linspace(-4, 4.1, 4 * np.prod(row.shape)).reshape(4, *row.shape)
    for step in row.steps:
        for v in [*points(row, rng, 2), *ties(row)[::3], *sweep]:
            found = objective(row, row.function.prox(v, step), v, step)
            best = objective(row, row.search(v, step), v, step)
            assert_allclose(found, best, 1e-11, 1e-13)


@rows(lambda row: row.convex, "prox")
def test_prox_yields_a_subgradient(row, rng):
    tied = [(v, rng.standard_normal(row.shape), 0.5) for v in ties(row)]
    for v, w, step in [*trials(row, rng, 8), *tied]:
        x, other = row.function.prox(v, step), row.function.prox(w, step)
        value = row.reference(x)
        assert value < np.inf
        for z in w, other, x + 1e-4 * (other - x), x + 1e-4 * w, x - 1e-4 * w:
            bound = value + np.vdot(v - x, z - x) / step
            room = slack(row) * (1 + abs(bound) + norm(z - x) * (1 + norm(v)) / step)
            assert row.reference(z) >= bound - room


@rows(lambda row: row.convex, "prox")
def test_prox_is_firmly_nonexpansive(row, rng):
    for v, w, step in trials(row, rng):
        gap = row.function.prox(v, step) - row.function.prox(w, step)
        assert np.vdot(gap, gap) <= np.vdot(gap, v - w) + slack(row) * norm(v - w) ** 2


@rows(lambda row: row.convex, "prox")
def test_resolvent_identity(row, rng):
    for v, _, step in trials(row, rng):
        x = row.function.prox(v, step)
        assert_allclose(row.function.prox((v + x) / 2, step / 2), x, atol=slack(row))


@rows(lambda row: row.convex, "prox")
def test_moreau_identity(row, rng):
    for v, _, step in trials(row, rng, 4):
        dual = pf.Conjugate(row.function).prox(v / step, 1 / step)
        assert_allclose(row.function.prox(v, step) + step * dual, v, atol=slack(row))


@pytest.mark.parametrize(
    ("f", "conjugate"),
    [
        (pf.NormL1(0.7), pf.IndBallLinf(0.7)),
        (pf.NormL2(0.7), pf.IndBallL2(0.7)),
        (pf.NormLinf(0.7), pf.IndBallL1(0.7)),
        (pf.SquaredNormL2(4), pf.SquaredNormL2(0.25)),
        (pf.Pinball(2, 0.25), pf.IndBox(-1.5, 0.5)),
        (pf.Hinge(2), pf.Tilt(pf.IndBox(-2, 0), 1)),
        (pf.Huber(2, 0.5), pf.Regularize(pf.IndBallLinf(1), 0.5)),
        (pf.NegLog(2), pf.Precompose(pf.NegLog(2), -1)),
        (pf.IndNonnegative(), pf.IndBox(upper=0)),
        (pf.NuclearNorm(0.7), pf.SingularValueLift(pf.IndBallLinf(0.7))),
        (pf.SingularValueLift(pf.NormLinf(0.7)), pf.IndBallNuclear(0.7)),
        (
            pf.AlongAxis(pf.IndSecondOrderCone()),
            pf.Precompose(pf.AlongAxis(pf.IndSecondOrderCone()), -1),
        ),
        (pf.GroupNormL2(range(5), 0.7), pf.AlongAxis(pf.IndBallL2(0.7))),
    ],
    ids=repr,
)
def test_known_conjugates(f, conjugate, rng):
    for step in 0.01, 0.9, 30:
        v = rng.standard_normal((5, 4))
        dual = conjugate.prox(v / step, 1 / step)
        assert_allclose(f.prox(v, step) + step * dual, v, atol=1e-12)
        assert_allclose(pf.Conjugate(f).prox(v / step, 1 / step), dual, atol=1e-11)


@rows(offering="gradient")
def test_gradient_matches_finite_differences(row, rng):
    for v in points(row, rng):
        x, d = in_domain(row, v), rng.standard_normal(row.shape)
        d = 1e-6 * (d + d.T if row.symmetric else d)
        value, gradient = row.function.value_and_gradient(x)
        rise = (row.reference(x + d) - row.reference(x - d)) / 2
        assert_allclose(np.vdot(gradient, d), rise, 1e-6, 1e-13)
        assert_allclose(value, row.reference(x), 1e-11)
        assert_allclose(row.function.gradient(x), gradient, 1e-13, 1e-14)


@rows(offering="gradient")
def test_lipschitz_constant_is_a_tight_bound(row, rng):
    f = row.function
    if isinstance(f, pf.NegLog | pf.NegLogDet | pf.PoissonLoss):
        assert f.lipschitz() is None
        return
    ratios = []
    for x in [np.zeros(row.shape), *points(row, rng, 3)]:
        d = rng.standard_normal(row.shape)
        for _ in range(12):  # The power method, on the local curvature
            d = f.gradient(x + 1e-3 * d / (norm(d) or 1)) - f.gradient(x)
            ratios.append(norm(d) / 1e-3)
    assert 0.4 * f.lipschitz() <= max(ratios) <= f.lipschitz() * (1 + 1e-8)


@with_both
def test_value_and_prox_matches_its_parts(row, rng):
    for v, _, step in trials(row, rng):
        value, x = row.function.value_and_prox(v, step)
        assert_array_equal(x, row.function.prox(v, step))
        assert_allclose(value, row.function(x), 1e-11, 1e-13)


@rows()
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_out_may_be_the_input_which_is_otherwise_untouched(row, dtype, rng):
    for method in array_methods(row):
        for v in points(row, rng, 3):
            v = np.abs(v) + np.eye(3) * 20 if row.symmetric else v
            v = v.astype(np.result_type(dtype, row.function.dtype or dtype))
            before, other = v.copy(), np.full(v.shape[::-1], np.nan, v.dtype).T
            expected = method(v)
            assert not np.shares_memory(expected, v)
            assert method(v, out=other) is other
            assert_array_equal(v, before)
            assert method(v, out=v) is v
            assert_array_equal(other, expected)
            assert_allclose(v, expected, 4 * np.finfo(v.dtype).eps, 1e-14)


@rows()
def test_read_only_strided_input(row, rng):
    v = in_domain(row, rng.standard_normal(row.shape))
    strided = np.repeat(v, 2, axis=-1)[..., ::2]
    strided.flags.writeable = v.flags.writeable = False
    for method in all_methods(row):
        np.testing.assert_equal(method(strided), method(v))


def single(thing):
    """Return the function rebuilt from data in float32."""
    if isinstance(thing, tuple):
        return tuple(single(part) for part in thing)
    if not isinstance(thing, pf.Function):
        is_data = getattr(thing, "ndim", 0) and thing.dtype == np.float64
        return thing.astype(np.float32) if is_data else thing
    if thing.dtype is None:
        return thing
    stored = {"A": "_X", "Q": "_X"}
    arguments = {}
    for name in inspect.signature(type(thing)).parameters:
        names = name, f"_{name}", "_scale" * (name == "A"), stored.get(name, "")
        found = (getattr(thing, each, None) for each in names)
        found = (a for a in found if a is not None and not inspect.ismethod(a))
        arguments[name] = single(next(found, None))
    return type(thing)(**arguments)


@rows()
def test_float32(row, rng):
    f = single(row.function)
    for v in points(row, rng, 4):
        x = in_domain(row, v).astype(np.float32)
        for method in array_methods(row):
            at = x if method.__name__ == "gradient" else v.astype(np.float32)
            found, expected = getattr(f, method.__name__)(at), method(at.astype(float))
            assert found.dtype == np.float32
            assert method(at).dtype == (row.function.dtype or np.float32)
            assert norm(found - expected) <= 2e-5 * (1 + norm(at) + norm(expected))
        if "value" in row.offers and not row.excess:
            assert_allclose(f(x), row.function(x.astype(float)), 2e-5, 2e-5)


def wrapped(row, rng):
    """Yield the set under each rule that keeps it one, and the shape of its x."""
    f, shape, n = row.function, row.shape, np.prod(row.shape)
    shift = rng.standard_normal(shape)
    yield f, shape
    yield 3 * f, shape
    yield pf.Translate(f, 100 * shift), shape
    yield pf.Precompose(f, -0.3, shift), shape
    yield pf.SeparableSum([f, pf.Translate(f, 0.1)]), (2, *shape)
    for columns in n, n + 3:
        frame = 1.7 * np.linalg.qr(rng.standard_normal((columns, n)))[0].T
        yield pf.Precompose(f, frame, shift), (columns,)
    if len(shape) == 1:
        yield pf.AlongAxis(f, 0), (n, 3)
        yield pf.Translate(pf.AlongAxis(f), 0.1), (3, n)
        for lift in pf.SingularValueLift, pf.EigenvalueLift:
            if lift(f).has_prox:
                yield lift(f), (n, n)
                yield pf.Translate(lift(f), 0.1), (n, n)


@sets
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_projection_is_in_its_set(row, dtype, rng):
    outside = []
    for f, shape in wrapped(row, rng):
        assert f.is_indicator
        f = single(f) if dtype is np.float32 else f
        for size in 0, 1e-12, 1, 1, 30, 1e12:
            value, x = f.value_and_prox((size * rng.normal(size=shape)).astype(dtype))
            assert x.dtype == dtype
            if value != 0 or f(x) != 0:
                outside.append((f, size))
    assert not outside


@sets
def test_points_clearly_outside_a_set_cost_inf(row, rng):
    for f, shape in wrapped(row, rng):
        for v in 3 * rng.standard_normal((3, *shape)):
            x = f.prox(v)
            if norm(v - x) > 1e-3:
                assert f(v) == f(x + 1e-6 * (v - x) / norm(v - x)) == np.inf, f


@with_prox
def test_extreme_steps_give_finite_points(row, rng):
    for step in 1e-100, 1e-12, 1e12:
        assert np.isfinite(row.function.prox(rng.normal(size=row.shape), step)).all()


@rows()
def test_empty_input(row):
    f, empty = row.function, np.empty((0,) * len(row.shape))
    no_such_point = pf.IndSimplex | pf.IndSphere
    if (
        f.shape is not None
        or isinstance(f, pf.GroupNormL2 | pf.SeparableSum | no_such_point)
        or isinstance(getattr(f, "function", None), no_such_point)
        or f.dtype is not None
    ):
        for method in all_methods(row):
            with pytest.raises(ValueError, match=r"shape|empty"):
                method(empty)
        return
    for method in array_methods(row):
        assert method(empty).shape == empty.shape
    if "value" in row.offers:
        assert f(empty) == 0


@rows()
def test_pickles_after_use(row, rng):
    v = in_domain(row, rng.standard_normal(row.shape))
    expected = [method(v) for method in array_methods(row)]
    copy = pickle.loads(pickle.dumps(row.function))
    assert repr(copy) == repr(row.function)
    for method, result in zip(array_methods(row), expected, strict=True):
        assert_allclose(getattr(copy, method.__name__)(v), result, 1e-13, 1e-14)


@rows()
def test_repr_is_one_short_line(row):
    text = repr(row.function)
    assert text.startswith(f"{type(row.function).__name__}(")
    assert len(text) < 130
    assert "\n" not in text
    assert " at 0x" not in text


@rows()
def test_bad_points_and_steps_are_refused(row):
    for method in all_methods(row):
        for bad in np.nan, np.inf, -np.inf:
            v = np.ones(row.shape)
            v.flat[-2] = bad
            with pytest.raises(ValueError, match="must be finite"):
                method(v)
    for step in (0.0, -1.0, np.nan, np.inf) * ("prox" in row.offers):
        with pytest.raises(ValueError, match="step must be"):
            row.function.prox(np.ones(row.shape), step)


@rows()
def test_complex_input_is_refused_or_consistent(row, rng):
    v = rng.standard_normal(row.shape)
    if row.complex:
        assert_allclose(row.function.prox(v + 0j), row.function.prox(v), atol=1e-12)
        return
    for method in all_methods(row):
        with pytest.raises(TypeError, match="real"):
            method(v + 1j)

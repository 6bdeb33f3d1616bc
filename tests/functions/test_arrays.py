"""Which arrays go in and come out: layouts, precision and `out`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import proxfast as pf
from reference import assert_close, lasso_terms


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def misaligned(array):
    buffer = bytearray(b"\0" + array.tobytes())
    return np.frombuffer(buffer, array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "list": np.ndarray.tolist,
    "integer": lambda array: array.astype(int),
    "big-endian": lambda array: array.astype(">f8"),
    "reversed": lambda array: array[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "strided": strided,
    "misaligned": misaligned,
}


def use_everything(solve, X, y, weights, x):
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(2, weights)
    return [
        solve(f, g, x, tol=0, max_iter=5).x,
        f.gradient(x),
        f.prox(x),
        g.prox(x),
        pf.soft_threshold(x, weights),
        pf.gradient_mapping(f, g, x, 0.5),
    ]


@pytest.fixture
def arrays(rng):
    """X, y, weights and x, all whole numbers."""
    shapes = (9, 4), (9, 2), (4, 2), (4, 2)
    return [rng.integers(0, 9, shape).astype(float) for shape in shapes]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(solve, arrays, layout):
    results = use_everything(solve, *map(LAYOUTS[layout], arrays))
    for result, expected in zip(results, use_everything(solve, *arrays), strict=True):
        assert_close(result, expected, 1e-12)


@pytest.mark.parametrize("order", "CF")
def test_inputs_are_never_modified(solve, arrays, order):
    inputs = [array.copy(order) for array in arrays]
    results = use_everything(solve, *inputs)
    for given, original in zip(inputs, arrays, strict=True):
        assert_array_equal(given, original)
        assert not any(np.shares_memory(given, result) for result in results)


@pytest.mark.parametrize("double", [None, 0, 1, 2, 3])
def test_float32_only_when_all_data_are(solve, arrays, double):
    X, y, weights, x0 = (
        array if i == double else array.astype(np.float32)
        for i, array in enumerate(arrays)
    )
    f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(np.float64(2), weights)
    assert solve(f, g, x0).x.dtype == (np.float32 if double is None else np.float64)


@pytest.mark.parametrize("layout", [np.copy, strided, misaligned])
@pytest.mark.parametrize("in_place", [False, True])
def test_out_receives_the_result(rng, layout, in_place):
    f, g = lasso_terms()
    for method in (f.gradient, f.prox, g.prox):
        v = layout(rng.standard_normal(20))
        expected = method(v)
        out = v if in_place else layout(np.zeros(20))
        assert method(v, out=out) is out
        assert_close(out, expected, 1e-14)


def test_out_may_be_another_view_or_interleaved():
    v = np.arange(6.0)
    pf.soft_threshold(v, 1, out=v[:])
    pf.soft_threshold(v[::2], 1, out=v[1::2])
    assert v.tolist() == [0, 0, 1, 0, 3, 2]


@pytest.mark.parametrize(
    ("make_out", "error"),
    [
        (lambda _: [0.0] * 20, TypeError),
        (lambda _: np.zeros(20, np.float32), TypeError),
        (lambda _: np.zeros(20, int), TypeError),
        (lambda _: np.zeros(19), ValueError),
        (lambda _: np.zeros((20, 1)), ValueError),
        (lambda _: read_only(np.zeros(20)), ValueError),
        (lambda buffer: buffer[1:], ValueError),
        (lambda buffer: buffer[19::-1], ValueError),
    ],
)
def test_bad_out(make_out, error):
    f, g = lasso_terms()
    buffer = np.ones(21)
    for method in (f.gradient, f.value_and_gradient, f.prox, g.value_and_prox):
        with pytest.raises(error, match=r"^out "):
            method(buffer[:20], out=make_out(buffer))

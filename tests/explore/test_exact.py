"""The rational solutions, and the level sets around them."""

from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest

import proxfast as pf
from proxfast.explore import Solution, solve_exact
from proxfast.explore._scene import Scene

FUNCTIONS = {"l1": pf.NormL1, "l2": pf.SquaredNormL2}


def test_golden(row):
    penalty, lam, *expected = row
    solution = solve_exact((3, -1), lam, penalty)
    assert solution == Solution(*expected)
    assert {type(value) for value in (*solution.x, solution.objective)} == {F}


def test_golden_agrees_with_the_compiled_prox(row):
    penalty, lam, x, objective, nonzeros = row
    v = np.array([3.0, -1.0])
    value, point = FUNCTIONS[penalty](float(F(lam))).value_and_prox(v)
    np.testing.assert_allclose(point, np.array(x, float), rtol=1e-15)
    assert value + np.sum((point - v) ** 2) / 2 == pytest.approx(objective, rel=1e-15)
    assert np.count_nonzero(point) == nonzeros


@pytest.mark.parametrize(
    "tenth", ["0.1", " 1/10 ", "1e-1", 0.1, np.float32(0.1), Decimal("0.1"), F(1, 10)]
)
def test_a_tenth_is_exact(tenth):
    assert solve_exact([tenth, "−1/3"], "1/10").x == (0, F(-7, 30))


def test_numpy_integers_do_not_overflow():
    assert solve_exact(np.array([2**40]), 2**40).objective == 2**79


def test_nonzeros_are_counted_before_rounding():
    solution = solve_exact(["1.00000000000000000001", 1], 1)
    assert solution.nonzeros == 1
    assert "1/100000000000000000000  (0.000000)" in str(solution)


def test_readouts():
    assert str(solve_exact((3, -1), "1/2", "l2")).splitlines() == [
        "x1            2  (2.000000)",
        "x2         -2/3  (-0.666667)",
        "objective   5/3  (1.666667)",
        "non-zeros     2",
    ]


@pytest.mark.parametrize(
    ("problem", "error", "match"),
    [
        (([1, "two"], 1), ValueError, "v2 must be a number .* 'two'"),
        (([np.nan], 1), ValueError, "v1 must be a number"),
        (([1], "1/0"), ValueError, "lambda must be a number"),
        (([1], "-1/2"), ValueError, "lambda must not be negative"),
        (([1], "1e999999999"), ValueError, "exponent"),
        (([1], 1, "l0"), ValueError, "penalty must be"),
        (([1j], 1), TypeError, "v1 must be a real number"),
        (("31", 1), TypeError, "v must be a sequence"),
        ((3, 1), TypeError, "v must be a sequence"),
    ],
)
def test_bad_input(problem, error, match):
    with pytest.raises(error, match=match):
        solve_exact(*problem)


@pytest.mark.parametrize("v", [(3, -1), ("-1/3", 0), (1000, "0.1")])
def test_contours_are_within_the_bisections_error(row, v):
    penalty, lam = row[0], F(row[1])
    scene, heights = Scene.of(v, lam, penalty), np.array([0.01, 12.0])

    def objective(point):
        x = np.array([F(value) for value in point])
        cost = sum(abs(x)) if penalty == "l1" else sum(x * x) / 2
        return sum((x - scene.v) ** 2) / 2 + lam * cost

    centre, curves = np.array(scene.solution.x, float), scene.level_sets(heights)
    assert curves.shape == (2, 129, 2)
    for height, curve in zip(heights, curves, strict=True):
        assert (curve[0] == curve[-1]).all()
        level = scene.solution.objective + F(height)
        # Half of the bracket that 30 steps leave, and the rounding of a point.
        error = np.sqrt(2 * height) / 2**31 + 4 * np.spacing(abs(curve).max())
        for point in curve:
            step = error * (point - centre) / np.linalg.norm(point - centre)
            assert objective(point - step) <= level <= objective(point + step)

"""The plot of several solvers' progress."""

from dataclasses import replace

import numpy as np
import pytest

import proxfast as pf
from proxfast import plot

EPS = np.finfo(float).eps


def run(*history):
    return pf.Result(
        np.zeros(1), 0.0, len(history), True, 0.0, np.array(history, float)
    )


def test_real_runs(rng, ax):
    f = pf.LeastSquaresLoss(rng.standard_normal((30, 8)), rng.standard_normal(30))
    solvers = {"ISTA": pf.ista, "ADMM": pf.admm}
    runs = {
        name: solve(f, pf.NormL1(), history=True) for name, solve in solvers.items()
    }
    assert plot.convergence(runs, ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(runs)
    for line, result in zip(ax.lines, runs.values(), strict=True):
        assert line.get_xdata()[-1] == result.n_iter
        assert line.get_ydata()[-1] < 1e-12 < line.get_ydata()[0]
    assert ax.get_yscale() == "log"


@pytest.mark.parametrize(
    ("results", "optimum", "expected"),
    [
        ([run(6, 3), run(4, 2)], None, [2, 0.5]),
        (run(6, 3), 1, [5, 2]),
        (run(-1, -2), None, [0.5, EPS]),
        (run(4, 0), None, [4, 4 * EPS]),
        (run(0), None, [EPS]),
        (run(np.inf, 2, 1), None, [np.nan, 1, EPS]),
    ],
)
def test_the_excess(ax, results, optimum, expected):
    plot.convergence(results, ax, optimum=optimum)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), expected)


@pytest.mark.parametrize(
    ("results", "optimum", "error", "match"),
    [
        ({"a": replace(run(1), history=None)}, None, ValueError, "a has no history"),
        ([run(1), run(np.nan)], None, ValueError, "run 2 has no iteration"),
        ([], None, ValueError, "empty"),
        ([1.0], None, TypeError, "must be a Result"),
        (run(1), np.inf, ValueError, "optimum must be finite"),
        (run(1), "1", TypeError, "optimum must be a real number"),
    ],
)
def test_bad_input(results, optimum, error, match):
    with pytest.raises(error, match=match):
        plot.convergence(results, optimum=optimum)

"""The plot of a cross-validation."""

from dataclasses import replace

import numpy as np
import pytest

import proxfast as pf
from proxfast import plot


@pytest.mark.parametrize("relax", [False, True])
def test_bars_and_chosen_alphas(diabetes, ax, relax):
    cv = pf.fit_cv(*diabetes, 20, relax=relax)
    assert cv.plot(ax) is ax
    ((points, _, (bars,)),) = ax.containers
    np.testing.assert_array_equal(points.get_data(), [cv.path.alphas, cv.mean_error])
    np.testing.assert_allclose(
        np.array(bars.get_segments())[:, :, 1],
        cv.mean_error[:, None] + np.outer(cv.standard_error, [-1, 1]),
    )
    lines = {line.get_label().split(" = ")[0]: line for line in ax.lines}
    for rule in ("min", "1se"):
        line, model = lines[f"alpha_{rule}"], cv.model(rule)
        assert line.get_xdata()[0] == model.alpha
        assert f"({np.count_nonzero(model.coef)} non-zero)" in line.get_label()
    assert len(ax.get_legend().get_texts()) == (7 if relax else 2)
    assert ax.child_axes[0].get_xticklabels()[-1].get_text() == "10"


def test_a_curve_for_each_gamma(diabetes, ax):
    cv = pf.fit_cv(*diabetes, 20, relax=True)
    lines = {line.get_label(): line for line in cv.plot(ax).lines}
    for gamma, errors in zip(cv.gammas, cv.mean_errors, strict=True):
        np.testing.assert_array_equal(lines[f"gamma = {gamma:g}"].get_ydata(), errors)


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("alphas", [[1, 0.1, 0], [0.1], [0]])
def test_every_point_of_an_odd_grid_is_in_view(diabetes, ax, alphas):
    cv = pf.fit_cv(*diabetes, alphas)
    cv.plot(ax).figure.canvas.draw()
    pixels = ax.transData.transform(np.column_stack([alphas, cv.mean_error]))
    assert all(map(ax.bbox.contains, *pixels.T))


@pytest.mark.parametrize(
    ("scoring", "label"),
    [("deviance", "deviance"), ("mae", "mean absolute error"), ("auc", "1 − AUC")],
)
def test_the_error_is_named(diabetes, ax, scoring, label):
    cv = replace(pf.fit_cv(*diabetes, 20), scoring=scoring)
    assert cv.plot(ax).get_ylabel() == f"cross-validated {label}"


def test_a_path_is_refused(diabetes):
    with pytest.raises(TypeError, match="must be a CrossValidation, not Path"):
        plot.cross_validation(pf.fit_path(*diabetes, 3))


def test_errors_that_blow_up_leave_the_minimum_legible(diabetes, ax):
    cv = pf.fit_cv(*diabetes, 20)
    cv.mean_errors[:, -3:] *= 1000
    bottom, top = cv.plot(ax).get_ylim()
    assert bottom < cv.mean_error.min() < cv.mean_error[0] < top < 3 * cv.mean_error[0]
    ax.autoscale(axis="y")
    assert ax.get_ylim()[1] > cv.mean_error.max()


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
@pytest.mark.parametrize("blown", [None, 0, 1])
def test_overlaid_curves(diabetes, ax, blown):
    X, y = diabetes
    cvs = [pf.fit_cv(X, y, [1, 0.1, 0.01, 0], cv=3), pf.fit_cv(X, y / 9, 8, cv=3)]
    if blown is not None:
        cvs[blown].mean_errors[:, -1] *= 1000
    for cv, name in zip(cvs, "ab", strict=True):
        cv.plot(ax, label=name).figure.canvas.draw()
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts == ["a", "b", "alpha_min", "alpha_1se"]
    assert len({points.get_color() for points, *_ in ax.containers}) == 2
    assert not ax.child_axes
    for cv in cvs:
        points = np.column_stack([cv.path.alphas, cv.mean_error])[:-1]
        assert all(map(ax.bbox.contains, *ax.transData.transform(points).T))
    assert ax.get_xlim()[1] <= 0
    assert ax.get_ylim()[1] < 2e4


def test_other_errors_are_not_overlaid(diabetes, ax):
    cv = pf.fit_cv(*diabetes, 20)
    with pytest.raises(ValueError, match="but cv has the cross-validated 1 − AUC"):
        replace(cv, scoring="auc").plot(cv.plot(ax))

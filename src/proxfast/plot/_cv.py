"""The plot of a cross-validation."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from proxfast.plot._axes import (
    COLOURS,
    RED,
    RULES,
    alpha_axis,
    axes_or_new,
    counts_axis,
)
from proxfast.plot._curves import Curves
from proxfast.plot._legend import escaped, legend
from proxfast.regression._results import CrossValidation

PREFIX = "cross-validated "
ERRORS = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "error_rate": "error rate",
    "auc": "1 − AUC",
    "concordance": "1 − concordance",
}
OTHER_COLOURS = tuple(colour for colour in COLOURS if colour != RED)
MARKERS = {"min": "o", "1se": "s"}
# By this a later cross-validation finds the points of earlier ones on its axes.
GID = "cross-validation"


def cross_validation(
    cv: CrossValidation, ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Plot the mean error ± its standard error against alpha.

    Vertical lines mark `alpha_min` and `alpha_1se`, and the top axis counts the
    non-zeros. If relaxed, the bars are those of `gamma_min`, and each other gamma
    has a thin curve. So has each other l1_ratio of a list, dashed. Errors that blow up
    at small alphas run off the top.

    Parameters
    ----------
    cv : CrossValidation
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure. They may hold other cross-validations with
        the same scoring, and then have no top axis.
    label : str, optional
        A name for the legend, as plain text. The curve is then drawn to be compared
        with others: in one colour, with a ring at `alpha_min` and a square at
        `alpha_1se` in place of the lines.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(cv, CrossValidation):
        raise TypeError(f"cv must be a CrossValidation, not {type(cv).__name__}")
    ax = axes_or_new(ax)
    measure = PREFIX + ERRORS.get(cv.scoring, cv.scoring)
    earlier = [line for line in ax.lines if line.get_gid() == GID]
    if earlier and ax.get_ylabel().startswith(PREFIX) and ax.get_ylabel() != measure:
        raise ValueError(f"ax shows the {ax.get_ylabel()}, but cv has the {measure}")
    view = ax.get_ylim() if earlier else None
    alphas, curves = cv.path.alphas, Curves.of(cv.path)

    colour = (RED, *OTHER_COLOURS)[len(earlier) % len(COLOURS)]
    points = _draw_errors(ax, cv, colour, is_named=label is not None)
    others = _draw_other_ratios(ax, cv, None if label is None else colour)
    if others and label is None:
        blend = f", {points.get_label()}" if len(cv.gammas) > 1 else ""
        points.set_label(f"l1_ratio = {cv.l1_ratio_min:g}{blend}")
    for rule, style in RULES.items():
        row, column = cv._choose(rule)
        alpha, name = alphas[column], f"alpha_{rule}"
        (mark,) = ax.plot(
            alpha, cv.mean_errors[row, column], "o", c="0.15", mfc="none", zorder=4
        )
        if label is None:
            blend = f", gamma = {cv.gammas[row]:g}" if len(cv.gammas) > 1 else ""
            name += f" = {alpha:.3g}{blend} ({curves.counts[column]} non-zero)"
            ax.axvline(alpha, color="0.15", ls=style, lw=1, label=name)
        else:
            # One key serves all the curves, and follows their names in the legend.
            for line in ax.lines:
                if line.get_label() == name:
                    line.set_label("")
            mark.set(marker=MARKERS[rule], markersize=7, label=name)

    ax.margins(x=0.02)
    _cut_off_overfitting(ax, cv, view)
    grids = [
        np.asarray(line.get_xdata(), float) for line in (*earlier, points, *others)
    ]
    alpha_axis(ax, np.unique(np.concatenate(grids))[::-1])
    if not earlier:
        counts_axis(ax, alphas, curves.counts, curves.counted)
    ax.set_ylabel(measure, parse_math=False)
    if label is not None:
        points.set_label(escaped(str(label)))
    legend(ax, {} if label is None else {points: str(label)})
    return ax


def _draw_errors(ax: Axes, cv: CrossValidation, colour: str, is_named: bool) -> Line2D:
    """Draw a curve for each gamma, and return the points of the best."""
    alphas, colours = cv.path.alphas, cycle([colour] if is_named else OTHER_COLOURS)
    names_gammas = len(cv.gammas) > 1 and not is_named
    for gamma, errors in zip(cv.gammas, cv.mean_errors, strict=True):
        label = f"gamma = {gamma:g}" if names_gammas else ""
        if gamma == cv.gamma_min:
            points: Line2D = ax.errorbar(
                *(alphas, errors, cv.standard_error),
                fmt="o",
                markersize=2.8,
                color=colour,
                ecolor=to_rgba(colour, 0.3) if is_named else "0.7",
                elinewidth=0.7,
                zorder=1.8,
            )[0]
            points.set(label=label, zorder=3, gid=GID)
        else:
            marker = "_" if len(alphas) == 1 else ""
            ax.plot(
                alphas, errors, color=next(colours), lw=0.9, marker=marker, label=label
            )
    return points


def _draw_other_ratios(
    ax: Axes, cv: CrossValidation, colour: str | None
) -> list[Line2D]:
    """Draw the l1_ratios that lost: named, unless they share one colour."""
    lines, colours = [], cycle([colour] if colour else OTHER_COLOURS)
    for ratio, other in (cv.by_l1_ratio or {}).items():
        if ratio != cv.l1_ratio_min:
            lines += ax.plot(
                other.path.alphas,
                other.mean_error,
                color=next(colours),
                lw=0.9,
                ls="--",
                marker="_" if len(other.path) == 1 else "",
                label="" if colour else f"l1_ratio = {ratio:g}",
            )
    return lines


def _cut_off_overfitting(
    ax: Axes, cv: CrossValidation, view: tuple[float, float] | None
) -> None:
    """Keep the minimum legible where errors reach ten times that of the first alpha.

    `view` is the range that earlier curves had, which stays in sight.
    """
    errors, bars = cv.mean_error, np.nan_to_num(cv.standard_error)
    first, is_finite = errors[0] + bars[0], np.isfinite(errors)
    if 0 < 10 * first < errors[is_finite].max(initial=0):
        top = 2 * first
    elif view is not None and not ax.get_autoscaley_on():
        top = (errors + bars)[is_finite].max(initial=view[1])
    else:
        return
    bottom = errors.min() - bars[errors.argmin()]
    limits = bottom - 0.1 * (top - bottom), top, *(view or ())
    ax.set_ylim(min(limits), max(limits))

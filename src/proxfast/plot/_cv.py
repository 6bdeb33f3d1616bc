"""The plot of a cross-validation."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from proxfast.plot._axes import COLOURS, RED, alpha_axis, axes_or_new
from proxfast.plot._curves import Curves
from proxfast.regression._results import CrossValidation

ERRORS = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "error_rate": "error rate",
    "auc": "1 − AUC",
    "concordance": "1 − concordance",
}


def cross_validation(cv: CrossValidation, ax: Axes | None = None) -> Axes:
    """Plot the mean error ± its standard error against alpha.

    Vertical lines mark `alpha_min` and `alpha_1se`, and the top axis counts the
    non-zeros. If relaxed, the bars are those of `gamma_min`, and each other gamma
    has a thin curve. Errors that blow up at small alphas run off the top.

    Parameters
    ----------
    cv : CrossValidation
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(cv, CrossValidation):
        raise TypeError(f"cv must be a CrossValidation, not {type(cv).__name__}")
    ax = axes_or_new(ax)
    alphas, curves, relaxed = cv.path.alphas, Curves.of(cv.path), len(cv.gammas) > 1

    colours = cycle(colour for colour in COLOURS if colour != RED)
    entries = []
    for gamma, errors in zip(cv.gammas, cv.mean_errors, strict=True):
        label = f"gamma = {gamma:g}" if relaxed else ""
        if gamma == cv.gamma_min:
            line = ax.errorbar(
                *(alphas, errors, cv.standard_error),
                fmt="o",
                markersize=2.8,
                color=RED,
                ecolor="0.7",
                elinewidth=0.7,
                zorder=1.8,
            )[0]
            line.set(label=label, zorder=3)
        else:
            marker = "_" if len(alphas) == 1 else ""
            (line,) = ax.plot(
                alphas, errors, color=next(colours), lw=0.9, marker=marker, label=label
            )
        entries += [line] if relaxed else []

    for rule, style in (("min", "--"), ("1se", ":")):
        row, column = cv._choose(rule)
        alpha = alphas[column]
        blend = f", gamma = {cv.gammas[row]:g}" if relaxed else ""
        label = f"alpha_{rule} = {alpha:.3g}{blend} ({curves.counts[column]} non-zero)"
        entries.append(ax.axvline(alpha, color="0.15", ls=style, lw=1, label=label))
        ax.plot(alpha, cv.mean_errors[row, column], "o", c="0.15", mfc="none", zorder=4)

    ax.margins(x=0.02)
    _cut_off_overfitting(ax, cv)
    alpha_axis(ax, alphas, curves.counts, curves.counted)
    ax.set_ylabel(f"cross-validated {ERRORS.get(cv.scoring, cv.scoring)}")
    ax.legend(handles=entries, fontsize="small", framealpha=1, edgecolor="0.85")
    return ax


def _cut_off_overfitting(ax: Axes, cv: CrossValidation) -> None:
    """Keep the minimum legible where errors reach ten times that of the first alpha."""
    errors, bars = cv.mean_error, np.nan_to_num(cv.standard_error)
    first = errors[0] + bars[0]
    if 0 < 10 * first < errors[np.isfinite(errors)].max(initial=0):
        bottom, top = errors.min() - bars[errors.argmin()], 2 * first
        ax.set_ylim(bottom - 0.1 * (top - bottom), top)

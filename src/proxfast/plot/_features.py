"""Plots with a row for each of the leading features: frequencies and intervals."""

import numpy as np
from matplotlib.axes import Axes

from proxfast._inputs import _scalars
from proxfast.inference._results import Debiased, Stability
from proxfast.plot._axes import BLUE, axes_or_new
from proxfast.plot._legend import legend
from proxfast.regression._results._display import shorten

GREY = "0.55"


def stability(result: Stability, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Plot the highest frequencies of selection, against the threshold.

    Parameters
    ----------
    result : Stability
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    top : int, default 20
        The most features to show. A group of them takes one row.

    Returns
    -------
    matplotlib.axes.Axes
    """
    top, order = _scalars.count(top, "top", minimum=1), result._ranking()
    firsts = np.unique(result.feature_groups[order], return_index=True)[1]
    features = order[np.sort(firsts)[:top]]
    ax = _rows(ax, [_group_name(result, j) for j in features])
    rows, frequency = np.arange(len(features)), result.frequency[features]
    colours = np.where(frequency >= result.threshold, BLUE, GREY).tolist()
    ax.barh(rows, frequency, height=0.6, color=colours)
    label = f"threshold: expected false ≤ {result.expected_false:.2g}"
    ax.axvline(result.threshold, color="black", linestyle="--", lw=1, label=label)
    ax.set_xlim(0, 1)
    ax.set_xlabel(f"share of {2 * result.pairs} halves that chose it")
    legend(ax, {}, "lower right")
    return ax


def intervals(result: Debiased, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Plot the coefficients with the least p-values, and their confidence intervals.

    Those that stay significant after Holm's adjustment are filled and coloured.

    Parameters
    ----------
    result : Debiased
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    top : int, default 20
        The most features to show.

    Returns
    -------
    matplotlib.axes.Axes
    """
    features = result._ranking()[: _scalars.count(top, "top", minimum=1)]
    features = features[~np.isnan(result.standard_error[features])]
    ax = _rows(ax, [_name(result, j) for j in features])
    ax.axvline(0, color="black", linewidth=0.8)
    size = 1 - result.level
    clear = result.adjusted_p_value()[features] <= size
    for shown, colour, face, sign in (clear, BLUE, BLUE, "≤"), (~clear, GREY, "w", ">"):
        if shown.any():
            rows, own = np.flatnonzero(shown), features[shown]
            ax.hlines(rows, *result.interval[own].T, color=colour)
            label = f"Holm's p {sign} {size:.3g}"
            ax.plot(result.coef[own], rows, "o", color=colour, mfc=face, label=label)
    ax.set_xlabel(f"coefficient, with its {100 * result.level:g}% interval")
    if len(features):
        legend(ax, {}, "lower right")
    return ax


def _rows(ax: Axes | None, names: list[str]) -> Axes:
    """Return axes with a named row for each feature, from the top down."""
    ax = axes_or_new(ax)
    ax.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    ax.tick_params(axis="y", length=0, labelsize="small")
    # The legend gets room of its own, under the last row.
    ax.set_ylim(1.15 * len(names), -0.6)
    return ax


def _name(result: Stability | Debiased, feature: int) -> str:
    names = result.feature_names
    return f"x{feature}" if names is None else shorten(names[feature])


def _group_name(result: Stability, feature: int) -> str:
    """Name a feature's group: by its factor if it is one, and else by its first."""
    members = result.feature_groups == result.feature_groups[feature]
    owners = result._schema().owners()
    if result.columns and np.array_equal(members, owners == owners[feature]):
        return shorten(result.columns[owners[feature]])
    others = int(members.sum()) - 1
    return _name(result, feature) + (f" and {others} more" if others else "")

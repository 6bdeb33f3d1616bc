"""The plot of coefficient paths."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast.plot._axes import COLOURS, alpha_axis, axes_or_new
from proxfast.plot._curves import Curves
from proxfast.plot._labels import EndLabels
from proxfast.regression._results import Path

GREY = "0.72"
# Beyond this many grey curves, a vector file holds them as one image.
MOST_VECTOR_CURVES = 2000


def path(
    path: Path,
    ax: Axes | None = None,
    *,
    labels: int | Iterable[str | int] = 10,
    feature_names: Iterable[str] | None = None,
    output: int | None = None,
) -> Axes:
    """Plot each coefficient βⱼ against alpha, and name the leading features.

    Only features that ever enter are drawn. The top axis counts the non-zeros.

    Parameters
    ----------
    path : Path
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    labels : int, or iterable of str or int, default 10
        How many features to colour and name, taking the largest |βⱼ| at the last
        alpha; or which, by name or column. The others are grey.
    feature_names : iterable of str, optional
        A name for each column. By default those of the fit, or x0, x1 and so on.
    output : int, optional
        Of several classes or tasks c, the one to draw. By default a feature's curve
        is its norm over them all, √(Σ_c β_cj²).

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(path, Path):
        raise TypeError(f"path must be a Path, not {type(path).__name__}")
    curves = Curves.of(path, output)
    names = _names(path, feature_names, curves.n_features)
    leading = _leading(curves, labels, names)
    ax = axes_or_new(ax)

    alphas, is_point = path.alphas, path.alphas[0] == path.alphas[-1]
    ax.axhline(0, color="0.3", linewidth=0.6, zorder=1.5)
    others = np.delete(curves.values, leading, axis=0)
    points = np.stack(np.broadcast_arrays(alphas, others), axis=-1)
    if is_point:
        ax.scatter(points[..., 0], points[..., 1], s=12, color=GREY)
    elif len(others):
        grey = LineCollection(list(points), colors=GREY, linewidths=0.6, zorder=1)
        grey.set_rasterized(len(others) > MOST_VECTOR_CURVES)
        ax.add_collection(grey, autolim=False)
        ax.update_datalim([(alphas[0], others.min()), (alphas[0], others.max())])
    lines = [
        ax.plot(alphas, values, color=colour, marker="o" if is_point else "")[0]
        for values, colour in zip(curves.values[leading], cycle(COLOURS))
    ]
    if lines:
        ax.add_artist(
            EndLabels(ax, lines, [names[j] for j in curves.features[leading]])
        )

    # The axis spans the grid even if no feature enters.
    ax.update_datalim([(alphas[0], 0), (alphas[-1], 0)])
    ax.margins(x=0)
    ax.autoscale_view(scalex=False)
    alpha_axis(ax, alphas, curves.counts, curves.counted)
    ax.set_ylabel("norm of coefficients" if curves.are_norms else "coefficient")
    return ax


def _names(path: Path, given: Iterable[str] | None, p: int) -> list[str]:
    if given is None:
        return path.feature_names or [f"x{j}" for j in range(p)]
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != p:
        raise ValueError(f"feature_names has {len(names)} names for {p} features")
    return names


def _leading(
    curves: Curves, labels: int | Iterable[str | int], names: list[str]
) -> Array:
    """Return the rows of `curves` to label, the most important first."""
    if not isinstance(labels, Iterable):
        sizes = np.abs(curves.values)
        order = np.lexsort((-sizes.max(axis=1), -sizes[:, -1]))
        return order[: _scalars.count(labels, "labels")]
    wanted = [labels] if isinstance(labels, str) else labels
    columns = dict.fromkeys(_column(label, names) for label in wanted)
    rows = {feature: row for row, feature in enumerate(curves.features.tolist())}
    return np.array([rows[j] for j in columns if j in rows], np.intp)


def _column(label: str | int, names: list[str]) -> int:
    if isinstance(label, str):
        if label not in names:
            raise ValueError(f"labels has {label!r}, which names no feature")
        return names.index(label)
    column = _scalars.count(label, "a column in labels")
    if column >= len(names):
        raise ValueError(f"labels has column {column}, of only {len(names)} features")
    return column

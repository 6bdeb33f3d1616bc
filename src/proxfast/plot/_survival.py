"""The survival curves of a Cox model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from proxfast.plot._axes import COLOURS, axes_or_new
from proxfast.plot._legend import escaped, legend
from proxfast.regression._results import Model


def survival(
    model: Model,
    X: Any,
    ax: Axes | None = None,
    *,
    strata: Any = None,
    labels: Sequence[Any] | None = None,
    **options: Any,
) -> Axes:
    """Plot each row's chance of survival, up to the last event of its stratum.

    Parameters
    ----------
    model : Model
        A Cox model.
    X, strata, **options
        As in `Model.predict_survival`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    labels : sequence, optional
        A name for each row. By default up to ten rows are named by their pandas index
        or their position, and more are drawn alike, with no legend.

    Returns
    -------
    matplotlib.axes.Axes
    """
    baseline = model._baseline()
    times = np.union1d(0, baseline.times)
    curves = model.predict_survival(X, times, strata, **options)
    n = len(curves)
    if labels is None and n <= len(COLOURS):
        labels = X.index if hasattr(X, "iloc") else [f"row {i}" for i in range(n)]
    texts = [] if labels is None else list(map(str, labels))
    if labels is not None and len(texts) != n:
        raise ValueError(f"labels must name the {n} rows of X, but has {len(texts)}")
    ax = axes_or_new(ax)
    names: dict[Artist, str] = {}
    for row, stratum in enumerate(baseline.codes(strata, n)):
        own = np.append(0, baseline.curve(stratum)[0])
        chances = np.append(1, curves[row, times.searchsorted(own[1:])])
        (line,) = ax.step(own, chances, where="post", color=COLOURS[0])
        if texts:
            line.set(color=COLOURS[row % len(COLOURS)], label=escaped(texts[row]))
            names[line] = texts[row]
        else:
            line.set(alpha=0.3, linewidth=0.8)
    ax.set_xlim(left=0)
    ax.set_ylim(0, 1.02)
    ax.set_xlabel("days" if baseline.in_days else "time")
    ax.set_ylabel("probability of survival")
    if names:
        legend(ax, names)
    return ax

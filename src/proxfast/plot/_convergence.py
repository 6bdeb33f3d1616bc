"""The plot of several solvers' progress."""

import math
from collections.abc import Iterable, Mapping
from itertools import cycle
from numbers import Real

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from proxfast._inputs._arrays import Array
from proxfast.plot._axes import COLOURS, axes_or_new
from proxfast.plot._legend import escaped, legend
from proxfast.solvers._driver import Result

# So that the runs differ in black and white too.
STYLES = ("-", "--", "-.", ":")


def convergence(
    results: Mapping[str, Result] | Iterable[Result] | Result,
    ax: Axes | None = None,
    *,
    optimum: float | None = None,
) -> Axes:
    """Plot (F(xₖ) − F*) / |F*| against the iteration k, for runs on one problem.

    F is f + g. If F* is 0 the difference is not divided. Values below the rounding
    error of a run's precision are drawn at it, and a dot marks where each run ended.

    Parameters
    ----------
    results : mapping of str to Result, iterable of Result, or Result
        Runs made with ``history=True``. The keys go in the legend, as plain text.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    optimum : float, optional
        F*. By default the least objective of any run, which flatters the best run
        unless it has converged.

    Returns
    -------
    matplotlib.axes.Axes
    """
    runs = _by_name(results)
    histories = [_history(name, result) for name, result in runs.items()]
    if optimum is None:
        best = min(np.nanmin(history) for history in histories)
    elif not isinstance(optimum, Real):
        raise TypeError(f"optimum must be a real number, not {optimum!r}")
    elif not math.isfinite(best := float(optimum)):
        raise ValueError(f"optimum must be finite, not {optimum}")
    ax = axes_or_new(ax)

    names: dict[Artist, str] = {}
    looks = zip(cycle(COLOURS), cycle(STYLES))
    for name, history, (colour, style) in zip(runs, histories, looks, strict=False):
        excess = (history - best) / (abs(best) or 1)
        # Without an optimum to measure rounding by, take the largest objective.
        floor = np.finfo(runs[name].x.dtype).eps * (
            1 if best else np.nanmax(excess) or 1
        )
        (line,) = ax.plot(
            np.arange(1, len(history) + 1),
            np.maximum(excess, abs(floor)),
            color=colour,
            linestyle=style,
            marker="o",
            markersize=4,
            markevery=[-1],
            label=escaped(str(name)),
        )
        names[line] = str(name)
    ax.set_yscale("log")
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )
    ax.set_xlabel("iteration")
    ax.set_ylabel("relative excess objective" if best else "objective")
    ax.grid(axis="y", color="0.92")
    legend(ax, names, "upper right")
    return ax


def _by_name(
    results: Mapping[str, Result] | Iterable[Result] | Result,
) -> Mapping[str, Result]:
    if not isinstance(results, Mapping):
        listed = results if isinstance(results, Iterable) else [results]
        results = {f"run {i}": result for i, result in enumerate(listed, 1)}
    if not results:
        raise ValueError("results is empty")
    return results


def _history(name: str, result: Result) -> Array:
    """Return a run's objectives, with NaN, which is not drawn, where infeasible."""
    if not isinstance(result, Result):
        raise TypeError(f"{name} must be a Result, not {type(result).__name__}")
    if result.history is None:
        raise ValueError(f"{name} has no history: solve with history=True")
    finite = np.isfinite(result.history)
    if not finite.any():
        raise ValueError(f"{name} has no iteration with a finite objective")
    return np.where(finite, result.history.astype(float), np.nan)

"""What the plots share: their colours, their axes, and the axis of alpha."""

import numpy as np
from matplotlib.axes import Axes

from proxfast._inputs._arrays import Array

# Okabe and Ito's colours for colour-blind readers, less yellow, and three of Tol's.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
COLOURS = (
    *(BLUE, RED, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288"),
)
MOST_COUNTS = 8
# The line that marks each alpha that a cross-validation chooses.
RULES = {"min": "--", "1se": ":"}


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure that makes room for its labels."""
    if ax is None:
        # Only here, so that drawing on a bare Figure never starts a backend.
        import matplotlib.pyplot as plt

        return plt.subplots(figsize=(6.0, 4.0), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def alpha_axis(ax: Axes, alphas: Array) -> None:
    """Let descending alphas run from left to right."""
    # The counts of an earlier result would be taken for those of this one.
    for child in ax.get_children():
        if isinstance(child, Axes) and child.get_label() == "counts":
            child.remove()
    _set_scale(ax, alphas)
    ax.xaxis.set_inverted(True)
    ax.autoscale(axis="x")
    if alphas[0] == alphas[-1] > 0:
        ax.set_xlim(alphas[0] * 10, alphas[0] / 10)
    ax.set_xlabel("alpha")


def counts_axis(ax: Axes, alphas: Array, counts: Array, counted: str) -> None:
    """Put the models' sizes along the top of an `alpha_axis`."""
    # Not secondary_xaxis, which cannot follow a symlog scale.
    top = ax.inset_axes((0, 1, 1, 1e-9), label="counts")
    _set_scale(top, alphas)
    places = ax.xaxis.get_transform().transform(alphas)
    shown = _spaced(places)
    top.set_xticks(alphas[shown], [str(count) for count in counts[shown]])
    top.minorticks_off()
    top.xaxis.tick_top()
    top.xaxis.set_label_position("top")
    top.set_xlabel(counted)
    top.yaxis.set_visible(False)
    top.set_frame_on(False)
    top.set_navigate(False)
    top.set_xlim(ax.get_xlim())
    ax.callbacks.connect("xlim_changed", lambda _: top.set_xlim(ax.get_xlim()))


def _set_scale(ax: Axes, alphas: Array) -> None:
    positive = alphas[alphas > 0]
    if len(positive) == len(alphas):
        ax.set_xscale("log")
    elif len(positive):
        # Linear from the last power of ten to 0, which a log axis would drop.
        threshold = 10.0 ** np.floor(np.log10(positive.min()))
        ax.set_xscale("symlog", linthresh=threshold, linscale=0.6)
    else:
        ax.set_xticks([0])


def _spaced(places: Array) -> list[int]:
    """Return the indices of descending places, spread out enough to label."""
    targets, step = np.linspace(places[0], places[-1], MOST_COUNTS, retstep=True)
    chosen = [0]
    for index in np.abs(places - targets[:, None]).argmin(axis=1).tolist():
        if places[chosen[-1]] - places[index] > abs(step) / 2:
            chosen.append(index)
    return chosen

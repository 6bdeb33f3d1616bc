"""Legends in which users' names stay text."""

from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes


def escaped(name: str) -> str:
    """Return a label that still reads as `name` if the user makes a new legend."""
    label = name.replace("$", r"\$")
    # matplotlib leaves out a label that is empty or starts with an underscore.
    return f" {label}" if label[:1] in ("", "_") else label


def legend(ax: Axes, names: Mapping[Artist, str], place: Any = "best") -> None:
    """List all that is labelled on the axes, with these lines' names as plain text."""
    handles, _ = ax.get_legend_handles_labels()
    box = ax.legend(loc=place, fontsize="small", framealpha=1, edgecolor="0.85")
    for handle, text in zip(handles, box.get_texts(), strict=True):
        if handle in names:
            text.set(text=names[handle], parse_math=False, usetex=False)

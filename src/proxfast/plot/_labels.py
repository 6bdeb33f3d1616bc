"""Names beside the right ends of curves, kept apart at any size or zoom."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform
from scipy.optimize import isotonic_regression

from proxfast._inputs._arrays import Array
from proxfast.regression._results._display import shorten

# In units of the font's size: from one name to the next, and from the axes to a name.
PITCH, INDENT = 1.25, 1.6


class EndLabels(Artist):
    """A column of names outside the axes, each joined to its curve by a leader.

    They are placed when drawn, since only then is the height of the axes known. If it
    cannot hold them all, the last ones are left out.
    """

    def __init__(self, ax: Axes, lines: Sequence[Line2D], names: Sequence[str]) -> None:
        super().__init__()
        self._ax = ax
        self._ends = np.array([np.asarray(line.get_ydata())[-1] for line in lines])
        self._texts = [
            Text(
                text=shorten(name),
                color=line.get_color(),
                fontsize="small",
                verticalalignment="center_baseline",
                parse_math=False,
                usetex=False,
            )
            for line, name in zip(lines, names, strict=True)
        ]
        self._leaders = [
            Line2D([], [], color=line.get_color(), linewidth=0.5) for line in lines
        ]
        for child in self.get_children():
            child.set_figure(ax.figure)
            child.set_transform(IdentityTransform())
        self.set_clip_on(False)

    def get_children(self) -> list[Artist]:
        return [*self._leaders, *self._texts]

    def draw(self, renderer: RendererBase) -> None:
        if self.get_visible():
            self._place()
            for child in self.get_children():
                child.draw(renderer)

    def get_window_extent(self, renderer: RendererBase | None = None) -> Bbox:
        """Return the width of every name, for a layout engine to make room."""
        self._place()
        box = self._ax.bbox
        shown = [text for text in self._texts if text.get_visible()]
        right = max((t.get_window_extent(renderer).x1 for t in shown), default=box.x1)
        return Bbox.from_extents(box.x1, box.y0, right, box.y1)

    def _place(self) -> None:
        box = self._ax.bbox
        em = float(self._texts[0].get_fontsize()) * self._ax.figure.dpi / 72
        points = np.column_stack([np.ones_like(self._ends), self._ends])
        ends = self._ax.get_yaxis_transform().transform(points)[:, 1]
        in_view = np.flatnonzero((box.y0 - 1 <= ends) & (ends <= box.y1 + 1))
        shown = in_view[: int(box.height / (PITCH * em))]
        shown = shown[np.argsort(ends[shown], kind="stable")]
        for child in self.get_children():
            child.set_visible(False)
        heights = spread(ends[shown], PITCH * em, box.y0, box.y1)
        for index, height in zip(shown, heights, strict=True):
            text, leader = self._texts[index], self._leaders[index]
            text.set(position=(box.x1 + INDENT * em, height), visible=True)
            across = box.x1 + em * np.array([0.15, INDENT - 0.25])
            leader.set(data=(across, [ends[index], height]), visible=True)


def spread(wanted: Array, pitch: float, low: float, high: float) -> Array:
    """Return the centres nearest the ascending `wanted` of rows that do not overlap."""
    if not len(wanted):
        return wanted
    # Less the rows below it, each centre need only be no lower than the last.
    below = pitch * np.arange(len(wanted))
    packed = isotonic_regression(wanted - below).x
    return np.asarray(
        packed.clip(low + pitch / 2, high - pitch / 2 - below[-1]) + below
    )

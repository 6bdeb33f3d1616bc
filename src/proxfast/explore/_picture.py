"""The explorer's picture: the plane, the shrinkage curves and the readouts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from proxfast.explore._exact import PENALTIES, solve_exact
from proxfast.explore._scene import Scene
from proxfast.plot._axes import BLUE, GREEN, RED

COLOURS = {"l1": BLUE, "l2": GREEN}
FORMULAS = {"l1": "λ‖x‖₁", "l2": "(λ/2)‖x‖²"}
N_LEVELS = 8
# Of a monospace font, as a share of its size, with room for rounding to pixels.
CHARACTER_WIDTH = 0.68
LEGEND: dict[str, Any] = {"loc": "upper left", "fontsize": 9, "edgecolor": "0.85"}


class Picture:
    """Draws scenes. Only `frame` changes the view."""

    def __init__(self, figure: Figure) -> None:
        self.plane = _square_axes(figure, 0.075, "x₁", "x₂")
        self.shrinkage = _square_axes(figure, 0.575, "input vᵢ", "output xᵢ")
        self.shrinkage.set_title("Shrinkage of one coordinate", fontsize=11)
        self.readouts = figure.text(
            0.575, 0.205, "", family="monospace", va="top", linespacing=1.6
        )

        figure.canvas.mpl_connect("resize_event", self._fit_readouts)

        ax = self.plane
        (self.input,) = ax.plot([], [], "o", c=RED, ms=9, zorder=4, label="v (drag it)")
        (self.solution,) = ax.plot([], [], "D", c="k", ms=5, zorder=5, label="solution")
        self.levels = LineCollection([], linewidths=0.8, label="level sets")
        ax.add_collection(self.levels, autolim=False)
        self.zero_region = Rectangle(
            (0, 0),
            0,
            0,
            fc=(BLUE, 0.13),
            ec=(BLUE, 0.6),
            label="L1 sends to 0",
        )
        self.move = FancyArrowPatch(
            (0, 0), (0, 0), arrowstyle="-|>", mutation_scale=13, color="0.15", zorder=3
        )
        ax.add_patch(self.zero_region)
        ax.add_patch(self.move)

        ax = self.shrinkage
        ax.axline((0, 0), (1, 1), color="0.6", lw=0.8, ls=":", label="no penalty")
        self.curves = {
            "l1": ax.plot([], [], c=COLOURS["l1"], label="L1: soft threshold")[0],
            "l2": ax.plot([], [], "--", c=COLOURS["l2"], label="L2: vᵢ / (1 + λ)")[0],
        }
        (self.coordinates,) = ax.plot([], [], "o", c=RED, zorder=4)
        self.names = [
            ax.annotate(name, (0, 0), offset, textcoords="offset points", color=RED)
            for name, offset in (("v₁", (4, -14)), ("v₂", (-14, 7)))
        ]
        ax.legend(**LEGEND)

    def draw(self, scene: Scene) -> None:
        """Move everything to where `scene` has it."""
        v, x = np.array(scene.v, float), np.array(scene.solution.x, float)
        lam = float(scene.lam)
        self.plane.set_title(f"½‖x − v‖² + {FORMULAS[scene.penalty]}", fontsize=11)
        self.input.set_data(v[:1], v[1:])
        self.solution.set_data(x[:1], x[1:])
        self.move.set_positions(tuple(v), tuple(x))
        self.move.set_visible(scene.v != scene.solution.x)
        self.zero_region.set_bounds(-lam, -lam, 2 * lam, 2 * lam)
        radii = scene.reach * np.arange(1, N_LEVELS + 1) / N_LEVELS
        self.levels.set_segments(list(scene.level_sets(radii**2 / 2)))
        self.levels.set_color(COLOURS[scene.penalty])
        self.plane.legend(**LEGEND)

        # Both curves are straight between these, and end outside any useful view.
        far = 2 * scene.lam + round(1000 * scene.reach)
        knots = -far, -scene.lam, scene.lam, far
        for penalty in PENALTIES:
            outputs = solve_exact(knots, scene.lam, penalty).x
            curve = self.curves[penalty]
            curve.set_data(np.array(knots, float), np.array(outputs, float))
            curve.set_linewidth(2.4 if penalty == scene.penalty else 1.1)
        self.coordinates.set_data(v, x)
        for name, point in zip(self.names, zip(v, x, strict=True), strict=True):
            name.xy = point

        self.readouts.set_text(str(scene.solution))
        self._fit_readouts()

    def _fit_readouts(self, event: object = None) -> None:
        """Give long fractions smaller type, so that they stay whole."""
        figure = self.plane.figure
        room = 0.41 * figure.bbox.width * 72 / figure.dpi
        longest = max(map(len, self.readouts.get_text().splitlines()))
        self.readouts.set_fontsize(min(11, room / (CHARACTER_WIDTH * longest)))

    def frame(self, scene: Scene) -> None:
        """Centre both views on the origin, wide enough to show v."""
        limits = -scene.reach, scene.reach
        for ax in (self.plane, self.shrinkage):
            ax.set(xlim=limits, ylim=limits)

    def shows(self, scene: Scene) -> bool:
        """Return whether v is in the view of the plane."""
        return self.plane.viewLim.contains(float(scene.v[0]), float(scene.v[1]))


def _square_axes(figure: Figure, left: float, xlabel: str, ylabel: str) -> Axes:
    ax = figure.add_axes((left, 0.34, 0.4, 0.6), xlabel=xlabel, ylabel=ylabel)
    ax.set_aspect("equal")
    ax.set_autoscale_on(False)
    ax.axhline(0, color="0.8", linewidth=0.7, zorder=0)
    ax.axvline(0, color="0.8", linewidth=0.7, zorder=0)
    return ax

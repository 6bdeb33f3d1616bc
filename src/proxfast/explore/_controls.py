"""The explorer's inputs: a number's slider and box, and the mouse in the plane."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import MouseButton
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.widgets import Slider, TextBox

from proxfast.explore._exact import Rational, Vector

NOTCHES = 100
GRAB_POINTS = 10
ZOOM_PER_STEP = 1.2


class NumberControl:
    """A slider and a text box for one exact number.

    The slider counts notches, so that its values are exact too. It spans 5, or 50,
    500 and so on when given a number beyond that.
    """

    def __init__(
        self,
        figure: Figure,
        bottom: float,
        label: str,
        signed: bool,
        submit: Callable[[Rational], None],
    ) -> None:
        self._span, self._sliding, self._submit = 5, False, submit
        self._value: Fraction | None = None
        self.slider = Slider(
            figure.add_axes((0.075, bottom, 0.23, 0.04)),
            label,
            -NOTCHES if signed else 0,
            NOTCHES,
            valinit=0,
            valstep=1,
            initcolor="none",
            color="0.45",
        )
        self.slider.valtext.set_visible(False)
        self.box = TextBox(figure.add_axes((0.32, bottom, 0.085, 0.04)), "")
        self.box.text_disp.set_clip_on(True)
        self.slider.on_changed(self._slide)
        self.box.on_submit(submit)

    def display(self, value: Fraction) -> None:
        """Show a value without submitting it."""
        if not self._sliding and value != self._value:
            self._span = 5
            while abs(value) > self._span:
                self._span *= 10
            self.slider.eventson = False
            self.slider.set_val(float(value * NOTCHES / self._span))
            self.slider.eventson = True
        self._value = value
        # Not set_val, which redraws the whole figure at once, and stalls a drag.
        self.box.text_disp.set_text(_as_typed(value))
        self.box.cursor_index = len(self.box.text)
        self.box.cursor.set_visible(False)

    def _slide(self, notch: float) -> None:
        self._sliding = True
        try:
            self._submit(Fraction(round(notch) * self._span, NOTCHES))
        finally:
            self._sliding = False


def _as_typed(value: Fraction) -> str:
    """Return a short decimal if it is exact, and otherwise a fraction."""
    decimal = f"{float(value):g}"
    return decimal if Fraction(decimal) == value else str(value)


class Pointer:
    """Dragging the handle moves it, dragging elsewhere pans, and the wheel zooms."""

    def __init__(
        self, ax: Axes, handle: Line2D, move: Callable[[Vector], None]
    ) -> None:
        self._ax, self._handle, self._move = ax, handle, move
        self._holding: str | None = None
        handle.set_pickradius(GRAB_POINTS)
        connect = ax.figure.canvas.mpl_connect
        # The canvas holds a bound method weakly, but a partial strongly: through these
        # the figure keeps the explorer alive.
        connect("button_press_event", partial(self._press))
        connect("motion_notify_event", partial(self._drag))
        connect("button_release_event", partial(self._release))
        connect("scroll_event", partial(self._scroll))

    def _press(self, event: Any) -> None:
        # The toolbar takes the lock while it pans or zooms.
        free = not event.canvas.widgetlock.locked()
        if free and event.inaxes is self._ax and event.button == MouseButton.LEFT:
            self._holding = "handle" if self._handle.contains(event)[0] else "view"
            if self._holding == "view":
                self._remember_view(event)
                self._ax.start_pan(event.x, event.y, MouseButton.LEFT)

    def _drag(self, event: Any) -> None:
        if self._holding == "view":
            self._ax.drag_pan(MouseButton.LEFT, None, event.x, event.y)
            event.canvas.draw_idle()
        elif self._holding == "handle" and event.inaxes is self._ax:
            # A round step of a few pixels keeps the fractions short.
            width = abs(self._ax.viewLim.width)
            step = Fraction(10) ** math.floor(math.log10(width / 50))
            point = event.xdata, event.ydata
            self._move([round(Fraction(value) / step) * step for value in point])

    def _release(self, event: Any) -> None:
        if self._holding == "view":
            self._ax.end_pan()
        self._holding = None

    def _scroll(self, event: Any) -> None:
        if event.inaxes is self._ax:
            self._remember_view(event)
            factor, x, y = ZOOM_PER_STEP**-event.step, event.xdata, event.ydata
            self._ax.set(
                xlim=[x + factor * (end - x) for end in self._ax.get_xlim()],
                ylim=[y + factor * (end - y) for end in self._ax.get_ylim()],
            )
            event.canvas.draw_idle()

    @staticmethod
    def _remember_view(event: Any) -> None:
        """Let the toolbar's Home and Back return to this view."""
        if event.canvas.toolbar is not None:
            event.canvas.toolbar.push_current()

"""The explorer, driven by the events that a backend would send."""

import gc
import weakref
from fractions import Fraction as F

import numpy as np
import pytest
from matplotlib.backend_bases import (
    KeyEvent,
    MouseButton,
    MouseEvent,
    NavigationToolbar2,
    ResizeEvent,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from proxfast.explore import Solution, solve_exact
from proxfast.explore._display import SIZE
from proxfast.explore._explorer import Explorer
from proxfast.explore._scene import Scene

V1, V2, LAM = range(3)


class Canvas(FigureCanvasAgg):
    def draw(self):
        """Skip painting, which a text box asks for at every key."""


class User:
    def __init__(self):
        figure = Figure(figsize=SIZE)
        self.canvas = Canvas(figure)
        self.explorer = Explorer(figure, Scene.of((3, -1), 1, "l1"))
        self.picture = self.explorer._picture
        self.plane = self.picture.plane
        figure.draw_without_rendering()

    def mouse(self, name, pixel, **more):
        event = MouseEvent(name, self.canvas, *pixel, MouseButton.LEFT, **more)
        self.canvas.callbacks.process(name, event)

    def drag(self, transform, *points):
        pixels = transform.transform(points)
        self.mouse("button_press_event", pixels[0])
        for pixel in pixels[1:]:
            self.mouse("motion_notify_event", pixel)
        self.mouse("button_release_event", pixels[-1])

    def type(self, number, text):
        box = self.explorer._numbers[number].box
        self.drag(box.ax.transAxes, (0.5, 0.5))
        for key in ["end", *["backspace"] * len(box.text), *text, "enter"]:
            event = KeyEvent("key_press_event", self.canvas, key)
            self.canvas.callbacks.process(event.name, event)

    def slide(self, number, *shares):
        ax = self.explorer._numbers[number].slider.ax
        self.drag(ax.transAxes, (0.5, 0.5), *[(share, 0.5) for share in shares])

    def choose(self, penalty):
        label = self.explorer._penalties.labels[["l1", "l2"].index(penalty)]
        box = label.get_window_extent()
        self.mouse("button_press_event", box.get_points().mean(axis=0))
        self.mouse("button_release_event", box.get_points().mean(axis=0))

    @property
    def state(self):
        return self.explorer.v, self.explorer.lam, self.explorer.penalty

    @property
    def boxes(self):
        return [control.box.text for control in self.explorer._numbers]


@pytest.fixture
def user():
    return User()


@pytest.mark.parametrize("by", ["typing", "sliding"])
def test_walk_through_the_table(user, table, by):
    for penalty, lam, *expected in table:
        user.choose(penalty)
        if by == "typing":
            user.type(LAM, lam)
        else:
            user.slide(LAM, float(F(lam) / 5))
        assert user.state == ((3, -1), F(lam), penalty)
        assert user.explorer.solution == Solution(*expected)
        assert user.picture.readouts.get_text() == str(Solution(*expected))
        assert user.picture.solution.get_xydata().tolist() == [
            [*map(float, expected[0])]
        ]
        assert user.picture.zero_region.get_bbox().extents.tolist() == [
            sign * F(lam) for sign in (-1, -1, 1, 1)
        ]


def test_typed_values_are_exact_and_move_the_sliders(user):
    user.type(V1, "0.1")
    user.type(V2, "1/3")
    assert user.explorer.v == (F(1, 10), F(1, 3))
    assert user.boxes == ["0.1", "1/3", "1"]
    assert user.explorer._numbers[V1].slider.val == 2


@pytest.mark.parametrize(
    ("number", "text", "message"),
    [
        (V1, "$x_$", "v1 must be a number"),
        (V2, "", "v2 must be a number"),
        (V2, "1e400", "v2 is too large"),
        (V1, "1e-400", "v1 is too fine"),
        (LAM, "-1", "lambda must not be negative"),
    ],
)
def test_a_bad_value_shows_a_message_and_keeps_the_state(user, number, text, message):
    user.type(number, text)
    user.explorer.figure.draw_without_rendering()
    assert message in user.explorer._message.get_text()
    assert user.state == ((3, -1), 1, "l1")
    assert user.boxes == ["3", "-1", "1"]
    user.type(LAM, "2")
    assert (user.explorer.lam, user.explorer._message.get_text()) == (2, "")


def test_a_far_value_widens_the_view_and_the_slider(user):
    user.type(V1, "40")
    assert user.plane.get_xlim() == user.plane.get_ylim() == (-50, 50)
    user.slide(V1, 0.52, 0.8)
    assert user.explorer.v == (30, -1)


def test_dragging_v(user):
    view = user.plane.viewLim.bounds
    user.drag(user.plane.transData, (3, -1), (0, 0), (-2.5, 0.3))
    user.mouse("motion_notify_event", user.plane.transData.transform((1, 1)))
    assert user.explorer.solution == solve_exact(("-2.5", "0.3"), 1)
    assert user.boxes == ["-2.5", "0.3", "1"]
    assert user.plane.viewLim.bounds == view


@pytest.mark.parametrize("how", ["drag", "wheel", "pan", "zoom"])
def test_panning_and_zooming_keep_the_problem(user, how):
    view, levels = user.plane.viewLim.bounds, user.picture.levels.get_segments()
    toolbar = NavigationToolbar2(user.canvas)
    if how == "wheel":
        user.mouse("scroll_event", user.plane.transData.transform((3, -1)), step=2)
    elif how == "drag":
        user.drag(user.plane.transData, (-2, 2), (0, 1))
    else:
        getattr(toolbar, how)()
        pixels = user.plane.transData.transform([(3, -1), (0, 1)])
        user.mouse("button_press_event", pixels[0])
        user.mouse("motion_notify_event", pixels[1], buttons={MouseButton.LEFT})
        user.mouse("button_release_event", pixels[1])
    moved = user.plane.viewLim.bounds
    assert moved != view
    assert user.state == ((3, -1), 1, "l1")
    np.testing.assert_array_equal(user.picture.levels.get_segments(), levels)

    user.explorer.update(lam=2)
    assert user.plane.viewLim.bounds == moved
    toolbar.home()
    assert user.plane.viewLim.bounds == view


def test_update_moves_the_controls_and_the_curves(user):
    user.explorer.update(v=("1/3", 2), lam=3, penalty="l2")
    assert user.boxes == ["1/3", "2", "3"]
    assert user.explorer._penalties.value_selected == "L2"
    for penalty, outputs in {"l1": [-1, 0, 2], "l2": [-1, 0.5, 1.25]}.items():
        drawn = np.interp([-4, 2, 5], *user.picture.curves[penalty].get_data())
        np.testing.assert_allclose(drawn, outputs)
    assert user.plane.get_aspect() == user.picture.shrinkage.get_aspect() == 1
    with pytest.raises(ValueError, match="2 entries"):
        user.explorer.update(v=(1, 2, 3), lam=0)
    assert user.explorer.lam == 3


def test_long_readouts_fit_a_narrowed_window(user):
    user.explorer.update(v=("-1234/4567", "98765/4321"), lam="1/7", penalty="l2")
    figure = user.explorer.figure
    figure.set_figwidth(7)
    user.canvas.callbacks.process(
        "resize_event", ResizeEvent("resize_event", user.canvas)
    )
    assert user.picture.readouts.get_window_extent().x1 < figure.bbox.x1


def test_the_figure_keeps_its_explorer_alive():
    figure = Figure()
    explorer = weakref.ref(Explorer(figure, Scene.of((3, -1), 1, "l1")))
    gc.collect()
    assert explorer().figure is figure

"""The explorer: one scene, which the controls replace and the picture follows."""

from fractions import Fraction
from typing import Any

from matplotlib.figure import Figure
from matplotlib.widgets import RadioButtons

from proxfast.explore._controls import NumberControl, Pointer
from proxfast.explore._exact import PENALTIES, Rational, Solution, Vector
from proxfast.explore._picture import Picture
from proxfast.explore._scene import Scene


class Explorer:
    """The interactive picture of argmin ½‖x − v‖² + penalty. `show` makes one.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
    """

    def __init__(self, figure: Figure, scene: Scene) -> None:
        self.figure, self._scene = figure, scene
        # Everything is placed by hand, whatever the user's settings.
        figure.set_layout_engine("none")
        self._picture = Picture(figure)
        self._numbers = (
            NumberControl(
                figure, 0.18, "v₁", True, lambda v1: self._submit(v=(v1, self.v[1]))
            ),
            NumberControl(
                figure, 0.125, "v₂", True, lambda v2: self._submit(v=(self.v[0], v2))
            ),
            NumberControl(figure, 0.07, "λ", False, lambda lam: self._submit(lam=lam)),
        )
        self._penalties = RadioButtons(
            figure.add_axes((0.415, 0.07, 0.075, 0.15), frame_on=False),
            [penalty.upper() for penalty in PENALTIES],
            radio_props={"s": 70, "facecolor": "0.15"},
        )
        self._penalties.on_clicked(lambda name: self._submit(penalty=str(name).lower()))
        self._message = figure.text(0.075, 0.025, "", color="#B00020", parse_math=False)
        Pointer(self._picture.plane, self._picture.input, lambda v: self._submit(v=v))
        self._picture.frame(scene)
        self._refresh()

    def __repr__(self) -> str:
        v1, v2 = self.v
        return f"Explorer(v=({v1}, {v2}), lam={self.lam}, penalty={self.penalty!r})"

    @property
    def v(self) -> tuple[Fraction, ...]:
        """The input."""
        return self._scene.v

    @property
    def lam(self) -> Fraction:
        """The weight of the penalty."""
        return self._scene.lam

    @property
    def penalty(self) -> str:
        """Either "l1" or "l2"."""
        return self._scene.penalty

    @property
    def solution(self) -> Solution:
        """What `solve_exact` gives for this state."""
        return self._scene.solution

    def update(
        self,
        *,
        v: Vector | None = None,
        lam: Rational | None = None,
        penalty: str | None = None,
    ) -> None:
        """Change any of v, lam and the penalty. A bad value raises and changes none."""
        scene = Scene.of(
            self.v if v is None else v,
            self.lam if lam is None else lam,
            self.penalty if penalty is None else penalty,
        )
        if scene.v != self.v and not self._picture.shows(scene):
            self._picture.frame(scene)
        self._scene = scene
        self._refresh()

    def _submit(self, **change: Any) -> None:
        try:
            self.update(**change)
        except ValueError as error:
            self._refresh(str(error))

    def _refresh(self, message: str = "") -> None:
        self._picture.draw(self._scene)
        for control, value in zip(self._numbers, (*self.v, self.lam), strict=True):
            control.display(value)
        if self._penalties.value_selected != self.penalty.upper():
            self._penalties.eventson = False
            self._penalties.set_active(PENALTIES.index(self.penalty))
            self._penalties.eventson = True
        self._message.set_text(message)
        self.figure.canvas.draw_idle()

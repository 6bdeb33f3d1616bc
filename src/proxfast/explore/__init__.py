"""Soft thresholding in the plane: exact solutions, and an interactive picture."""

from os import PathLike
from typing import TYPE_CHECKING

from proxfast import _help
from proxfast.explore._exact import Rational, Solution, Vector, solve_exact

if TYPE_CHECKING:
    from proxfast.explore._explorer import Explorer

__all__ = ["Solution", "save", "show", "solve_exact"]


def show(v: Vector = (3, -1), lam: Rational = 1, penalty: str = "l1") -> "Explorer":
    """Open the explorer of argmin ½‖x − v‖² + penalty, in a window or a notebook.

    It needs the extra ``plot``, and in a notebook ``%matplotlib widget``.

    Parameters
    ----------
    v, lam, penalty
        The first state, as in `solve_exact`. v has two entries.

    Returns
    -------
    Explorer
        It has `v`, `lam`, `penalty`, `solution` and `figure`, and
        ``update(v=..., lam=..., penalty=...)`` changes any of the first three.

    Raises
    ------
    RuntimeError
        If there is no display.
    """
    from proxfast.explore import _display

    return _display.show(v, lam, penalty)


def save(
    file: str | PathLike[str],
    v: Vector = (3, -1),
    lam: Rational = 1,
    penalty: str = "l1",
) -> None:
    """Write the explorer's picture. It needs the extra ``plot``, but no display.

    Parameters
    ----------
    file : path
        Its suffix gives the format, such as .png, .pdf or .svg.
    v, lam, penalty
        As in `show`.
    """
    from proxfast.explore import _display

    _display.save(file, v, lam, penalty)


_help.hide_types(globals()[name] for name in __all__)

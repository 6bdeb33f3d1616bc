"""Where the explorer goes: a window, a notebook or a file."""

import warnings
from os import PathLike

# First, for its advice when matplotlib is missing.
import proxfast.plot  # noqa: F401

# isort: split
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from proxfast.explore._exact import Rational, Vector
from proxfast.explore._explorer import Explorer
from proxfast.explore._scene import Scene

SIZE = 10.0, 6.6
FILE_BACKENDS = {"agg", "cairo", "pdf", "pgf", "ps", "svg", "template"}
NO_DISPLAY = (
    "cannot open a window: that needs a display, and Tk or Qt (pip install PySide6). "
    "To write the picture instead, pass --save out.png, or call "
    'proxfast.explore.save("out.png")'
)


def show(v: Vector, lam: Rational, penalty: str) -> Explorer:
    """Open the explorer with pyplot's backend."""
    import matplotlib.pyplot as plt

    scene = Scene.of(v, lam, penalty)
    try:
        backend = matplotlib.get_backend().lower()
        if backend in FILE_BACKENDS:
            raise RuntimeError(NO_DISPLAY)
        figure = plt.figure(figsize=SIZE)
    except ImportError as error:
        raise RuntimeError(f"{NO_DISPLAY} ({error})") from error
    if "inline" in backend:
        warnings.warn(
            "this picture is still; for working controls, pip install ipympl and run "
            "%matplotlib widget first",
            stacklevel=3,
        )
    if figure.canvas.manager is not None:
        figure.canvas.manager.set_window_title("Soft thresholding")
    explorer = Explorer(figure, scene)
    plt.show()
    return explorer


def save(file: str | PathLike[str], v: Vector, lam: Rational, penalty: str) -> None:
    """Write the picture without starting a backend."""
    figure = Figure(figsize=SIZE)
    FigureCanvasAgg(figure)
    Explorer(figure, Scene.of(v, lam, penalty)).figure.savefig(file)

"""The package's own warnings and error, and what its messages share."""

import os
import sys
import warnings
from types import FrameType

# Items that a message shows before it counts the rest.
SHOWN = 30


class ConvergenceWarning(UserWarning):
    """A solver stopped before it met its tolerance."""


class GridEdgeWarning(UserWarning):
    """Cross-validation found its least error at an end of the grid of alphas."""


class DivergenceError(ArithmeticError, ValueError):
    """A solver's iterates grew without bound, or stopped being finite."""


def listed(items: list[str]) -> str:
    """Return items for a message, joined by commas."""
    rest = f" and {len(items) - SHOWN} more" if len(items) > SHOWN else ""
    return ", ".join(items[:SHOWN]) + rest


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the nearest line of the stack that is outside the package."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

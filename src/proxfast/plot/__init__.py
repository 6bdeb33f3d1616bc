"""Plots of fits, their uncertainty and convergence. They need the extra ``plot``."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'drawing needs matplotlib: pip install matplotlib, or pip install ".[plot]" '
        "in your clone of proxfast",
        name=error.name,
    ) from error

from proxfast import _help
from proxfast.plot._convergence import convergence
from proxfast.plot._cv import cross_validation
from proxfast.plot._features import intervals, stability
from proxfast.plot._path import path
from proxfast.plot._survival import survival

__all__ = [
    "convergence",
    "cross_validation",
    "intervals",
    "path",
    "stability",
    "survival",
]

_help.hide_types(globals()[name] for name in __all__)

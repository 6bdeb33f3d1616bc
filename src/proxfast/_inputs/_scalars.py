"""The gate for numbers, counts and switches."""

import math
import operator
from typing import Any

import numpy as np

from proxfast._inputs._arrays import float_array


def number(value: Any, name: str, *, positive: bool = False) -> float:
    """Return a finite float that is not negative, or is strictly positive."""
    if type(value) is not float:
        try:
            if np.ndim(value) != 0 or np.asarray(value).dtype.kind in "cSU":
                raise TypeError
            value = float(value)
        except OverflowError:
            value = math.inf
        except (TypeError, ValueError):
            raise TypeError(f"{name} must be a real number, not {value!r}") from None
    if not 0 <= value < math.inf or (positive and value == 0):
        sign = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be finite and {sign}, not {value}")
    return float(value)


def share(value: Any, name: str) -> float:
    """Return a float from 0 to 1."""
    if (fraction := number(value, name)) > 1:
        raise ValueError(f"{name} must be between 0 and 1, not {fraction}")
    return fraction


def signed_number(value: Any, name: str) -> float:
    """Return a finite float."""
    array = float_array(value, name)
    if array.ndim:
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(array)


def switch(value: Any, name: str) -> bool:
    """Return a bool, from nothing else."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def count(value: Any, name: str, minimum: int = 0) -> int:
    """Return an integer of at least `minimum`."""
    try:
        integer = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if integer < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {integer}")
    return integer


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """Return one of some words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value

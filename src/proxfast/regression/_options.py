"""The options that every fit takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from proxfast import _input
from proxfast._input import FLOAT64, Array
from proxfast.regression._results import Model

SWITCHES = frozenset({"fit_intercept", "standardize", "progress"})
MAX_THREADS = 1024
BOOLEANS = (bool, np.bool_)


class OptionArguments(TypedDict, total=False):
    """The keyword arguments, as users pass them. `fit` documents them."""

    family: str
    l1_ratio: float
    fit_intercept: bool
    standardize: bool
    sample_weight: ArrayLike | None
    offset: ArrayLike | None
    penalty_factor: ArrayLike | None
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None
    start: Model | None
    tol: float
    max_iter: int
    n_threads: int | None
    progress: bool | None


class Options(NamedTuple):
    """The same, checked. Weights and offsets wait for the data that they go with."""

    family: str = "gaussian"
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    sample_weight: Any = None
    offset: Any = None
    penalty_factor: Array | None = None
    bounds: tuple[Array, Array] | tuple[None, None] = (None, None)
    start: Array | None = None
    tol: float = 1e-6
    max_iter: int = 100_000
    n_threads: int | None = None
    progress: bool | None = None


def check_options(given: Mapping[str, Any], p: int, names: list[str] | None) -> Options:
    """Return the options for p features, whose names may be known."""
    checked = {name: _check(name, value, p, names) for name, value in given.items()}
    options = Options(**checked)
    lower, upper = options.bounds
    if options.penalty_factor is not None and lower is not None and upper is not None:
        stuck = np.isinf(options.penalty_factor) & ((lower > 0) | (upper < 0))
        if stuck.any():
            raise ValueError(
                f"an infinite penalty_factor holds feature {stuck.argmax()} at zero, "
                "which its bounds forbid"
            )
    return options


def _check(name: str, value: Any, p: int, names: list[str] | None) -> Any:
    if name in SWITCHES and isinstance(value, BOOLEANS):
        return bool(value)
    match name, value:
        case "progress" | "n_threads" | "penalty_factor" | "start", None:
            return None
        case _ if name in SWITCHES:
            raise TypeError(f"{name} must be True or False, not {value!r}")
        case "family", "gaussian":
            return value
        case "family", _:
            raise ValueError(f'family must be "gaussian", not {value!r}')
        case "l1_ratio", _:
            if _input.number(value, name) > 1:
                raise ValueError(f"l1_ratio must be between 0 and 1, not {value}")
            return float(value)
        case "tol", _:
            return _input.number(value, name, positive=True)
        case "n_threads", _:
            return min(_input.count(value, name, minimum=1), MAX_THREADS)
        case "max_iter", _:
            return min(_input.count(value, name, minimum=1), 2**62)
        case "sample_weight" | "offset", _:
            return value
        case "penalty_factor", _:
            factor = _per_feature(value, name, p, names)
            if factor.min() < 0:
                raise ValueError("penalty_factor must be non-negative")
            return factor
        case "bounds", _:
            return _bounds(value, p, names)
        case "start", _:
            return _start(value, p, names)
    raise TypeError(
        f"unknown option {name!r}; the options are {', '.join(Options._fields)}"
    )


def _per_feature(value: Any, name: str, p: int, names: list[str] | None) -> Array:
    array = _input.real_array(value, name)
    if array.shape not in ((), (p,)):
        raise ValueError(
            f"{name} must be a number or have one entry for each of the {p} features, "
            f"but has shape {array.shape}"
        )
    if names is not None and hasattr(value, "iloc"):
        # A pandas Series labelled by feature means its labels, whatever their order.
        positions = {str(label): i for i, label in enumerate(value.index)}
        if len(positions) == p and positions.keys() == set(names):
            array = array[[positions[label] for label in names]]
        elif list(value.index) != list(range(p)):
            raise ValueError(f"the labels of {name} are not the columns of X")
    if np.isnan(array).any():
        raise ValueError(f"{name} must not hold NaN")
    return _input.contiguous(np.broadcast_to(array, p), FLOAT64)


def _bounds(value: Any, p: int, names: list[str] | None) -> Any:
    if value is None:
        return None, None
    try:
        lower, upper = value
    except (TypeError, ValueError):
        raise TypeError(
            f"bounds must be a pair (lower, upper), not {value!r}"
        ) from None
    lower = _per_feature(-np.inf if lower is None else lower, "bounds", p, names)
    upper = _per_feature(np.inf if upper is None else upper, "bounds", p, names)
    empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    if empty.any():
        j = empty.argmax()
        raise ValueError(f"bounds leave feature {j} no value: [{lower[j]}, {upper[j]}]")
    return lower, upper


def _start(model: Any, p: int, names: list[str] | None) -> Array:
    if not isinstance(model, Model):
        raise TypeError(f"start must be a Model, not {type(model).__name__}")
    if model.coef.shape != (p,):
        raise ValueError(f"start has {model.coef.size} features, but X has {p}")
    if None not in (names, model.feature_names) and names != model.feature_names:
        raise ValueError("start was fitted to other columns than those of X")
    return _input.float_array(model.coef, "start", FLOAT64)

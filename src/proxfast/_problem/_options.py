"""The options that every fit takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._matrix import Schema
from proxfast._problem._norms import GroupNorm, Groups, L1Norm, Norm
from proxfast._problem._penalties import norm_of
from proxfast._problem._target import Target, family_of
from proxfast.families import Family, Gaussian
from proxfast.families._family import Outputs
from proxfast.functions._function import Function

SWITCHES = frozenset({"fit_intercept", "standardize", "multitask", "progress"})
# Options whose meaning depends on other options, or on y.
ENTANGLED = frozenset(
    {
        "family",
        "ties",
        "multitask",
        "feature_groups",
        "bounds",
        "penalty",
        "penalty_factor",
        "start",
    }
)
MAX_THREADS = 1024
BOOLEANS = (bool, np.bool_)


class Start:
    """Coefficients to start from. Every `Model` is one."""

    def __init__(self, coef: Array, intercept: Any) -> None:
        self.coef, self.intercept = coef, intercept
        self.feature_names: list[str] | None = None


class OptionArguments(TypedDict, total=False):
    """The keyword arguments, as users pass them. `fit` documents them."""

    family: str | Family
    penalty: Function | None
    l1_ratio: float
    fit_intercept: bool
    standardize: bool
    sample_weight: ArrayLike | None
    offset: ArrayLike | None
    penalty_factor: ArrayLike | Mapping[Any, float] | None
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None
    feature_groups: ArrayLike | None
    multitask: bool
    ties: str
    start: Start | None
    tol: float
    max_iter: int
    n_threads: int | None
    progress: bool | None


class Options(NamedTuple):
    """The checked options. Weights and offsets are checked later, with the data."""

    target: Target = Target(Gaussian(), Outputs())
    norm: Norm = L1Norm()
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    sample_weight: Any = None
    offset: Any = None
    penalty_factor: Array | None = None
    bounds: tuple[Array, Array] | tuple[None, None] = (None, None)
    multitask: bool = False
    start: Array | None = None  # the coefficients, then the intercepts
    tol: float = 1e-6
    max_iter: int = 100_000
    n_threads: int | None = None
    progress: bool | None = None


def check_options(given: Mapping[str, Any], y: Any, schema: Schema) -> Options:
    """Return the options for y and the columns of X."""
    p, names = schema.p, schema.names
    checked = {name: _check(name, value, p, names) for name, value in given.items()}
    if checked.keys().isdisjoint(ENTANGLED):
        return Options(**checked)
    family, multitask = given_family(checked), checked.get("multitask", False)
    for name in "family", "ties":
        checked.pop(name, None)
    groups, penalty = checked.pop("feature_groups", None), checked.pop("penalty", None)
    if multitask and not family.takes_multitask:
        raise ValueError(f'multitask has no meaning for family="{family.name}"')
    outputs = family.outputs(y, multitask)
    traits = {
        "bounds": checked.get("bounds", Options().bounds)[0] is not None,
        "feature_groups": groups is not None,
        "multitask": multitask,
        'family="multinomial"': bool(outputs.shape) and outputs.classes is not None,
    }
    checked["target"] = Target(family, outputs)
    checked["norm"] = _norm(penalty, groups, p, traits)
    if checked.get("penalty_factor") is not None:
        checked["penalty_factor"] = _factor(checked["penalty_factor"], p, names, groups)
    if checked.get("start") is not None:
        checked["start"] = _start(checked["start"], outputs, p, names)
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


def given_family(options: Mapping[str, Any]) -> Family:
    """Return the family that the options name. `ties` is short for its parameter."""
    ties = options.get("ties", "efron")
    parameters = {} if isinstance(ties, str) and ties == "efron" else {"ties": ties}
    return family_of(options.get("family", "gaussian"), **parameters)


def _norm(penalty: Any, groups: Groups | None, p: int, traits: dict[str, bool]) -> Norm:
    """Return the norm, unless it refuses one of the traits that the fit has."""
    norm: Norm
    if penalty is not None:
        norm, name = norm_of(penalty, p), f"penalty={type(penalty).__name__}"
    elif groups is not None or traits["multitask"]:
        norm = GroupNorm(
            np.arange(p) if groups is None else groups.codes, traits["multitask"]
        )
        name = "multitask" if traits["multitask"] else "feature_groups"
    else:
        return L1Norm()
    for trait in norm.refuses:
        if traits[trait]:
            raise ValueError(f"{trait} cannot be combined with {name}")
    return norm


def _check(name: str, value: Any, p: int, names: list[str] | None) -> Any:
    if name in SWITCHES and isinstance(value, BOOLEANS):
        return bool(value)
    match name, value:
        case "progress" | "n_threads" | "feature_groups", None:
            return None
        case _ if name in SWITCHES:
            raise TypeError(f"{name} must be True or False, not {value!r}")
        case "feature_groups", _:
            return Groups.of(aligned(value, name, names), p)
        case "l1_ratio", _:
            if _scalars.number(value, name) > 1:
                raise ValueError(f"l1_ratio must be between 0 and 1, not {value}")
            return float(value)
        case "tol", _:
            return _scalars.number(value, name, positive=True)
        case "n_threads", _:
            return min(_scalars.count(value, name, minimum=1), MAX_THREADS)
        case "max_iter", _:
            return min(_scalars.count(value, name, minimum=1), 2**62)
        case "bounds", _:
            return _bounds(value, p, names)
        case _ if name in OptionArguments.__annotations__:
            return value  # It is checked together with others, or with the data.
    known = ", ".join(OptionArguments.__annotations__)
    hint = f" ({_HINTS[name]})" if name in _HINTS else ""
    raise TypeError(f"unknown option {name!r}{hint}; the options are {known}")


# What those who come from glmnet or scikit-learn try first.
_HINTS = {
    "alpha": "a path takes alphas, and the mix of penalties is l1_ratio",
    "feature_names": "pass X as a frame, or index your names by model.selected",
    "groups": "for the group lasso use feature_groups, and for grouped folds cv",
    "n_jobs": "use n_threads",
    "positive": "use bounds=(0, None)",
    "weights": "use sample_weight",
}


def _factor(
    value: Any, p: int, names: list[str] | None, groups: Groups | None
) -> Array:
    """Return a penalty factor for each feature."""
    if groups is None:
        factor = _per_feature(value, "penalty_factor", p, names)
    else:
        ordered, count = groups.in_order(value), len(groups.labels)
        factor = _per_feature(ordered, "penalty_factor", count, None, "groups")
        factor = factor[groups.codes]
    if factor.min() < 0:
        raise ValueError("penalty_factor must be non-negative")
    return factor


def aligned(value: Any, name: str, names: list[str] | None) -> Any:
    """Put a pandas Series that is labelled by feature in the order of the columns."""
    if names is None or not hasattr(value, "iloc"):
        return value
    positions = {str(label): i for i, label in enumerate(value.index)}
    if len(value) == len(positions) == len(names) and positions.keys() == set(names):
        return value.iloc[[positions[label] for label in names]]
    if list(value.index) != list(range(len(value))):
        raise ValueError(f"the labels of {name} are not the columns of X")
    return value


def _per_feature(
    value: Any, name: str, p: int, names: list[str] | None, of: str = "features"
) -> Array:
    array = _arrays.real_array(value, name)
    if array.shape not in ((), (p,)):
        raise ValueError(
            f"{name} must be a number or have one entry for each of the {p} {of}, "
            f"but has shape {array.shape}"
        )
    array = np.asarray(aligned(value, name, names), array.dtype)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not hold NaN")
    return _arrays.contiguous(np.broadcast_to(array, p), FLOAT64)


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


def _start(model: Any, outputs: Outputs, p: int, names: list[str] | None) -> Array:
    if not isinstance(model, Start):
        raise TypeError(f"start must be a Model, not {type(model).__name__}")
    if model.coef.shape[-1] != p:
        raise ValueError(f"start has {model.coef.shape[-1]} features, but X has {p}")
    if model.coef.shape[:-1] != outputs.shape:
        raise ValueError("start has other classes or tasks than this fit")
    if None not in (names, model.feature_names) and names != model.feature_names:
        raise ValueError("start was fitted to other columns than those of X")
    return _arrays.float_array(np.append(model.coef, model.intercept), "start", FLOAT64)

"""The options that every fit takes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._schema import Schema
from proxfast._options._abilities import SHUNS_ZERO, holding, require_built
from proxfast._options._by_name import checked_bounds, numbers_by_feature
from proxfast._options._concave import Concave
from proxfast._options._norms import GroupNorm, Groups, L1Norm, Norm
from proxfast._options._penalties import norm_of
from proxfast._options._target import (
    Target,
    given_family,
    outputs_of,
    require_takes_exposure,
    require_takes_strata,
)
from proxfast.families import Family, Gaussian
from proxfast.families._family import Outputs
from proxfast.functions._function import Function

SWITCHES = frozenset({"fit_intercept", "standardize", "multitask", "progress"})
# Options whose meaning depends on other options, or on y.
ENTANGLED = frozenset(
    {
        "family",
        "ties",
        "exposure",
        "strata",
        "multitask",
        "feature_groups",
        "bounds",
        "penalty",
        "penalty_factor",
        "start",
    }
)
# Options with an entry for each row.
PER_ROW = ("sample_weight", "offset", "exposure", "strata")
MAX_THREADS = 1024
BOOLEANS = (bool, np.bool_)


class Start:
    """Coefficients to start from. Every `Model` is one."""

    def __init__(self, coef: Array, intercept: Any) -> None:
        self.coef, self.intercept = coef, intercept
        self.feature_names: list[str] | None = None


class CommonArguments(TypedDict, total=False):
    """The keyword arguments, but for `l1_ratio`, of which `fit_cv` takes a list."""

    family: str | Family
    penalty: Function | None
    fit_intercept: bool
    standardize: bool
    sample_weight: ArrayLike | None
    offset: ArrayLike | None
    exposure: ArrayLike | None
    strata: Any
    penalty_factor: ArrayLike | Mapping[Any, float] | None
    bounds: tuple[Any, Any] | Mapping[Any, tuple[float | None, float | None]] | None
    feature_groups: ArrayLike | Mapping[Any, Any] | None
    multitask: bool
    ties: str
    start: Start | None
    tol: float
    max_iter: int
    n_threads: int | None
    progress: bool | None


class OptionArguments(CommonArguments, total=False):
    """The keyword arguments, as users pass them. `fit` documents them."""

    l1_ratio: float


class Options(NamedTuple):
    """The checked options. Weights and offsets are checked later, with the data."""

    target: Target = Target(Gaussian(), Outputs())
    norm: Norm = L1Norm()
    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    sample_weight: Any = None
    offset: Any = None
    exposure: Any = None
    strata: Any = None
    penalty_factor: Array | None = None
    bounds: tuple[Array, Array] | tuple[None, None] = (None, None)
    multitask: bool = False
    start: Array | None = None  # the coefficients, then the intercepts
    tol: float = 1e-6
    max_iter: int = 100_000
    n_threads: int | None = None
    progress: bool | None = None

    @property
    def has_offset(self) -> bool:
        """Whether the predictors are shifted, by an offset or by an exposure."""
        return self.offset is not None or self.exposure is not None

    @property
    def concave_penalty(self) -> str | None:
        """The penalty that makes the objective non-convex, if one does."""
        if type(self.norm) is Concave and self.l1_ratio > 0:
            return self.norm.description
        return None

    @property
    def is_centred(self) -> bool:
        """Whether a shift of the predictors is free, so that X may be centred."""
        return self.fit_intercept or not self.target.family.has_intercept

    def factors(self, p: int) -> Array:
        """Return the penalty factors, which are ones if none were given."""
        return np.ones(p) if self.penalty_factor is None else self.penalty_factor

    def per_row(self) -> dict[str, Any]:
        """Return the options that have an entry for each row, as they were given."""
        return {name: getattr(self, name) for name in PER_ROW}


# Each keyword argument with its default, as users would spell it.
DEFAULTS: dict[str, Any] = {
    name: Options._field_defaults.get(name)
    for name in ("family", "penalty", "l1_ratio", *CommonArguments.__annotations__)
} | {"family": "gaussian", "bounds": None, "ties": "efron"}


def check_options(
    given: Mapping[str, Any], y: Any, schema: Schema, axes: int = 1
) -> Options:
    """Return the options for y and the columns of X. A batch's y has two `axes`."""
    checked = {name: _check(name, value, schema) for name, value in given.items()}
    if ENTANGLED.isdisjoint(checked):
        return Options(**checked)
    p, names = schema.p, schema.names
    family, multitask = given_family(checked), checked.get("multitask", False)
    for name in "family", "ties":
        checked.pop(name, None)
    groups, penalty = checked.pop("feature_groups", None), checked.pop("penalty", None)
    if multitask and not family.takes_multitask:
        raise ValueError(f'multitask has no meaning for family="{family.name}"')
    if checked.get("exposure") is not None:
        require_takes_exposure(family)
    if checked.get("strata") is not None:
        require_takes_strata(family)
    weighted = checked.get("sample_weight") is not None
    outputs = outputs_of(family, y, multitask, weighted, axes)
    lower, upper = checked.get("bounds", Options().bounds)
    shuns_zero = np.zeros(p, bool) if lower is None else (lower > 0) | (upper < 0)
    traits = {"bounds": lower is not None, SHUNS_ZERO: bool(shuns_zero.any())}
    require_built(given, holding(traits))
    checked["target"] = Target(family, outputs)
    checked["norm"] = _norm(penalty, groups, p, multitask).for_fit(schema, multitask)
    if checked.get("penalty_factor") is not None:
        checked["penalty_factor"] = _factor(checked["penalty_factor"], schema, groups)
    if checked.get("start") is not None:
        checked["start"] = _start(checked["start"], outputs, p, names)
    options = Options(**checked)
    if options.penalty_factor is not None:
        stuck = np.isinf(options.penalty_factor) & shuns_zero
        if stuck.any():
            raise ValueError(
                f"an infinite penalty_factor holds feature {stuck.argmax()} at zero, "
                "which its bounds forbid"
            )
    return options


def _norm(penalty: Any, groups: Groups | None, p: int, multitask: bool) -> Norm:
    if penalty is not None:
        return norm_of(penalty, p)
    if groups is not None or multitask:
        return GroupNorm(np.arange(p) if groups is None else groups.codes, multitask)
    return L1Norm()


def _check(name: str, value: Any, schema: Schema) -> Any:
    if name in SWITCHES and isinstance(value, BOOLEANS):
        return bool(value)
    match name, value:
        case "progress" | "n_threads" | "feature_groups", None:
            return None
        case _ if name in SWITCHES:
            raise TypeError(f"{name} must be True or False, not {value!r}")
        case "feature_groups", _:
            return Groups.of(value, schema)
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
            return checked_bounds(value, schema)
        case _ if name in OptionArguments.__annotations__:
            return value  # It is checked together with others, or with the data.
    known = ", ".join(OptionArguments.__annotations__)
    hint = f" ({_HINTS[name]})" if name in _HINTS else ""
    raise TypeError(f"unknown option {name!r}{hint}; the options are {known}")


# What those who come from glmnet or scikit-learn try first.
_HINTS = {
    "alpha": "a path takes alphas, and the mix of penalties is l1_ratio",
    "feature_names": "pass X as a frame, or index your names by model.selected",
    "groups": "for the group lasso use feature_groups, and for grouped folds fit_cv",
    "n_jobs": "use n_threads",
    "positive": "use bounds=(0, None)",
    "weights": "use sample_weight",
}


def _factor(value: Any, schema: Schema, groups: Groups | None) -> Array:
    """Return a penalty factor for each feature."""
    if groups is None:
        factor = numbers_by_feature(value, "penalty_factor", schema, 1)
    else:
        factor = groups.factors(value, schema)
    if factor.min() < 0:
        raise ValueError("penalty_factor must be non-negative")
    return factor


def with_references(
    options: Options, schema: Schema, absent: Callable[[], Any], unpenalised: bool
) -> Options:
    """Hold the first level of each unpenalised factor at zero, as its reference.

    Without an intercept, the first such factor keeps every level, and stands for one.
    `absent` marks the levels that no row has.
    """
    if schema.levels is None or (options.penalty_factor is None and not unpenalised):
        return options
    factor = options.factors(schema.p).copy()
    is_free = np.isfinite(factor) if unpenalised else factor == 0
    if options.bounds[0] is not None:
        # A level that cannot be zero cannot be a reference, nor leave one to others.
        is_free &= (options.bounds[0] <= 0) & (options.bounds[1] >= 0)
    free = [part for part in schema.factors().values() if is_free[part].all()]
    is_absent = np.broadcast_to(absent() if free else False, schema.p)
    for part in free if options.is_centred else free[1:]:
        factor[part.start + is_absent[part].argmin()] = np.inf
    return options._replace(penalty_factor=factor)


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

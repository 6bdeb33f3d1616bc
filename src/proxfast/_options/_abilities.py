"""The one table of combinations that are not built, to refuse them before any work.

A *trait* is something that a call asks for, spelled as the error will name it.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from proxfast._errors import listed
from proxfast._inputs import _scalars
from proxfast._options._target import given_family
from proxfast.families import FAMILIES, Gaussian
from proxfast.families._family import RowLikelihood
from proxfast.functions._variation import FusedLasso

DASK, LOO, RIDGE = "a Dask X", 'cv="loo"', "l1_ratio=0"
SHUNS_ZERO, FLOATING = "bounds that exclude zero", "FusedLasso(lam=0)"
# The families whose loss is a sum over rows, with a gradient that can be summed too.
SUMMED = [
    name
    for name, kind in FAMILIES.items()
    if issubclass(kind, Gaussian | RowLikelihood)
]


class Unbuilt(NamedTuple):
    """None of `these` traits goes with any of `those`."""

    these: tuple[str, ...]
    those: tuple[str, ...]
    advice: str = ""


def _families_but(*names: str) -> tuple[str, ...]:
    return tuple(f'family="{name}"' for name in FAMILIES if name not in names)


# The first row that applies is reported. Those that no advice can mend come first.
UNBUILT = (
    Unbuilt(("feature_groups", "penalty"), ('family="quantile"',)),
    Unbuilt(
        ("bounds", "feature_groups", "multitask"),
        ("penalty=SLOPE", "penalty=FusedLasso"),
    ),
    Unbuilt(('family="multinomial"',), ("penalty=FusedLasso",)),
    Unbuilt(("feature_groups", "multitask"), ("penalty=MCP", "penalty=SCAD")),
    Unbuilt((SHUNS_ZERO, "feature_groups"), ("penalty=SparseGroupNorm",)),
    Unbuilt((SHUNS_ZERO,), ("multitask", "feature_groups")),
    Unbuilt(
        ("fit_debiased",),
        _families_but("gaussian", "logistic"),
        'it takes family="gaussian" or "logistic"',
    ),
    Unbuilt(("max_features", "fit_stability"), (RIDGE,), "a ridge keeps every feature"),
    Unbuilt(
        ("adaptive", "fit_stability"),
        (FLOATING,),
        "it needs the L1 part, so give a positive lam",
    ),
    Unbuilt(
        (LOO,),
        (
            *(DASK, "groups", "relax", "adaptive", "repeats", "multitask", "penalty"),
            # A step from the Hessian cannot follow rows across the kinks of Huber's.
            *_families_but(*(name for name in SUMMED if name != "huber")),
        ),
        "give cv a number of folds",
    ),
    Unbuilt(
        ("multitask", *_families_but(*SUMMED)),
        (DASK,),
        f"Dask is for the families {listed(SUMMED)}, so compute X first if it fits in "
        "memory",
    ),
    Unbuilt(
        ("fit_stability", "fit_debiased", "repeats", "keep_predictions"),
        (DASK,),
        "compute X first if it fits in memory",
    ),
    Unbuilt(('scoring="auc"',), (DASK,), "it ranks all the rows at once"),
)


def require_built(options: Mapping[str, Any], asked: Iterable[str] = ()) -> None:
    """Refuse what the options, and the traits that are asked for, cannot do at once."""
    traits = {*asked, *_traits(options)}
    for these, those, advice in UNBUILT:
        if traits.isdisjoint(these) or traits.isdisjoint(those):
            continue
        this, that = (next(filter(traits.__contains__, of)) for of in (these, those))
        refusal = f"{this} cannot be combined with {that}"
        raise ValueError(f"{refusal}; {advice}" if advice else refusal)


def holding(traits: Mapping[str, bool]) -> list[str]:
    """Return the traits that hold."""
    return [trait for trait, holds in traits.items() if holds]


def _traits(options: Mapping[str, Any]) -> list[str]:
    """Return the traits of options, which need not have been checked."""
    penalty, multitask = options.get("penalty"), options.get("multitask")
    is_ridge = _scalars.number(options.get("l1_ratio", 1), "l1_ratio") == 0
    floats = isinstance(penalty, FusedLasso) and penalty.lam == 0 < penalty.lam_tv
    return holding(
        {
            f'family="{given_family(options).name}"': True,
            "penalty": penalty is not None,
            f"penalty={type(penalty).__name__}": True,
            "feature_groups": options.get("feature_groups") is not None,
            "multitask": multitask is True or multitask is np.True_,
            RIDGE: is_ridge,
            FLOATING: floats and not is_ridge,
        }
    )

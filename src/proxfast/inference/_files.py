"""The header and arrays that stand for a `Stability` or a `Debiased`, and back."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from proxfast.inference._results import Debiased, Stability, _PerFeature
from proxfast.regression._io._archive import Archive, File, require, write
from proxfast.regression._io._loading import read_frame


def save(file: File, result: _PerFeature) -> None:
    """Write the result's arrays, and its other fields as the header."""
    header = {field.name: getattr(result, field.name) for field in fields(result)}
    names = [name for name, value in header.items() if isinstance(value, np.ndarray)]
    arrays = {name: header.pop(name) for name in names}
    if result.levels is not None:
        header["feature_names"] = None  # They follow from the columns and levels.
    write(file, header | {"kind": type(result).__name__}, arrays)


def build(kind: str, archive: Archive) -> Stability | Debiased:
    """Return the result in an archive, if its parts make sense together."""
    p = archive.field("n_features", int)
    require(p > 0, f"it has {p} features")
    names, columns, levels = read_frame(archive, p)
    shared = {
        "family": archive.field("family", str),
        "n_features": p,
        "feature_names": names,
        "columns": columns,
        "levels": levels,
        "frame_library": archive.field("frame_library", str, None),
        "gap": archive.field("gap", float),
        "converged": archive.field("converged", bool),
        "work": archive.field("work", dict),
    }
    return (_stability if kind == "Stability" else _debiased)(archive, p, shared)


def _stability(archive: Archive, p: int, shared: dict[str, Any]) -> Stability:
    result = Stability(
        frequency=archive.array("frequency", "f", (p,)),
        feature_groups=archive.array("feature_groups", "i", (p,)),
        threshold=archive.field("threshold", float),
        expected_false=archive.field("expected_false", float),
        max_features=archive.field("max_features", int),
        pairs=archive.field("pairs", int),
        **shared,
    )
    require((result.frequency >= 0) & (result.frequency <= 1), "odd frequencies")
    require(0.5 < result.threshold <= 1, "its threshold is out of range")
    require(result.expected_false > 0, "its bound is not positive")
    return result


def _debiased(archive: Archive, p: int, shared: dict[str, Any]) -> Debiased:
    size = min(math.prod(archive.declared("support")[0]), p)
    result = Debiased(
        coef=archive.array("coef", "f", (p,)),
        standard_error=archive.array("standard_error", "f", (p,)),
        level=archive.field("level", float),
        degrees_of_freedom=archive.field("degrees_of_freedom", int, None),
        support=archive.array("support", "i", (size,)),
        **shared,
    )
    freedom = result.degrees_of_freedom
    require(~(result.standard_error <= 0), "a standard error is not positive")
    require(0 < result.level < 1, "its level is out of range")
    require(freedom is None or freedom > 0, "it has no degrees of freedom")
    require((result.support >= 0) & (result.support < p), "odd support")
    return result

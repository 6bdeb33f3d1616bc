"""Rebuild a result from its file, and check that the parts make sense together.

Format 2 only adds to format 1, so one reader serves both.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from proxfast._inputs._arrays import Array, Shape
from proxfast._inputs._limits import BLAS_LIMIT
from proxfast._inputs._sparse import intact
from proxfast._matrix._schema import Schema
from proxfast._options._target import family_of
from proxfast._problem._baseline import Baseline
from proxfast.families import FAMILIES
from proxfast.families._family import Outputs
from proxfast.regression._io._archive import Archive, File, NewerFile, read, require
from proxfast.regression._io._saving import BASELINE, BATCH_ERRORS, PER_MODEL
from proxfast.regression._results import (
    OPTIONAL,
    Batch,
    CrossValidation,
    Model,
    Path,
    _Fits,
)

if TYPE_CHECKING:
    from proxfast.inference._results import Debiased, Stability

Saved: TypeAlias = "Model | Path | Batch | CrossValidation | Stability | Debiased"


def load(file: File) -> Saved:
    """Read a result that its ``save`` method wrote.

    The file holds plain arrays, so loading it runs no code.

    Parameters
    ----------
    file : path or binary stream

    Returns
    -------
    Model, Path, Batch, CrossValidation, Stability or Debiased

    Raises
    ------
    ValueError
        If the file is damaged, or needs a newer proxfast.
    """
    return read(file, _build)


def _build(archive: Archive) -> Saved:
    kind = archive.field("kind", str)
    if kind in ("Stability", "Debiased"):
        from proxfast.inference import _files  # which builds on this package

        return _files.build(kind, archive)
    reader = _Reader(archive)
    match kind:
        case "Model":
            return Model._at(_Fits(**reader.models(count=1)), 0)
        case "Path":
            return reader.path()
        case "Batch":
            return reader.batch()
        case "CrossValidation":
            return reader.cross_validation()
    raise ValueError(f"unknown kind of result {kind!r:.40}")


def read_frame(archive: Archive, p: int) -> tuple[Any, Any, Any]:
    """Return the names of the features and the columns, and the levels."""
    names = archive.field("feature_names", list, None)
    columns = archive.field("columns", list, None)
    levels = archive.field("levels", dict, None)
    if columns is not None or levels is not None:
        texts = [columns, *(levels or {}).values()]
        require(
            all(type(each) is list and set(map(type, each)) == {str} for each in texts)
            and levels
            and list(levels) == [name for name in columns if name in levels],
            "its levels do not match its columns",
        )
        names = Schema.of_frame(columns, levels, np.zeros(len(columns)), None).names
    require(
        names is None or (len(names) == p and set(map(type, names)) == {str}),
        f"it does not name {p} features",
    )
    return names, columns, levels


class _Reader:
    """Takes from an archive what all its models share, and then the models."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.p = p = archive.field("n_features", int)
        self.outputs = archive.declared("intercept")[0][1:]
        require(len(self.outputs) < 2, "its intercepts have too many axes")
        require(0 < p * math.prod(self.outputs) <= BLAS_LIMIT, f"it has {p} features")
        names, columns, levels = read_frame(archive, p)
        name = archive.field("family", str)
        parameters = archive.field("family_parameters", dict, None)
        if archive.version > 1 and name not in FAMILIES:
            raise NewerFile(f"the family {name!r:.40}")
        classes = self.classes()
        require(
            family_of(name, **parameters or {}).can_have(
                Outputs(classes, (), self.outputs)
            ),
            "its family does not match its classes and coefficients",
        )
        l1_ratio = archive.field("l1_ratio", float, None)
        require(l1_ratio is None or 0 <= l1_ratio <= 1, "odd l1_ratio")
        self.has_baseline = name == "cox" and "baseline_ends" in archive
        if self.has_baseline:
            self.labels, self.strata_columns = self.strata()
            self.in_days = archive.field("in_days", bool)
        self.shared = {
            "feature_names": names,
            "columns": columns,
            "levels": levels,
            "frame_library": archive.field("frame_library", str, None),
            "l1_ratio": l1_ratio,
            "needs_offset": archive.field("needs_offset", bool),
            "family": name,
            "family_parameters": parameters,
            "classes": classes,
            "n_passes": archive.field("n_passes", int, None),
            "work": archive.field("work", dict, None),
        } | self.of_path("")
        for size in "n_rows", "n_observations":
            self.shared[size] = count = archive.field(size, int, None)
            require(count is None or count > 0, f"odd {size}")

    def of_path(self, prefix: str) -> dict[str, Any]:
        """Return the fields that a path shares only with its refits."""
        deviations = None
        if prefix + "deviations" in self.archive:
            deviations = self.archive.array(prefix + "deviations", "f", (self.p,))
            require(~(deviations < 0), "a standard deviation is negative")
        limit = self.archive.field(prefix + "max_features", int, None)
        require(limit is None or limit > 0, "odd max_features")
        return {
            "deviations": deviations,
            "max_features": limit,
            "concave_penalty": self.archive.field(
                prefix + "concave_penalty", str, None
            ),
            "separated": bool(self.archive.field(prefix + "separated", bool, None)),
        }

    def strata(self) -> tuple[Any, Any]:
        """Return the labels of the strata, and the names of their columns."""
        labels = self.archive.field("strata", list, None)
        columns = self.archive.field("strata_columns", list, None)
        if labels is None:
            return None, None
        require(set(map(type, labels)) == {list}, "odd strata")
        kinds = {type(part) for label in labels for part in label}
        require(kinds and kinds <= {str, int, float, bool}, "odd strata")
        labels, width = list(map(tuple, labels)), len(labels[0])
        require(
            set(map(len, labels)) == {width}
            and len(set(labels)) == len(labels)
            and (columns is None or list(map(type, columns)) == [str] * width),
            "its strata do not match each other",
        )
        return labels, columns

    def baseline(self, prefix: str, solved: Array) -> Baseline | None:
        """Return some models' baselines, which are finite for those with a solution."""
        if not self.has_baseline:
            return None
        prefix += "baseline_"
        forms = dict.fromkeys(("ends", "firsts"), ("i", solved.shape))
        ends, firsts = self.arrays(prefix, forms).values()
        sizes = np.diff(ends, prepend=0)
        require(
            (ends >= 0) & (sizes >= 0) & (firsts >= 0) & (firsts <= ends - sizes),
            "its baseline hazards overlap",
        )
        total = int((firsts + sizes).max())
        lengths = {"log_steps": int(ends[-1]), "strata": total, "times": total}
        steps, strata, times = self.arrays(
            prefix, {name: (BASELINE[name], (size,)) for name, size in lengths.items()}
        ).values()
        require(np.isfinite(steps) | ~solved.repeat(sizes), "a hazard is not finite")
        require((times >= 0) & (times < np.inf), "a time is negative or not finite")
        require((strata >= 0) & (strata < len(self.labels or [()])), "odd strata")
        change = np.diff(strata)
        falls = np.flatnonzero((change < 0) | (change == 0) & (np.diff(times) <= 0)) + 1
        require(
            falls.searchsorted(firsts, "right") >= falls.searchsorted(firsts + sizes),
            "its event times are out of order",
        )
        shared = self.labels, self.strata_columns, self.in_days
        return Baseline(steps, ends, firsts, strata, times, *shared)

    def classes(self) -> Array | None:
        shape = self.outputs or (2,)
        if (listed := self.archive.field("classes", list, None)) is not None:
            require(set(map(type, listed)) <= {str, int, float, bool}, "odd classes")
            classes = np.array(listed, object)
        elif "classes" in self.archive:
            classes = self.archive.array("classes", "biufcmMSU", shape)
        else:
            return None
        require(
            classes.shape == shape == (len(set(classes.flat)),),
            "its classes do not match its coefficients",
        )
        return classes

    def models(self, prefix: str = "", count: int | None = None) -> dict[str, Any]:
        """Return the fields of a `_Fits`."""
        count = count or math.prod(self.archive.declared(prefix + "alphas")[0])
        forms: dict[str, tuple[str, Shape]] = {
            name: (kinds, (count,))
            for name, kinds in PER_MODEL.items()
            if name not in ("n_iter", "degrees_of_freedom", *OPTIONAL)
            or prefix + name in self.archive
        }
        forms["intercept"] = "f", (count, *self.outputs)
        forms["indptr"] = "i", (count + 1,)
        fields = self.arrays(prefix, forms)
        fields.setdefault("n_iter", np.zeros(count, int))
        fields["coef"] = self.coef(prefix, fields.pop("indptr"))
        require(count > 0, "it holds no model")
        _require_sensible(fields)
        fields["baseline"] = self.baseline(prefix, fields["converged"])
        return fields | self.shared

    def coef(self, prefix: str, indptr: Array) -> Any:
        shape = len(indptr) - 1, self.p * math.prod(self.outputs)
        require(indptr[-1] <= math.prod(shape), "it has too many coefficients")
        entries = (int(indptr[-1]),)
        parts = self.arrays(prefix, {"data": ("f", entries), "indices": ("i", entries)})
        coef = intact(sp.csr_array((*parts.values(), indptr), shape=shape), "coef")
        require(coef.has_canonical_format, "its coefficients are out of order")
        return coef

    def arrays(self, prefix: str, forms: dict[str, Any]) -> dict[str, Any]:
        found = self.archive.arrays({prefix + name: forms[name] for name in forms})
        return {name: found[prefix + name] for name in forms}

    def path(self, prefix: str = "", count: int | None = None) -> Path:
        path = Path(**self.models(prefix, count))
        require(np.diff(path.alphas) <= 0, "its alphas do not descend")
        return path

    def batch(self) -> Batch:
        fields, scoring = self.models(), self.archive.field("scoring", str, None)
        if scoring is not None:
            form = "f", fields["alphas"].shape
            fields |= self.archive.arrays(dict.fromkeys(BATCH_ERRORS, form))
            require(~(fields["standard_error"] < 0), "a standard error is negative")
        return Batch(**fields, scoring=scoring)

    def cross_validation(self) -> CrossValidation:
        archive = self.archive
        common = {
            "scoring": archive.field("scoring", str),
            "reveals_rows": bool(archive.field("reveals_rows", bool, None)),
        }
        best = CrossValidation(**self.curve(""), **common)
        if (ratios := archive.field("l1_ratios", list, None)) is None:
            return best
        require(
            all(type(ratio) is float and 0 <= ratio <= 1 for ratio in ratios)
            and len(set(ratios)) == len(ratios)
            and best.l1_ratio_min in ratios,
            "odd l1_ratios",
        )
        results = dict.fromkeys(ratios, best)
        for index, ratio in enumerate(ratios):
            if ratio != best.l1_ratio_min:
                prefix = f"curve{index}_"
                self.shared |= self.of_path(prefix) | {"l1_ratio": ratio}
                results[ratio] = CrossValidation(**self.curve(prefix), **common)
        return replace(best, by_l1_ratio=results)

    def curve(self, prefix: str) -> dict[str, Any]:
        """Return the fields of a cross-validation that belong to one l1_ratio."""
        archive, path = self.archive, self.path(prefix)
        grid = math.prod(archive.declared(prefix + "gammas")[0]), len(path)
        forms: dict[str, tuple[str, Shape]] = {"gammas": ("f", grid[:1])}
        forms["mean_errors"] = forms["standard_errors"] = "f", grid
        if prefix + "all_fold_errors" in archive:
            folds = archive.declared(prefix + "all_fold_errors")[0][:1]
            forms["all_fold_errors"] = "f", (*folds, *grid)
        if prefix + "penalty_factor" in archive:
            forms["penalty_factor"] = "f", (self.p,)
        fields = self.arrays(prefix, forms)
        fields.update(path=path, refits=None)
        gammas = fields["gammas"]
        require((gammas >= 0) & (gammas <= 1) & (gammas[-1] == 1), "odd gammas")
        require(fields["mean_errors"] > -np.inf, "its errors are not numbers")
        require(~(fields["standard_errors"] < 0), "a standard error is negative")
        require(fields.get("penalty_factor", 0) >= 0, "odd penalty factors")
        if len(gammas) > 1 or prefix + "chosen_baseline_ends" in archive:
            fields["baseline"] = self.baseline(prefix + "chosen_", np.zeros(2, bool))
        if len(gammas) > 1:
            fields["refits"] = self.path(prefix + "refits_", len(path))
        return fields


def _require_sensible(fields: dict[str, Any]) -> None:
    """Refuse numbers that no fit gives. One with no solution may hold anything."""
    alphas, gap, coef = fields["alphas"], fields["gap"], fields["coef"]
    solved = gap < np.inf
    require((alphas >= 0) & (alphas < np.inf), "an alpha is negative or not finite")
    require(~(gap < 0) & (solved | ~fields["converged"]), "its gaps make no sense")
    require(fields.get("degrees_of_freedom", 0) >= 0, "odd degrees of freedom")
    require(fields["n_iter"] >= 0, "a count of steps is negative")
    numbers = [coef.data[np.repeat(solved, np.diff(coef.indptr))]]
    numbers += [
        fields[name][solved] for name in ("intercept", "reference") if name in fields
    ]
    for array in numbers:
        require(np.isfinite(array), "a coefficient is not finite")

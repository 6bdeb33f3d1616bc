"""The header and arrays that stand for a result. `_loading` is the way back."""

from typing import TYPE_CHECKING, Any

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._problem._baseline import Baseline
from proxfast.regression._io._archive import File, write

if TYPE_CHECKING:
    from proxfast.regression._results import Batch, CrossValidation, _Fits

# Arrays with an entry for each model, and their kinds of dtype.
PER_MODEL = {
    "alphas": "f",
    "intercept": "f",
    "gap": "f",
    "converged": "b",
    "n_iter": "iu",
    "reference": "f",
    "objective": "f",
    "gap_scale": "f",
    "deviance": "f",
    "null_deviance": "f",
    "degrees_of_freedom": "f",
}
# Those that a cross-validated batch adds.
BATCH_ERRORS = ("mean_error", "standard_error")
# The arrays of a `Baseline`.
BASELINE = {"log_steps": "f", "ends": "i", "firsts": "i", "strata": "i", "times": "f"}


def save_fits(file: File, fits: "_Fits", kind: str) -> None:
    """Write a model or a path."""
    header, arrays = _shared(fits)
    write(file, header | {"kind": kind}, arrays | _models(fits))


def save_batch(file: File, batch: "Batch") -> None:
    """Write a batch, with its errors if it was cross-validated."""
    header, arrays = _shared(batch)
    if batch.scoring is not None:
        header["scoring"] = batch.scoring
        arrays |= {name: getattr(batch, name) for name in BATCH_ERRORS}
    write(file, header | {"kind": "Batch"}, arrays | _models(batch))


def save_cross_validation(file: File, cv: "CrossValidation") -> None:
    """Write a cross-validation, without errors that would give rows away."""
    header, arrays = _shared(cv.path)
    header |= {"kind": "CrossValidation", "scoring": cv.scoring}
    if cv.reveals_rows:
        header["reveals_rows"] = True
    arrays |= _curve(cv)
    if cv.by_l1_ratio:
        header["l1_ratios"] = list(cv.by_l1_ratio)
    for index, (ratio, other) in enumerate((cv.by_l1_ratio or {}).items()):
        if ratio != cv.l1_ratio_min:
            prefix = f"curve{index}_"
            header[prefix + "max_features"] = other.path.max_features
            if other.path.concave_penalty is not None:
                header[prefix + "concave_penalty"] = other.path.concave_penalty
                header[prefix + "separated"] = other.path.separated
            own = _curve(other)
            own["deviations"] = other.path.deviations
            arrays |= {prefix + name: array for name, array in own.items()}
    write(file, header, arrays)


def _curve(cv: "CrossValidation") -> dict[str, Any]:
    """Return the arrays of the fits and the errors at one l1_ratio."""
    arrays = _models(cv.path)
    for name in ("gammas", "mean_errors", "standard_errors"):
        arrays[name] = getattr(cv, name)
    if cv.all_fold_errors is not None and not cv.reveals_rows:
        arrays["all_fold_errors"] = cv.all_fold_errors
    if cv.penalty_factor is not None:
        arrays["penalty_factor"] = cv.penalty_factor
    if cv.refits is not None:
        arrays |= _models(cv.refits, "refits_")
    return arrays | _baseline(cv.baseline, "chosen_")


def _shared(fits: "_Fits") -> tuple[dict[str, Any], dict[str, Array]]:
    """Return what all the models of a result have in common."""
    header: dict[str, Any] = {
        "family": fits.family,
        "family_parameters": fits.family_parameters,
        "n_features": fits.coef.shape[1] // fits.intercept[0].size,
        "feature_names": fits.feature_names,
        "columns": fits.columns,
        "levels": fits.levels,
        "frame_library": fits.frame_library,
        "needs_offset": fits.needs_offset,
        "n_passes": fits.n_passes,
        "work": fits.work,
        "l1_ratio": fits.l1_ratio,
    }
    if fits.n_rows is not None:
        header |= {"n_rows": fits.n_rows, "n_observations": fits.n_observations}
    if fits.concave_penalty is not None:
        header |= {"concave_penalty": fits.concave_penalty, "separated": fits.separated}
    if fits.max_features is not None:
        header["max_features"] = fits.max_features
    if fits.baseline is not None:
        header["strata"] = fits.baseline.labels
        header["strata_columns"] = fits.baseline.columns
        header["in_days"] = fits.baseline.in_days
    if fits.levels is not None:
        header["feature_names"] = None  # They follow from the columns and levels.
    arrays = {} if fits.deviations is None else {"deviations": fits.deviations}
    if fits.classes is None:
        return header, arrays
    if fits.classes.dtype.kind in "OT":
        return header | {"classes": list(map(_plain_label, fits.classes))}, arrays
    return header, arrays | {"classes": fits.classes}


def _models(fits: "_Fits", prefix: str = "") -> dict[str, Array]:
    arrays = {name: getattr(fits, name) for name in PER_MODEL}
    arrays |= {name: getattr(fits.coef, name) for name in ("data", "indices", "indptr")}
    arrays |= _baseline(fits.baseline)
    return {prefix + name: array for name, array in arrays.items() if array is not None}


def _baseline(baseline: Baseline | None, prefix: str = "") -> dict[str, Array]:
    if baseline is None:
        return {}
    return {f"{prefix}baseline_{name}": getattr(baseline, name) for name in BASELINE}


def _plain_label(label: Any) -> str | int | float:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise TypeError(
            f"the class {label!r} is no text or number, so it cannot be saved"
        )
    return label

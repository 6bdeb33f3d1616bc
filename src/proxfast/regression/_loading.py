"""Rebuild a result from the arrays and header that its `save` wrote."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from proxfast._input import Array
from proxfast._sparse_input import intact
from proxfast.regression import _storage
from proxfast.regression._families import NAMES
from proxfast.regression._results import (
    _CSR,
    _PER_CV,
    _PER_MODEL,
    Batch,
    CrossValidation,
    Model,
    Path,
    _Fits,
)
from proxfast.regression._storage import File


def load(file: File) -> Model | Path | Batch | CrossValidation:
    """Read a result that its ``save`` method wrote.

    The file holds plain arrays, so loading it runs no code.

    Parameters
    ----------
    file : path or binary stream

    Returns
    -------
    Model, Path, Batch or CrossValidation

    Raises
    ------
    ValueError
        If the file is damaged, or has a newer format.
    """
    return _storage.read(file, _build)


def _build(
    header: dict[str, Any], arrays: dict[str, Array]
) -> Model | Path | Batch | CrossValidation:
    def fields(prefix: str = "") -> Any:
        # The format lets a file leave out the counts of steps.
        arrays.setdefault(prefix + "n_iter", np.zeros(len(arrays["alphas"]), int))
        alphas, intercept, *others = (arrays[prefix + name] for name in _PER_MODEL)
        names, p = header["feature_names"], header["n_features"]
        coef = sp.csr_array(
            tuple(arrays[prefix + name] for name in _CSR),
            shape=(len(alphas), p * intercept[0].size),
        )
        coef = intact(coef, "coef")
        if any(len(array) != len(alphas) for array in (intercept, *others)) or (
            names is not None and len(names) != p
        ):
            raise ValueError("its arrays differ in length")
        shared = names, header["needs_offset"], header["family"], classes
        return alphas, coef, intercept, *others, *shared, header.get("n_passes")

    if header["family"] not in NAMES:
        raise ValueError(f"unknown family {header['family']!r}")
    classes = arrays.get("classes")
    if "classes" in header:
        classes = np.array(header["classes"], object)
    match header["kind"]:
        case "Model":
            return _Fits(*fields())[0]
        case "Path":
            return Path(*fields())
        case "Batch":
            return Batch(*fields())
        case "CrossValidation":
            path = Path(*fields())
            gammas, mean, error = (arrays[name] for name in _PER_CV)
            if not mean.shape == error.shape == (len(gammas), len(path)):
                raise ValueError("its errors do not match its grid")
            refits = Path(*fields("refits_")) if len(gammas) > 1 else None
            return CrossValidation(
                path,
                gammas,
                mean,
                error,
                header["scoring"],
                refits,
                arrays.get("all_fold_errors"),
            )
    raise ValueError(f"unknown kind of result {header['kind']!r}")

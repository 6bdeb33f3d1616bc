"""Turn pandas and polars frames into matrices, without importing either library."""

from typing import Any

import numpy as np

from proxfast import _input


def is_frame(X: Any) -> bool:
    """Return whether X is a table with named columns."""
    return hasattr(X, "columns") and hasattr(X, "to_numpy")


def column_names(frame: Any) -> list[str]:
    """Return the frame's column names, as text."""
    return [str(name) for name in frame.columns]


def to_matrix(frame: Any, name: str) -> Any:
    """Return the frame's numbers as a dense or sparse matrix, missing cells as NaN."""
    convert = _from_pandas if hasattr(frame, "iloc") else _from_polars
    return convert(frame, name)


def _not_numeric(name: str, column: Any, dtype: Any) -> TypeError:
    return TypeError(
        f"column {str(column)!r} of {name} holds {dtype}, not numbers; encode it as "
        "numbers, or drop it"
    )


def _from_pandas(frame: Any, name: str) -> Any:
    dtypes = frame.dtypes.tolist()
    kinds = set(dtypes)
    if kinds and all(getattr(dtype, "fill_value", None) == 0 for dtype in kinds):
        sparse_floats = type(dtypes[0])(np.float64, 0.0)
        return frame.astype(sparse_floats).sparse.to_coo()
    if kinds and all(isinstance(k, np.dtype) and k.kind in "fiub" for k in kinds):
        return frame.to_numpy(np.result_type(*kinds))
    matrix = np.empty(frame.shape, order="F")
    for j, (column, series) in enumerate(frame.items()):
        if series.dtype.kind in "fiub":
            matrix[:, j] = series.to_numpy(np.float64, na_value=np.nan)
        elif series.dtype == object:
            cells = series.to_numpy(na_value=np.nan)
            matrix[:, j] = _input.real_array(cells, f"column {str(column)!r} of {name}")
        else:
            raise _not_numeric(name, column, series.dtype)
    return matrix


def _from_polars(frame: Any, name: str) -> Any:
    for column, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype.to_python() is bool):
            raise _not_numeric(name, column, dtype)
    kinds = {str(dtype) for dtype in frame.dtypes}
    as_is = len(kinds) == 1 and not kinds & {"Int128", "UInt128"}
    return (frame if as_is else frame.cast(float)).to_numpy()

"""Results as named columns, and those as a data frame."""

from typing import Any, Literal, TypeAlias

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast.regression._results._fits import _Fits

# A missing number is NaN, and missing text is None.
Columns: TypeAlias = dict[str, Array]

INTERCEPT = "(intercept)"
# A saved file may name any library, so its word is only ever a key.
BACKENDS: dict[str | None, Literal["pandas", "polars", "pyarrow"]] = {
    "polars": "polars",
    "pyarrow": "pyarrow",
}


def as_frame(columns: Columns, library: str | None) -> Any:
    """Return a frame of polars or pyarrow if that is the library, or else of pandas."""
    import narwhals.stable.v2 as nw

    data = {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}
    frame = nw.from_dict(data, backend=BACKENDS.get(library, "pandas"))
    floats = nw.selectors.by_dtype(nw.Float64)
    return frame.with_columns(floats.fill_nan(None)).to_native()


def marked(marks: Array, names: list[str] | None) -> list[str] | list[int]:
    """Return the marked features by name, or else by position."""
    features: list[int] = np.flatnonzero(marks).tolist()
    return features if names is None else [names[j] for j in features]


def feature_columns(schema: Schema, features: Array) -> Columns:
    """Return the column and the level of some features."""
    names, levels = schema.columns or schema.names, np.full(schema.p, None)
    for name, part in schema.factors().items():
        levels[part] = (schema.levels or {})[name]
    owners = schema.owners()[features].tolist()
    columns = [f"x{j}" if names is None else names[j] for j in owners]
    return {"column": np.array(columns, object), "level": levels[features]}


def coefficients(
    model: _Fits,
    entries: Array | None = None,
    *,
    exp: bool = False,
    with_intercepts: bool = True,
) -> Columns:
    """Return one model's intercepts, each with its coefficients.

    `entries` picks some of those, by their places in the flat row of k·p.
    """
    schema, flat = model._schema(), model.coef.toarray()[0]
    entries = np.arange(len(flat)) if entries is None else entries
    outputs, features = np.divmod(entries, schema.p)
    deviations = np.nan if model.deviations is None else model.deviations[features]
    k = model.intercept.size if with_intercepts and model._family().has_intercept else 0
    heads = [INTERCEPT] * k, [None] * k, model.intercept.flat[:k], np.full(k, np.nan)
    with np.errstate(over="ignore"):
        columns = feature_columns(schema, features)
        columns["coefficient"] = flat[entries]
        columns["coefficient_per_sd"] = flat[entries] * deviations
        for name, head in zip(columns, heads, strict=True):
            values = np.append(np.array(head, columns[name].dtype), columns[name])
            columns[name] = np.exp(values) if exp and values.dtype == float else values
    if model.intercept.ndim == 1:
        return columns
    outputs, classes = np.append(np.arange(k), outputs), model.classes
    first = {"task": outputs} if classes is None else {"class": classes[outputs]}
    order = np.argsort(outputs, kind="stable")
    return {name: values[order] for name, values in (first | columns).items()}


def models(fits: _Fits, **measures: Array | None) -> Columns:
    """Return a row for each model, with some measures of fit, which may be unknown."""
    unknown = np.full(len(fits), np.nan)
    columns = {
        "alpha": fits.alphas,
        "non_zeros": (fits.coef != 0).sum(axis=1),
        **{k: unknown if v is None else v for k, v in measures.items()},
        "gap": fits.gap,
        "converged": fits.converged,
    }
    # A frame may share its arrays, and editing it must not change the result.
    return {name: np.array(values) for name, values in columns.items()}


def explained(fits: _Fits) -> Array | None:
    """Return the share of the null deviance that each model explains."""
    if fits.deviance is None or fits.null_deviance is None:
        return None
    null = np.where(fits.null_deviance > 0, fits.null_deviance, np.nan)
    with np.errstate(invalid="ignore"):
        return np.asarray(1 - fits.deviance / null)

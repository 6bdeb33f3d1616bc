"""Short views of results, for a terminal or a notebook. They need no frame library."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast.regression._results import _tables
from proxfast.regression._results._fits import _Fits

MOST_NAMES, MOST_COEFFICIENTS, MOST_MODELS = 3, 20, 10
LONGEST_NAME = 32


def shorten(name: str) -> str:
    """Return one line, cut in the middle: long names often differ only at the end."""
    name, half = " ".join(name.split()), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def ranked(sizes: Array, owners: Array) -> Array:
    """Return the distinct owners, by the falling norm of the sizes that they own."""
    distinct, places = np.unique(owners, return_inverse=True)
    norms = np.zeros(len(distinct))
    np.hypot.at(norms, places, sizes)
    return np.asarray(distinct[np.argsort(-norms, kind="stable")])


def strongest_columns(model: _Fits) -> list[str] | list[int]:
    """Return one model's leading columns, by name or position, if it can rank them."""
    if model.deviations is None:
        return []
    schema = model._schema()
    owners = schema.owners()[model.coef.indices % schema.p]
    leaders: list[int] = ranked(_sizes(model), owners)[:MOST_NAMES].tolist()
    names = schema.columns or schema.names
    return leaders if names is None else [shorten(names[j]) for j in leaders]


def _sizes(model: _Fits) -> Array:
    """Return |β|·deviation of the non-zeros. Without deviations they all tie."""
    if model.deviations is None:
        return np.ones(model.coef.nnz)
    deviations = model.deviations.take(model.coef.indices, mode="wrap")
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(model.coef.data) * deviations)


def coefficients_html(title: str, model: _Fits) -> str:
    """Show one model's strongest coefficients."""
    order = np.argsort(-_sizes(model), kind="stable")[:MOST_COEFFICIENTS]
    # There may be any number of tasks, so only a lone intercept is shown.
    columns = _tables.coefficients(
        model, model.coef.indices[order], with_intercepts=model.intercept.ndim == 1
    )
    note = f"{len(order)} of {model.coef.nnz} non-zero coefficients"
    return table_html(title, columns, note)


def models_html(title: str, columns: _tables.Columns, keep: Sequence[int] = ()) -> str:
    """Show evenly spaced rows of a table of models, and any that must be kept."""
    count = len(columns["alpha"])
    spaced = np.linspace(0, count - 1, MOST_MODELS).round().astype(int)
    rows = sorted({*spaced.tolist(), *keep})
    shown = {name: values[rows] for name, values in columns.items()}
    return table_html(title, shown, f"{len(rows)} of {count} rows")


def table_html(title: str, columns: _tables.Columns, note: str) -> str:
    """Show some rows of a table, under a title and above a note on which they are."""
    cells = {name: list(map(_cell, values)) for name, values in columns.items()}
    cells = {name: column for name, column in cells.items() if any(column)}
    head = "".join(f"<th>{name}</th>" for name in cells)
    body = "".join(
        "<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>"
        for row in zip(*cells.values(), strict=True)
    )
    return (
        f"<div><p>{_text(title)}</p><table><thead><tr>{head}</tr></thead>"
        f"<tbody>{body}</tbody></table><p>{note}; {_text('table()')} has all.</p></div>"
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.4g}"
    if isinstance(value, np.integer | np.bool_):
        return str(value)
    return "" if value is None else _text(shorten(str(value)))


def _text(text: str) -> str:
    # MathJax skips code, and would otherwise typeset what lies between two dollars.
    return f"<code>{escape(text)}</code>"

"""The plot of coefficient paths."""

from collections.abc import Iterable
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from proxfast._errors import listed
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import EPS, Array
from proxfast._matrix._schema import Schema
from proxfast.plot._axes import COLOURS, RULES, alpha_axis, axes_or_new, counts_axis
from proxfast.plot._curves import Curves
from proxfast.plot._labels import EndLabels
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._results._display import ranked, shorten
from proxfast.regression._results._tables import explained

GREY = "0.72"
# Beyond this many thin curves, a vector file holds them as one image.
MOST_VECTOR_CURVES = 2000


def path(
    path: Path | CrossValidation,
    ax: Axes | None = None,
    *,
    labels: int | Iterable[str | int] = 10,
    feature_names: Iterable[str] | None = None,
    output: int | str | None = None,
    per_sd: bool = True,
) -> Axes:
    """Plot each coefficient per standard deviation, βⱼ·sⱼ, against alpha.

    The leading columns are coloured and named, a factor as one. Only features that ever
    enter are drawn. The top axis counts the non-zeros.

    Parameters
    ----------
    path : Path or CrossValidation
        Of the latter, vertical lines mark `alpha_min` and `alpha_1se`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    labels : int, or iterable of str or int, default 10
        How many columns to name; or which columns or features, by name, or by a
        feature's position. The others are grey. Features rank by their mean |βⱼ|·sⱼ,
        with each alpha weighted by the fall in deviance there. A factor ranks by the
        norm over its levels, with their mean absolute deviations as sⱼ.
    feature_names : iterable of str, optional
        A name for each feature. By default those of the fit, or x0, x1 and so on.
    output : int or str, optional
        Of several classes or tasks c, the one to draw: its position, or a label that is
        text. By default a feature's curve is its norm over them all, √(Σ_c β_cj²).
    per_sd : bool, default True
        If False, or if the path has no `deviations`, draw βⱼ itself.

    Returns
    -------
    matplotlib.axes.Axes
    """
    cv = None
    if isinstance(path, CrossValidation):
        cv, path = path, path.path
    if not isinstance(path, Path):
        raise TypeError(
            f"path must be a Path or a CrossValidation, not {type(path).__name__}"
        )
    position, schema = _position(path, output), path._schema()
    curves = Curves.of(path, position)
    names = _names(path, feature_names, schema.p)
    known = path.deviations
    scaled = curves.values * (1 if known is None else known[curves.features, None])
    per_sd = _scalars.switch(per_sd, "per_sd") and known is not None
    values = scaled if per_sd else curves.values
    sizes = _sizes(path, scaled) * _breadths(schema, known)[curves.features]
    leading = _leading(curves.features, sizes, labels, names, schema)
    ax = axes_or_new(ax)

    alphas, is_point = path.alphas, path.alphas[0] == path.alphas[-1]
    ax.axhline(0, color="0.3", linewidth=0.6, zorder=1.5)
    others = np.delete(values, [row for _, rows in leading for row in rows], axis=0)
    _draw_thin(ax, alphas, others, GREY, zorder=1)
    lines = []
    for (_, rows), colour in zip(leading, cycle(COLOURS)):
        marker = "o" if is_point else ""
        lines += ax.plot(alphas, values[rows[0]], color=colour, marker=marker)
        _draw_thin(ax, alphas, values[rows[1:]], colour, zorder=1.6)
    if lines:
        ax.add_artist(EndLabels(ax, lines, [name for name, _ in leading]))
    if cv is not None:
        _mark_choices(ax, cv)

    # The axis spans the grid even if no feature enters.
    ax.update_datalim([(alphas[0], 0), (alphas[-1], 0)])
    ax.margins(x=0)
    ax.autoscale_view(scalex=False)
    alpha_axis(ax, alphas)
    counts_axis(ax, alphas, curves.counts, curves.counted)
    measure = "norm of coefficients" if curves.are_norms else "coefficient"
    measure += " per standard deviation" if per_sd else ""
    ax.set_ylabel(measure + _subject(path, position), parse_math=False, usetex=False)
    return ax


def _draw_thin(
    ax: Axes, alphas: Array, values: Array, colour: str, zorder: float
) -> None:
    """Draw any number of curves as one artist."""
    if not len(values):
        return
    points = np.stack(np.broadcast_arrays(alphas, values), axis=-1)
    if alphas[0] == alphas[-1]:
        ax.scatter(points[..., 0], points[..., 1], s=12, color=colour, zorder=zorder)
        return
    thin = LineCollection(list(points), colors=colour, linewidths=0.6, zorder=zorder)
    thin.set_rasterized(len(values) > MOST_VECTOR_CURVES)
    ax.add_collection(thin, autolim=False)
    ax.update_datalim([(alphas[0], values.min()), (alphas[0], values.max())])


def _mark_choices(ax: Axes, cv: CrossValidation) -> None:
    """Name each line beside it, since a legend would hide curves."""
    ax.set_ymargin(0.09)
    for rule, style in RULES.items():
        alpha, name = cv.path.alphas[cv._choose(rule)[1]], f"alpha_{rule}"
        ax.axvline(alpha, color="0.15", ls=style, lw=1, label=name)
        # They face away from each other, since the two alphas may be the same.
        shift, side = (3, "left") if rule == "min" else (-3, "right")
        ax.annotate(
            name,
            xy=(alpha, 0),
            xycoords=ax.get_xaxis_transform(),
            xytext=(shift, 2),
            textcoords="offset points",
            horizontalalignment=side,
            verticalalignment="bottom",
            fontsize="small",
            color="0.15",
        )


def _position(path: Path, output: int | str | None) -> int | None:
    if not isinstance(output, str):
        return output
    if path.classes is None or path.intercept.ndim == 1:
        raise ValueError(f"output is {output!r}, but the path is not multinomial")
    if output not in (classes := path.classes.tolist()):
        known = listed([repr(label) for label in classes])
        raise ValueError(f"output is {output!r}, but the classes are {known}")
    return int(classes.index(output))


def _subject(path: Path, position: int | None) -> str:
    """Return a line that says which class or task the coefficients are for."""
    classes = [] if path.classes is None else [shorten(str(c)) for c in path.classes]
    if path.intercept.ndim == 1:
        return f"\nfor {classes[1]} against {classes[0]}" if classes else ""
    if position is None:
        return ""
    return f"\nfor class {classes[position]}" if classes else f"\nfor task {position}"


def _names(path: Path, given: Iterable[str] | None, p: int) -> list[str]:
    if given is None:
        return path.feature_names or [f"x{j}" for j in range(p)]
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != p:
        raise ValueError(f"feature_names has {len(names)} names for {p} features")
    return names


def _sizes(path: Path, values: Array) -> Array:
    """Return each curve's mean size, where the path gains its fit.

    At the last alphas, rare levels and collinear columns grow large for little gain.
    """
    weights = np.ones(len(path))
    if (shares := explained(path)) is not None:
        # The least weight still ranks the features where nothing is gained.
        weights = np.fmax(np.diff(shares, prepend=0), EPS)
    return np.asarray(np.abs(values) @ weights)


def _breadths(schema: Schema, deviations: Array | None) -> Array:
    """Return a level's mean absolute deviation over its standard one, and else 1.

    Without this, a level that fits one outlier ranks with those that move many rows.
    """
    breadths = np.ones(schema.p)
    if deviations is not None:
        for part in schema.factors().values():
            breadths[part] = 2 * deviations[part]
    return breadths


def _leading(
    features: Array,
    sizes: Array,
    labels: int | Iterable[str | int],
    names: list[str],
    schema: Schema,
) -> list[tuple[str, Array]]:
    """Return what to name, the most important first, with its rows of the curves."""
    owners = schema.owners()[features]
    if isinstance(labels, Iterable):
        wanted = [labels] if isinstance(labels, str) else labels
        spans = dict.fromkeys(_span(label, names, schema) for label in wanted)
        groups = [(span.start <= features) & (features < span.stop) for span in spans]
    else:
        leaders = ranked(sizes, owners)[: _scalars.count(labels, "labels")]
        groups = [owners == column for column in leaders]
    leading = []
    for rows in map(np.flatnonzero, groups):
        if len(rows) == 1:
            leading.append((names[features[rows[0]]], rows))
        elif len(rows) and schema.columns:
            rows = rows[np.argsort(-sizes[rows], kind="stable")]
            leading.append((schema.columns[owners[rows[0]]], rows))
    return leading


def _span(label: str | int, names: list[str], schema: Schema) -> range:
    """Return the features that a label stands for."""
    if not isinstance(label, str):
        j = _scalars.count(label, "a column in labels")
        if j >= len(names):
            raise ValueError(f"labels has column {j}, of only {len(names)} features")
    elif label in names:
        j = names.index(label)
    elif label in (factors := schema.factors()):
        return range(schema.p)[factors[label]]
    else:
        raise ValueError(f"labels has {label!r}, which names no feature")
    return range(j, j + 1)

"""Results with a number or two for each feature."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from proxfast._engine._solved import Work
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import EPS, Array
from proxfast._matrix._schema import Schema
from proxfast._options._options import Options
from proxfast.regression._io._archive import File
from proxfast.regression._results import _display, _tables


@dataclass(eq=False, repr=False)
class _PerFeature:
    """The features of X, and the certificate of all the fits behind a result."""

    family: str
    n_features: int
    feature_names: list[str] | None
    columns: list[str] | None
    levels: dict[str, list[str]] | None
    frame_library: str | None
    gap: float
    converged: bool
    work: dict[str, Any]

    def table(self) -> Any:
        """Return a frame with a row for each feature, in the order of X."""
        return _tables.as_frame(self._columns(), self.frame_library)

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        from proxfast.inference import _files

        _files.save(file, self)

    def _measures(self) -> _tables.Columns:
        raise NotImplementedError

    def _ranking(self) -> Array:
        """Return the features, from the most convincing down."""
        raise NotImplementedError

    def _schema(self) -> Schema:
        frame = self.columns, self.levels, self.frame_library
        return Schema(self.n_features, self.feature_names, EPS, *frame)

    def _columns(self) -> _tables.Columns:
        names = _tables.feature_columns(self._schema(), np.arange(self.n_features))
        # A frame may share its arrays, and editing it must not change the result.
        return names | {name: each.copy() for name, each in self._measures().items()}

    def _certificate(self) -> str:
        return f"gap ≤ {self.gap:.1e}" + ("" if self.converged else ", not converged")

    def _repr_html_(self) -> str:
        rows = self._ranking()[: _display.MOST_COEFFICIENTS]
        shown = {name: values[rows] for name, values in self._columns().items()}
        note = f"{len(rows)} of {self.n_features} features"
        return _display.table_html(repr(self), shown, note)


def shared_fields(
    schema: Schema, options: Options, gaps: Array, work: Work
) -> dict[str, Any]:
    """Return the fields of a `_PerFeature`."""
    gap = float(gaps.max(initial=0))
    return {
        "family": options.target.family.name,
        "n_features": schema.p,
        "feature_names": schema.names,
        "columns": schema.columns,
        "levels": schema.levels,
        "frame_library": schema.library,
        "gap": gap,
        "converged": gap <= options.tol,
        "work": work.report(),
    }


@dataclass(eq=False, repr=False)
class Stability(_PerFeature):
    """How often halves of the rows chose each feature. `fit_stability` makes one.

    Attributes
    ----------
    frequency : ndarray, shape (p,)
        The share of the halves that chose each feature, or its group.
    feature_groups : ndarray of int, shape (p,)
        Features with one number are chosen together, and count as one.
    threshold : float
        The frequency from which a feature is selected.
    expected_false : float
        The bound on the mean number of false selections. It is at most that asked for.
    max_features : int
        The number that each half could choose, q.
    pairs : int
        The number of splits.
    gap : float
        The largest relative duality gap of any fit.
    converged : bool
        Whether that is within `tol`.
    """

    frequency: Array
    feature_groups: Array
    threshold: float
    expected_false: float
    max_features: int
    pairs: int

    def __repr__(self) -> str:
        passes = self._passes()
        count, total = (len(set(self.feature_groups[at])) for at in (passes, ...))
        return (
            f"Stability({count} of {total} "
            f"{'features' if total == self.n_features else 'groups'} at frequency ≥ "
            f"{self.threshold:g}, expected_false ≤ {self.expected_false:.3g}, "
            f"{self._certificate()})"
        )

    @property
    def selected(self) -> list[str] | list[int]:
        """The features whose frequency reaches the threshold.

        They are names if X was a frame, and otherwise column indices.
        """
        return _tables.marked(self._passes(), self.feature_names)

    def plot(self, ax: Any = None, *, top: int = 20) -> Any:
        """Plot the highest frequencies, and return the axes. See `plot.stability`."""
        from proxfast import plot

        return plot.stability(self, ax, top=top)

    def _passes(self) -> Array:
        return self.frequency >= self.threshold

    def _measures(self) -> _tables.Columns:
        return {"frequency": self.frequency, "selected": self._passes()}

    def _ranking(self) -> Array:
        return np.argsort(-self.frequency, kind="stable")


@dataclass(eq=False, repr=False)
class Debiased(_PerFeature):
    """Coefficients with their uncertainty. `fit_debiased` makes one.

    Attributes
    ----------
    coef, standard_error : ndarray, shape (p,)
        In the units of X and y. Both are NaN where no data could tell the coefficient.
        A factor's reference level has a coefficient of 0, and no standard error.
    level : float
        The confidence level of `interval`.
    degrees_of_freedom : int or None
        Of Student's t, for least squares. Logistic models use the normal distribution.
    support : ndarray of int
        The features of the sparse fit that was debiased.
    gap : float
        The largest relative duality gap of any inner fit.
    converged : bool
        Whether that is within `tol`.
    """

    coef: Array
    standard_error: Array
    level: float
    degrees_of_freedom: int | None
    support: Array

    def __repr__(self) -> str:
        adjusted, size = self.adjusted_p_value(), 1 - self.level
        return (
            f"Debiased({self.family}, {np.count_nonzero(adjusted <= size)} of "
            f"{np.count_nonzero(~np.isnan(adjusted))} features with Holm's p ≤ "
            f"{size:.3g}, {self._certificate()})"
        )

    @property
    def p_value(self) -> Array:
        """The two-sided p-value of each coefficient being zero, taken alone."""
        from scipy import special  # which is slow to import

        t, freedom = -np.abs(self.coef / self.standard_error), self.degrees_of_freedom
        tails = special.ndtr(t) if freedom is None else special.stdtr(freedom, t)
        return np.asarray(2 * tails)

    @property
    def interval(self) -> Array:
        """The lower and upper confidence limit of each coefficient, as p × 2."""
        from scipy import special  # which is slow to import

        tail, freedom = (1 - self.level) / 2, self.degrees_of_freedom
        t = special.ndtri(tail) if freedom is None else special.stdtrit(freedom, tail)
        return np.asarray(self.coef[:, None] + np.outer(self.standard_error, [t, -t]))

    def adjusted_p_value(self, method: Literal["holm", "bh"] = "holm") -> Array:
        """Return the p-values, adjusted for the number of features that were tested.

        Parameters
        ----------
        method : {"holm", "bh"}, default "holm"
            Holm's bounds the chance of any false rejection. Benjamini and Hochberg's
            bounds the expected share of false ones, for tests that are independent or
            positively dependent.

        Returns
        -------
        ndarray, shape (p,)
        """
        _scalars.one_of(method, "method", ("holm", "bh"))
        values = self.p_value
        count = np.count_nonzero(~np.isnan(values))
        order, ranks = np.argsort(values)[:count], np.arange(1, count + 1)
        if method == "holm":
            adjusted = np.maximum.accumulate(values[order] * ranks[::-1])
        else:
            scaled = values[order] * count / ranks
            adjusted = np.minimum.accumulate(scaled[::-1])[::-1]
        values[order] = np.minimum(adjusted, 1)
        return values

    def plot(self, ax: Any = None, *, top: int = 20) -> Any:
        """Plot the clearest intervals, and return the axes. See `plot.intervals`."""
        from proxfast import plot

        return plot.intervals(self, ax, top=top)

    def _measures(self) -> _tables.Columns:
        lower, upper = self.interval.T
        return {
            "coefficient": self.coef,
            "standard_error": self.standard_error,
            "lower": lower,
            "upper": upper,
            "p_value": self.p_value,
            "p_holm": self.adjusted_p_value("holm"),
            "p_bh": self.adjusted_p_value("bh"),
        }

    def _ranking(self) -> Array:
        # The p-values of strong effects all underflow to zero.
        return np.argsort(-np.abs(self.coef / self.standard_error), kind="stable")

"""Sequences of models: along a path, or for separate problems."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from proxfast._engine._solved import Solved
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._leverage import _freedom
from proxfast._problem._grid import Grid
from proxfast._problem._source import Source
from proxfast.regression._io import _saving
from proxfast.regression._io._archive import File
from proxfast.regression._results import _criteria, _display, _tables
from proxfast.regression._results._fits import _Fits
from proxfast.regression._results._model import Model


class _Models(_Fits):
    """Fits that can be taken one at a time."""

    def __getitem__(self, index: int) -> Model:
        if isinstance(index, slice):
            raise TypeError("take one model at a time, or slice the rows of coef")
        return Model._at(self, range(len(self))[operator.index(index)])

    def __iter__(self) -> Iterator[Model]:
        return (self[row] for row in range(len(self)))


class Path(_Models):
    """Models along a descending grid of alphas. ``path[i]`` is a `Model`.

    Attributes
    ----------
    alphas, intercept, gap, objective, gap_scale, converged, n_iter : ndarray
        One entry per alpha, as in `Model`.
    coef : scipy.sparse.csr_array, shape (alphas, p), or (alphas, k·p)
    feature_names : list of str or None
    family, family_parameters, classes, n_passes, work, columns, levels, deviations
        As in `Model`.
    deviance, null_deviance : ndarray or None
        One entry per alpha.
    reference : ndarray or None
        For Cox, one entry per alpha.
    l1_ratio : float or None
        As in `Model`.
    max_features : int or None
        The limit that ended the path before the end of its grid, if one did.
    separated : bool
        Whether it ended because, at the next alpha, features that MCP or SCAD does not
        hold back separate y.
    concave_penalty : str or None
        As in `Model`.
    degrees_of_freedom : ndarray or None
        For a lasso, the intercept and the non-zero coefficients that are off their
        bounds. Otherwise the trace of the hat matrix, which only ``cv="loo"`` finds.
    n_rows, n_observations : int or None
        The rows with weight, and the sum of their weights or trials if those are whole.
        None for a Dask X.
    """

    def __repr__(self) -> str:
        return (
            f"Path({self._prefix()}{len(self)} alphas from "
            f"{self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, {self._ending()}"
            f"{self._summary()})"
        )

    def _note_ending(self, grid: Grid, separated: bool) -> None:
        self.separated = separated
        self.max_features = None if separated else grid.limit_met(self.alphas)

    def _ending(self) -> str:
        if self.separated:
            return "ended by separation, "
        limit = self.max_features
        return "" if limit is None else f"ended by max_features={limit}, "

    def at(self, alpha: float) -> Model:
        """Return the model at an alpha of the grid. No other has a certificate."""
        alpha = _scalars.number(alpha, "alpha")
        nearest = int(np.abs(self.alphas - alpha).argmin())
        if abs(self.alphas[nearest] - alpha) > 1e-12 * alpha:
            raise ValueError(
                f"alpha={alpha} is not on the path; fit it exactly, and quickly, with "
                f"fit(X, y, {alpha}, start=path[{nearest}])"
            )
        return self[nearest]

    def criterion(
        self,
        name: Literal["aic", "bic", "ebic"],
        *,
        n: float | None = None,
        ebic_gamma: float = 0.5,
    ) -> Array:
        """Return an information criterion at each alpha, up to a constant.

        With D the `deviance`, it is n·D + c·`degrees_of_freedom`. For least squares,
        gamma and Tweedie, whose dispersion each model estimates, n·log D replaces n·D.
        For a quantile, 2n·log D does.

        Parameters
        ----------
        name : {"aic", "bic", "ebic"}
            c is 2, log n, or log n + 2·ebic_gamma·log p (Chen and Chen, 2012).
        n : float, optional
            By default `n_observations`, so that a whole weight is a repeated row.
        ebic_gamma : float, default 0.5

        Returns
        -------
        ndarray, shape (alphas,)
        """
        return _criteria.values(self, name, n, ebic_gamma)

    def model(
        self,
        criterion: Literal["aic", "bic", "ebic"],
        *,
        n: float | None = None,
        ebic_gamma: float = 0.5,
    ) -> Model:
        """Return the model with the least `criterion`, which explains the arguments.

        Warns
        -----
        UserWarning
            If the least is that of a nearly saturated model, whose dispersion cannot be
            estimated. The choice is then among those with at most half as many degrees
            of freedom as there are rows.
        GridEdgeWarning
            If the least is at the last alpha.
        """
        return self[_criteria.choose(self, criterion, n, ebic_gamma)]

    def _keep_freedom(
        self, solved: Solved, source: Source, traces: Array | None = None
    ) -> None:
        """Keep what the criteria need. The hat matrices' traces may be known."""
        options = source.options._replace(l1_ratio=self.l1_ratio or 0.0)
        self.degrees_of_freedom = _freedom.counted_freedom(solved, options)
        if (
            self.degrees_of_freedom is None
            and traces is not None
            and (traces > -1e-6).all()
        ):
            self.degrees_of_freedom = traces.clip(0)
        self.n_rows, self.n_observations = _freedom.sample_sizes(source)

    def table(self) -> Any:
        """Return a frame with a row for each alpha, in the library that X came from.

        It has ``alpha``, ``non_zeros`` (the count of coefficients),
        ``deviance_explained`` (1 − deviance / null deviance, on the training rows),
        ``gap`` and ``converged``.
        """
        return _tables.as_frame(self._columns(), self.frame_library)

    def _columns(self) -> _tables.Columns:
        return _tables.models(self, deviance_explained=_tables.explained(self))

    def _repr_html_(self) -> str:
        return _display.models_html(repr(self), self._columns())

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Plot the coefficients, and return the axes. See `proxfast.plot.path`."""
        from proxfast import plot

        return plot.path(self, ax, **options)


@dataclass(eq=False, repr=False)
class Batch(_Models):
    """Models of separate problems. ``batch[i]`` is a `Model`.

    Attributes
    ----------
    alphas, intercept, gap, objective, gap_scale, converged, n_iter : ndarray
        One entry per problem, as in `Model`.
    coef : scipy.sparse.csr_array, shape (problems, p), or (problems, k·p)
    feature_names : list of str or None
    family, family_parameters, classes, n_passes, work, columns, levels
        As in `Model`.
    reference : ndarray or None
        For Cox, one entry per problem.
    mean_error, standard_error : ndarray or None
        From `fit_batch_cv`, each problem's cross-validated error at its alpha, as in
        `CrossValidation`.
    scoring : str or None
        What those errors measure.
    """

    mean_error: Array | None = None
    standard_error: Array | None = None
    scoring: str | None = None

    def __repr__(self) -> str:
        return f"Batch({self._prefix()}{len(self)} problems, {self._summary()})"

    def table(self) -> Any:
        """Return a frame with a row for each problem, in the library that X came from.

        It has ``problem``, ``alpha``, ``non_zeros`` (the count of coefficients),
        ``deviance`` (on the training rows), ``gap`` and ``converged``, and from
        `fit_batch_cv` the cross-validated ``error`` and ``standard_error``.
        """
        return _tables.as_frame(self._columns(), self.frame_library)

    def _write(self, file: File) -> None:
        _saving.save_batch(file, self)

    def _columns(self) -> _tables.Columns:
        columns = _tables.models(self, deviance=self.deviance)
        if self.scoring is not None:
            columns["error"] = np.array(self.mean_error)
            columns["standard_error"] = np.array(self.standard_error)
        return {"problem": np.arange(len(self))} | columns

    def _repr_html_(self) -> str:
        return _display.models_html(repr(self), self._columns())

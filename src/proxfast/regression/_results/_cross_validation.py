"""A cross-validated path, and the models that it chooses."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from proxfast._inputs._arrays import Array
from proxfast._problem._baseline import Baseline
from proxfast.regression._io import _saving
from proxfast.regression._io._archive import File
from proxfast.regression._results import _display, _tables
from proxfast.regression._results._model import Model
from proxfast.regression._results._sequences import Path


@dataclass(eq=False, repr=False)
class CrossValidation:
    """A path, with its cross-validated errors and the alphas that they choose.

    Attributes
    ----------
    path : Path
        The penalised fits to all the data.
    gammas : ndarray
        The blends that were tried: just 1, unless relaxed.
    mean_errors, standard_errors : ndarray, shape (gammas, alphas)
    scoring : str
    refits : Path or None
        If relaxed, the unpenalised fit on each support of `path`.
    all_fold_errors : ndarray, shape (folds, gammas, alphas)
        None if loaded from a file that left them out.
    reveals_rows : bool
        Whether the folds are so small that their errors give away single rows', as
        under leave-one-out. `save` then leaves them out.
    folds : ndarray of int, shape (n,), or None
        The fold that scored each row, as an index into `fold_errors`, or −1 if none
        did. None if several scored one row, or for a Dask X. Stratified folds tell of
        each row's y, so files, pickles and copies leave this out.
    """

    path: Path
    gammas: Array
    mean_errors: Array
    standard_errors: Array
    scoring: str
    refits: Path | None
    all_fold_errors: Array | None = None
    reveals_rows: bool = False
    folds: Array | None = None
    # Of the two chosen blends, since a blend's is no blend of its parts' baselines.
    baseline: Baseline | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"folds": None}

    def __repr__(self) -> str:
        relaxed = "" if self.refits is None else f", gamma_min={self.gamma_min:g}"
        complement = "1-" if self.scoring in ("auc", "concordance") else ""
        return (
            f"CrossValidation(alpha_min={self.alpha_min:.4g}{relaxed}, "
            f"alpha_1se={self.alpha_1se:.4g}, "
            f"{complement}{self.scoring}={self.mean_error.min():.4g})"
        )

    @property
    def n_passes(self) -> int | None:
        """How often X was read, for all folds together, if it was a Dask collection."""
        return self.path.n_passes

    @property
    def mean_error(self) -> Array:
        """The mean error at each alpha, and at `gamma_min`."""
        return np.asarray(self.mean_errors[self._choose("min")[0]])

    @property
    def standard_error(self) -> Array:
        """The standard error of `mean_error`."""
        return np.asarray(self.standard_errors[self._choose("min")[0]])

    @property
    def fold_errors(self) -> Array | None:
        """The errors behind `mean_error`, as folds × alphas."""
        errors = self.all_fold_errors
        return None if errors is None else errors[:, self._choose("min")[0]]

    @property
    def alpha_min(self) -> float:
        """The alpha with the least error."""
        return float(self.path.alphas[self._choose("min")[1]])

    @property
    def alpha_1se(self) -> float:
        """The largest alpha whose error is within one standard error of the least."""
        return float(self.path.alphas[self._choose("1se")[1]])

    @property
    def gamma_min(self) -> float:
        """The gamma that goes with `alpha_min`."""
        return float(self.gammas[self._choose("min")[0]])

    @property
    def gamma_1se(self) -> float:
        """The gamma that goes with `alpha_1se`."""
        return float(self.gammas[self._choose("1se")[0]])

    def model(self, rule: Literal["min", "1se"] = "min") -> Model:
        """Return the chosen model, fitted to all the data.

        Parameters
        ----------
        rule : {"min", "1se"}, default "min"
            Whether to take `alpha_min` or `alpha_1se`.

        Returns
        -------
        Model
            If relaxed, a blend of two fits, with the larger of their gaps.
        """
        row, column = self._choose(rule)
        model, gamma = self.path[column], float(self.gammas[row])
        if self.refits is not None and gamma < 1:
            refit = self.refits[column]
            model.coef = gamma * model.coef + (1 - gamma) * refit.coef
            model.intercept = gamma * model.intercept + (1 - gamma) * refit.intercept
            model.reference = gamma * model.reference + (1 - gamma) * refit.reference
            model.gap = max(model.gap, refit.gap)
            model.objective = model.gap_scale = model.deviance = None
            model.converged &= refit.converged
            model.baseline = self.baseline and self.baseline.at(int(rule == "1se"))
        return model

    def table(self) -> Any:
        """Return `Path.table` with the ``error`` and ``standard_error`` at each alpha.

        They are `mean_error` and `standard_error`, so less is better under any scoring.
        """
        return _tables.as_frame(self._columns(), self.path.frame_library)

    def plot(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Plot the errors, and return the axes. See `plot.cross_validation`."""
        from proxfast import plot

        return plot.cross_validation(self, ax, label=label)

    def plot_path(self, ax: Any = None, **options: Any) -> Any:
        """Plot the coefficients, with the chosen alphas. See `proxfast.plot.path`."""
        from proxfast import plot

        return plot.path(self, ax, **options)

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_cross_validation(file, self)

    def _columns(self) -> _tables.Columns:
        errors = {"error": self.mean_error, "standard_error": self.standard_error}
        return self.path._columns() | errors

    def _repr_html_(self) -> str:
        chosen = [self._choose(rule)[1] for rule in ("min", "1se")]
        return _display.models_html(repr(self), self._columns(), chosen)

    def _choose(self, rule: str) -> tuple[int, int]:
        """Return the indices of gamma and alpha: of those good enough, the largest."""
        if rule not in ("min", "1se"):
            raise ValueError(f'rule must be "min" or "1se", not {rule!r}')
        # Errors that differ by rounding alone are ties, as least squares on one
        # support gives at several alphas.
        least = self.mean_errors.min()
        limit = least + 1e-8 * abs(least)
        if rule == "1se":
            limit += np.nan_to_num(self.standard_errors[self._choose("min")])
        good = self.mean_errors <= limit
        column = int(good.any(axis=0).argmax())
        return len(good) - 1 - int(good[::-1, column].argmax()), column

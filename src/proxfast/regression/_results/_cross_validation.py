"""A cross-validated path, and the models that it chooses."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._problem._baseline import Baseline
from proxfast._problem._validation import first_good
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
        Whether the folds are so small that their errors give away single rows, as
        under leave-one-out. `save` then leaves them out.
    folds : ndarray of int, shape (n,) or (repeats, n), or None
        The fold that scored each row, as an index into `fold_errors`, or −1 if none
        did. None if several scored one row, or for a Dask X. Stratified folds tell of
        each row's y, so files, pickles and copies leave this out.
    by_l1_ratio : dict of float to CrossValidation, or None
        If `l1_ratio` was a list, the result for each. All the other attributes are
        those of `l1_ratio_min`.
    penalty_factor : ndarray, shape (p,), or None
        If adaptive, the factors of `path`, from the pilot of all the rows.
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
    # Of the two chosen models, which may be blends, and are kept in storage.
    baseline: Baseline | None = None
    by_l1_ratio: "dict[float, CrossValidation] | None" = None
    penalty_factor: Array | None = None
    predictions: dict[str, Array] | None = None  # by rule

    @staticmethod
    def _best_of(results: "dict[float, CrossValidation]") -> "CrossValidation":
        """Return the result with the least error: of ties, the nearest to a lasso."""
        ratios = sorted(results, reverse=True)
        errors = np.array([results[ratio].mean_errors.min() for ratio in ratios])
        best = ratios[int(first_good(errors))]
        return replace(results[best], by_l1_ratio=results)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self._for_storage()) | {"folds": None, "predictions": None}

    def _for_storage(self) -> "CrossValidation":
        """Return this with no baseline hazards but those of its two chosen models."""
        if self.path.baseline is None:
            return self
        path, refits = self.path._for_storage(False), self.refits
        kept = replace(self, path=path, refits=refits and refits._for_storage(False))
        if self.by_l1_ratio:
            kept.by_l1_ratio = {}
            for ratio, each in self.by_l1_ratio.items():
                kept.by_l1_ratio[ratio] = each = each._for_storage()
                if ratio != self.l1_ratio_min and each.baseline is not None:
                    each.baseline = each.baseline.for_storage(False)
        return kept

    def __repr__(self) -> str:
        relaxed = "" if self.refits is None else f", gamma_min={self.gamma_min:g}"
        complement = "1-" if self.scoring in ("auc", "concordance") else ""
        mixed = f", l1_ratio_min={self.l1_ratio_min:g}" if self.by_l1_ratio else ""
        adaptive = "" if self.penalty_factor is None else "adaptive, "
        penalty = self.path.concave_penalty
        concave = "" if penalty is None else f"stationary points of {penalty}, "
        return (
            f"CrossValidation(alpha_min={self.alpha_min:.4g}{relaxed}{mixed}, "
            f"alpha_1se={self.alpha_1se:.4g}, {concave}{adaptive}{self.path._ending()}"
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
    def l1_ratio_min(self) -> float | None:
        """The l1_ratio with the least error, which both rules use."""
        return self.path.l1_ratio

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
        if self.baseline is not None:
            model.baseline = self.baseline.at(int(rule == "1se"))
        return model

    def out_of_fold(self, rule: Literal["min", "1se"] = "min") -> Array:
        """Return each row's prediction by the fold that was not fitted to it.

        It needs ``keep_predictions=True``. Files, pickles and copies leave these out.

        Parameters
        ----------
        rule : {"min", "1se"}, default "min"
            As in `model`.

        Returns
        -------
        ndarray, shape (n,), or (n, k) for k classes or tasks
            As from `Model.predict` with the rows' offset and exposure, or for classes
            from `Model.predict_proba`. A row that no fold scored has NaN. Repeats add
            a first axis.
        """
        self._choose(rule)
        if self.predictions is None:
            raise ValueError(
                "out_of_fold needs fit_cv(..., keep_predictions=True), and files, "
                "pickles and copies leave the predictions out"
            )
        return self.predictions[rule].copy()

    def table(self) -> Any:
        """Return `Path.table` with the ``error`` and ``standard_error`` at each alpha.

        They are `mean_error` and `standard_error`, so less is better under any scoring.
        For a list of l1_ratio the curves follow each other, and ``l1_ratio`` is first.
        """
        columns = self._columns()
        if self.by_l1_ratio:
            parts = [
                {"l1_ratio": np.full(len(each.path), ratio)} | each._columns()
                for ratio, each in self.by_l1_ratio.items()
            ]
            columns = {k: np.concatenate([part[k] for part in parts]) for k in parts[0]}
        return _tables.as_frame(columns, self.path.frame_library)

    def plot(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Plot the errors, and return the axes. See `plot.cross_validation`."""
        from proxfast import plot

        return plot.cross_validation(self, ax, label=label)

    def plot_path(self, ax: Any = None, **options: Any) -> Any:
        """Plot the coefficients, with the chosen alphas. See `proxfast.plot.path`."""
        from proxfast import plot

        return plot.path(self, ax, **options)

    def save(self, file: File, *, every_baseline: bool = False) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`.

        Parameters
        ----------
        file : path or binary stream
        every_baseline : bool, default False
            For Cox, whether to keep more baseline hazards than those of the two chosen
            models. From all, the features of training rows can be worked out.
        """
        keeps = _scalars.switch(every_baseline, "every_baseline")
        _saving.save_cross_validation(file, self if keeps else self._for_storage())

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
        # By falling alpha, and within each by falling gamma.
        mean, spread = (
            each[::-1].T.ravel() for each in (self.mean_errors, self.standard_errors)
        )
        index = int(first_good(mean, spread if rule == "1se" else None))
        column, back = divmod(index, len(self.gammas))
        return len(self.gammas) - 1 - back, column

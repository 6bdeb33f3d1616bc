"""One fitted model."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._engine._path import expand
from proxfast._engine._solved import Solved
from proxfast._help import forwards, keywords
from proxfast._inputs import _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._options._options import Options, Start
from proxfast._problem._baseline import Baseline
from proxfast.regression._evaluate import evaluate
from proxfast.regression._io import _saving
from proxfast.regression._io._archive import File
from proxfast.regression._predict import RowOptions, predictions
from proxfast.regression._results import _display, _tables
from proxfast.regression._results._fits import (
    OPTIONAL,
    SHARED,
    _Fits,
    shared_fields,
)


@dataclass(eq=False, repr=False)
class Model(Start):
    """One fitted model.

    Attributes
    ----------
    coef : ndarray, shape (p,), or (k, p) for k classes or tasks
        The coefficients, in the units of X.
    intercept : float, or ndarray of shape (k,)
    alpha : float
    l1_ratio : float or None
        None for a model that an earlier release stored.
    gap : float
        (primal − dual) / max(primal, floor), a bound on the relative distance from
        the optimal objective. The floor is 1e6·eps times the null objective.
    objective : float or None
        The primal value, which `gap` certifies. None for a relaxed blend, and for a
        model that an earlier release stored.
    gap_scale : float or None
        max(primal, floor), so the optimum is at least objective − gap·gap_scale.
    concave_penalty : str or None
        Such as ``"MCP(gamma=3)"``, if the objective is not convex. `gap` is then that
        of the weighted lasso which touches it at `coef`. It certifies a stationary
        point, and another point may have a lower `objective`.
    converged : bool
        Whether `gap` is within the tolerance.
    n_iter : int
        The inner solver's steps.
    feature_names : list of str or None
        The column names, if X was a frame. A factor has one for each level, such as
        ``"region[north]"``.
    columns : list of str or None
        The frame's own column names, if it had factors.
    levels : dict or None
        The levels of each factor, as text.
    frame_library : str or None
        The package of the frame, in which tables come.
    deviations : ndarray or None
        The weighted standard deviation of each feature in use, and else zero. None
        in a batch.
    deviance, null_deviance : float or None
        Twice the mean loss on the training rows and, on a path, that of the intercept
        alone.
    needs_offset : bool
        Whether the fit had an offset.
    family : str
        Its name.
    family_parameters : dict or None
        Those of its object in `proxfast.families`.
    classes : ndarray or None
        The labels, for "logistic" and "multinomial": sorted, or in the order of a
        categorical y's categories. "logistic" models the odds of the second.
    n_passes : int or None
        How often the call that made it read X, if X was a Dask collection.
    reference : float
        For Cox, the mean of the linear predictor over the training rows, which
        `predict` gives risks relative to. Otherwise zero.
    work : dict or None
        What the call that made it did, for all its fits together: its "passes" over X
        in memory after the first, its "hessians" and inner "steps", and the methods on
        its "route".
    """

    coef: Array
    intercept: Any
    alpha: float
    gap: float
    converged: bool
    n_iter: int
    feature_names: list[str] | None
    needs_offset: bool
    family: str = "gaussian"
    classes: Array | None = None
    n_passes: int | None = None
    reference: float = 0.0
    work: dict[str, Any] | None = None
    objective: float | None = None
    gap_scale: float | None = None
    family_parameters: dict[str, Any] | None = None
    columns: list[str] | None = None
    levels: dict[str, list[str]] | None = None
    frame_library: str | None = None
    deviations: Array | None = None
    deviance: float | None = None
    null_deviance: float | None = None
    baseline: Baseline | None = None
    l1_ratio: float | None = None
    concave_penalty: str | None = None

    @classmethod
    def _of(
        cls,
        alphas: Array,
        solved: Solved,
        schema: Schema,
        options: Options,
        n_passes: int | None,
        deviations: Array,
    ) -> Self:
        """Return a lone solution. A sparse matrix would cost as much as a small fit."""
        family, outputs = options.target
        coef, used = expand(solved.values, solved.features, deviations, outputs.size)
        gap, root_scale = solved.gaps.item(), solved.root_scales.item()
        level: Any = solved.intercepts[0] if outputs.shape else solved.intercepts.item()
        # Matching so many keywords would be a twentieth of a small fit.
        model = cls.__new__(cls)
        model.__dict__ = {
            "coef": coef.reshape(outputs.size, -1) if outputs.shape else coef,
            "intercept": level if family.has_intercept else 0.0,
            "reference": 0.0 if family.has_intercept else -level,
            "alpha": alphas.item(),
            "gap": gap,
            "converged": gap <= options.tol,
            "objective": solved.objectives.item(),
            "gap_scale": root_scale * root_scale,
            "n_iter": solved.steps.item(),
            "deviations": used,
            "deviance": 2 * solved.losses.item(),
            "null_deviance": None,
            **shared_fields(solved, schema, options, n_passes),
        }
        return model

    @classmethod
    def _at(cls, fits: _Fits, row: int) -> Self:
        entries = slice(*fits.coef.indptr[row : row + 2])
        coef, intercept = np.zeros(fits.coef.shape[1]), fits.intercept[row]
        coef[fits.coef.indices[entries]] = fits.coef.data[entries]
        known = {name: getattr(fits, name) for name in OPTIONAL}
        fields: dict[str, Any] = {name: getattr(fits, name) for name in SHARED}
        if fits.family_parameters:
            fields["family_parameters"] = fits._family().of_problem(row).parameters()
        fields |= {k: float(v[row]) for k, v in known.items() if v is not None}
        return cls(
            coef=coef.reshape(*intercept.shape, -1),
            intercept=intercept.copy() if intercept.ndim else float(intercept),
            alpha=float(fits.alphas[row]),
            gap=float(fits.gap[row]),
            converged=bool(fits.converged[row]),
            n_iter=int(fits.n_iter[row]),
            baseline=fits.baseline and fits.baseline.at(row),
            **fields,
        )

    def __repr__(self) -> str:
        fits, used = self._as_fits(), np.atleast_2d(self.coef).any(axis=0)
        leaders = _display.strongest_columns(fits)
        return (
            f"Model({fits._prefix()}alpha={self.alpha:.4g}, "
            f"{used.sum()} of {used.size} features, "
            + (f"strongest={leaders}, " if leaders else "")
            + f"{fits._claim()}gap={self.gap:.1e}, converged={self.converged})"
        )

    def _repr_html_(self) -> str:
        return _display.coefficients_html(repr(self), self._as_fits())

    @property
    def selected(self) -> list[str] | list[int]:
        """The features with a non-zero coefficient, in any class or task.

        They are names if X was a frame, and otherwise column indices.
        """
        used = np.asarray(np.atleast_2d(self.coef).any(axis=0))
        return _tables.marked(used, self.feature_names)

    @forwards(keywords(predictions))
    def predict(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return the mean: for classes the label, and for Cox the relative risk.

        That risk is exp(η − `reference`), so the mean training row has risk one.

        Parameters
        ----------
        X : array_like, sparse matrix or data frame, shape (n, p)
            A frame's columns go by name, and those that the model does not use may be
            anything, or absent. A Dask array or frame gives a lazy Dask array.
        offset : array_like, shape (n,), optional
            Needed if the fit had one.
        exposure : array_like, shape (n,), optional
            For Poisson and negative binomial. By default each row has one unit.
        unseen : {"error", "zero"}, default "error"
            For a level that the fit did not have: "zero" gives it no effect.

        Returns
        -------
        ndarray, shape (n,), or (n, k) for k tasks
        """
        return self._as_fits().predict(X, offset, **options)[:, 0]

    @forwards(keywords(predictions))
    def predict_proba(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return the probabilities of `classes`, a column for each. See `predict`."""
        return self._as_fits().predict_proba(X, offset, **options)[:, 0]

    @forwards(keywords(predictions))
    def linear_predictor(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return intercept + X·coef + offset, as (n,) or (n, k). See `predict`."""
        return self._as_fits().linear_predictor(X, offset, **options)[:, 0]

    def baseline_hazard(self, strata: Any = None) -> tuple[Array, Array]:
        """Return a Cox model's cumulative hazard H₀, for a row whose η is `reference`.

        At each event time it rises by the events' weight over Σ w·exp(η − reference)
        of the rows at risk, with Efron's correction if the fit had it.

        Parameters
        ----------
        strata : label, or tuple of labels, optional
            The stratum, if the fit had any.

        Returns
        -------
        times, cumulative_hazard : ndarray
            The stratum's event times, in days if y held durations, and H₀ at each.
        """
        baseline = self._baseline()
        times, logs = baseline.curve(baseline.codes(strata, 1)[0])
        return times, np.exp(logs)

    def predict_survival(
        self,
        X: Any,
        times: ArrayLike,
        strata: Any = None,
        *,
        offset: ArrayLike | None = None,
        unseen: str = "error",
    ) -> Array:
        """Return a Cox model's chances of survival, exp(−H₀(t)·exp(η − reference)).

        Parameters
        ----------
        X, offset, unseen
            As for `predict`. Each row keeps its features throughout.
        times : array_like, shape (m,)
            In the unit of y. If y held durations, these are durations or days. A curve
            is flat after its stratum's last event.
        strata : array_like or data frame, optional
            If the fit had strata, a label for each row, or one for all.

        Returns
        -------
        ndarray, shape (n, m)
        """
        baseline = self._baseline()
        _rows.require_aligned(X=X, strata=strata)
        eta = np.asarray(self.linear_predictor(X, offset, unseen=unseen))
        return baseline.survival(eta - self.reference, times, strata)

    def plot_survival(self, X: Any, ax: Any = None, **options: Any) -> Any:
        """Plot each row's curve, and return the axes. See `proxfast.plot.survival`."""
        from proxfast import plot

        return plot.survival(self, X, ax, **options)

    def _baseline(self) -> Baseline:
        if self.family != "cox":
            raise TypeError(f'family="{self.family}" has no hazard; use predict')
        if self.baseline is None:
            raise ValueError(
                "this model has no baseline hazard, as an earlier release stored it; "
                "fit it again"
            )
        if not len(self.baseline.times):
            raise ValueError(
                "this model's baseline hazard was left out of a file, pickle or copy, "
                "as those of many models give training rows away. Store the model "
                "alone, or use save(file, every_baseline=True)"
            )
        return self.baseline

    @forwards(keywords(evaluate))
    def evaluate(self, X: Any, y: Any, **options: Any) -> dict[str, float]:
        """Return the family's scores on some rows, as they are published.

        Parameters
        ----------
        X, y
            As for `predict` and `proxfast.fit`.
        sample_weight, offset, exposure, strata : array_like, shape (n,), optional
            Those of these rows, as in `proxfast.fit`.
        unseen : {"error", "zero"}, default "error"
            As in `predict`.

        Returns
        -------
        dict of str to float
            Such as the deviance, or the AUC (not 1 − AUC, as in cross-validation). A
            score that these rows leave undefined is NaN.
        """
        return evaluate(self._as_fits(), X, y, **options)

    def table(self, exp: bool = False) -> Any:
        """Return the intercept and every coefficient, as a frame with a row for each.

        Parameters
        ----------
        exp : bool, default False
            Whether to give exp β in place of β: a relativity under a log link, an odds
            ratio for "logistic", and a hazard ratio for Cox.

        Returns
        -------
        data frame
            Of the library that X came from, or else of pandas. It has ``column``,
            ``level`` (null but for a factor), ``coefficient`` βⱼ, and
            ``coefficient_per_sd`` βⱼ·sⱼ, for the feature's weighted standard deviation
            sⱼ (null without `deviations`). If there are several, ``class`` or ``task``
            comes first.
        """
        columns = _tables.coefficients(self._as_fits(), exp=_scalars.switch(exp, "exp"))
        return _tables.as_frame(columns, self.frame_library)

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_fits(file, self._as_fits(), "Model")

    def _as_fits(self) -> _Fits:
        known = {name: getattr(self, name) for name in OPTIONAL}
        known["reference"] = self.reference or None
        fields: dict[str, Any] = {name: getattr(self, name) for name in SHARED}
        fields |= {k: np.array([v]) for k, v in known.items() if v is not None}
        return _Fits(
            alphas=np.array([self.alpha], float),
            coef=sp.csr_array(self.coef.reshape(1, -1)),
            intercept=np.array([self.intercept], float),
            gap=np.array([self.gap], float),
            converged=np.array([self.converged]),
            n_iter=np.array([self.n_iter]),
            baseline=self.baseline,
            **fields,
        )

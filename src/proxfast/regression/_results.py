"""What the regression functions return, and how it is saved."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, Unpack

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._engine._solved import Solved
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import EPS, Array
from proxfast._matrix._schema import Schema
from proxfast._problem._options import Options, Start
from proxfast.families import FAMILIES, Family
from proxfast.families._classes import Classes
from proxfast.regression._io import _saving
from proxfast.regression._io._archive import File
from proxfast.regression._predict import RowOptions, predictions

# Pickles name these classes and their fields, so neither may move or go. A new field
# needs a default, which is what older pickles then get.

# The fields that all the models of one call share.
SHARED = (
    *("feature_names", "needs_offset", "family", "family_parameters", "classes"),
    *("n_passes", "work", "columns", "levels", "frame_library", "deviations"),
)
# The numbers that a result may lack, and that it otherwise has for each model.
OPTIONAL = ("reference", "objective", "gap_scale", "deviance", "null_deviance")


@dataclass(eq=False, repr=False)
class Model(Start):
    """One fitted model.

    Attributes
    ----------
    coef : ndarray, shape (p,), or (k, p) for k classes or tasks
        The coefficients, in the units of X.
    intercept : float, or ndarray of shape (k,)
    alpha : float
    gap : float
        (primal − dual) / max(primal, floor), a bound on the relative distance from
        the optimal objective. The floor is 1e6·eps times the null objective.
    objective : float or None
        The primal value, which `gap` certifies. None for a relaxed blend, and for a
        model that an earlier release stored.
    gap_scale : float or None
        max(primal, floor), so the optimum is at least objective − gap·gap_scale.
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
        coef, gap = np.zeros((*outputs.shape, schema.p)), solved.gaps.item()
        coef.put(solved.features, solved.values)
        level: Any = solved.intercepts[0] if outputs.shape else solved.intercepts.item()
        root_scale = solved.root_scales.item()
        return cls(
            coef=coef,
            intercept=level if family.has_intercept else 0.0,
            reference=0.0 if family.has_intercept else -level,
            alpha=alphas.item(),
            gap=gap,
            converged=gap <= options.tol,
            objective=solved.objectives.item(),
            gap_scale=root_scale * root_scale,
            n_iter=solved.steps.item(),
            deviance=2 * solved.losses.item(),
            deviations=_in_use(deviations, solved),
            **_shared(solved, schema, options, n_passes),
        )

    def __repr__(self) -> str:
        used = np.atleast_2d(self.coef).any(axis=0)
        return (
            f"Model({_prefix(self)}alpha={self.alpha:.4g}, "
            f"{used.sum()} of {used.size} features, gap={self.gap:.1e}, "
            f"converged={self.converged})"
        )

    @property
    def selected(self) -> list[str] | list[int]:
        """The features with a non-zero coefficient, in any class or task.

        They are names if X was a frame, and otherwise column indices.
        """
        columns: list[int] = np.flatnonzero(
            np.atleast_2d(self.coef).any(axis=0)
        ).tolist()
        names = self.feature_names
        return columns if names is None else [names[j] for j in columns]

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
        unseen : {"error", "zero"}, default "error"
            For a level that the fit did not have: "zero" gives it no effect.

        Returns
        -------
        ndarray, shape (n,), or (n, k) for k tasks
        """
        return self._as_fits().predict(X, offset, **options)[:, 0]

    def predict_proba(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return the probabilities of `classes`, a column for each. See `predict`."""
        return self._as_fits().predict_proba(X, offset, **options)[:, 0]

    def linear_predictor(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return intercept + X·coef + offset, as (n,) or (n, k). See `predict`."""
        return self._as_fits().linear_predictor(X, offset, **options)[:, 0]

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_fits(file, self._as_fits(), "Model")

    def _as_fits(self) -> "_Fits":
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
            **fields,
        )


@dataclass(eq=False, repr=False)
class _Fits:
    """Several models on the same features, one to a row of `coef`."""

    alphas: Array
    coef: Any
    intercept: Array
    gap: Array
    converged: Array
    n_iter: Array
    feature_names: list[str] | None
    needs_offset: bool
    family: str = "gaussian"
    classes: Array | None = None
    n_passes: int | None = None
    reference: Array | None = None
    work: dict[str, Any] | None = None
    objective: Array | None = None
    gap_scale: Array | None = None
    family_parameters: dict[str, Any] | None = None
    columns: list[str] | None = None
    levels: dict[str, list[str]] | None = None
    frame_library: str | None = None
    deviations: Array | None = None
    deviance: Array | None = None
    null_deviance: Array | None = None

    @classmethod
    def _of(
        cls,
        alphas: Array,
        solved: Solved,
        schema: Schema,
        options: Options,
        n_passes: int | None,
        deviations: Array | None = None,
        null_loss: float | None = None,
    ) -> Self:
        family, outputs = options.target
        # Without an intercept, the engine gives the one that centres the predictor.
        levels = solved.intercepts.reshape(len(alphas), *outputs.shape)
        with np.errstate(over="ignore", under="ignore"):
            scales = np.square(solved.root_scales)
        return cls(
            coef=solved.coef(schema.p),
            intercept=levels if family.has_intercept else np.zeros_like(levels),
            reference=None if family.has_intercept else -levels,
            alphas=alphas,
            gap=solved.gaps,
            converged=solved.gaps <= options.tol,
            objective=solved.objectives,
            gap_scale=scales,
            n_iter=solved.steps,
            deviance=2 * solved.losses,
            null_deviance=None
            if null_loss is None
            else np.full(len(alphas), 2 * null_loss),
            deviations=_in_use(deviations, solved),
            **_shared(solved, schema, options, n_passes),
        )

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Model:
        if isinstance(index, slice):
            raise TypeError("take one model at a time, or slice the rows of coef")
        row = range(len(self))[operator.index(index)]
        entries = slice(*self.coef.indptr[row : row + 2])
        coef, intercept = np.zeros(self.coef.shape[1]), self.intercept[row]
        coef[self.coef.indices[entries]] = self.coef.data[entries]
        known = {name: getattr(self, name) for name in OPTIONAL}
        fields: dict[str, Any] = {name: getattr(self, name) for name in SHARED}
        fields |= {k: float(v[row]) for k, v in known.items() if v is not None}
        return Model(
            coef=coef.reshape(*intercept.shape, -1),
            intercept=intercept.copy() if intercept.ndim else float(intercept),
            alpha=float(self.alphas[row]),
            gap=float(self.gap[row]),
            converged=bool(self.converged[row]),
            n_iter=int(self.n_iter[row]),
            **fields,
        )

    def __iter__(self) -> Iterator[Model]:
        return (self[row] for row in range(len(self)))

    def predict(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return a column of predictions for each model. See `Model.predict`."""
        return predictions(self, self._means, X, offset, **options)

    def predict_proba(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return probabilities as rows × models × classes."""
        family = _family_of(self)
        if not isinstance(family, Classes):
            raise TypeError(f'family="{self.family}" has no classes; use predict')
        return predictions(self, family.probabilities, X, offset, **options)

    def linear_predictor(
        self, X: Any, offset: ArrayLike | None = None, **options: Unpack[RowOptions]
    ) -> Array:
        """Return intercept + X·coef + offset, as rows × models (× k)."""
        return predictions(self, np.asarray, X, offset, **options)

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_fits(file, self, type(self).__name__)

    def _schema(self) -> Schema:
        p, library = self.coef.shape[1] // self.intercept[0].size, self.frame_library
        return Schema(p, self.feature_names, EPS, self.columns, self.levels, library)

    def _means(self, eta: Array) -> Array:
        if self.reference is not None:
            eta -= self.reference
        return _family_of(self).predict(eta, self.classes)

    def _summary(self) -> str:
        sizes = np.diff(self.coef.indptr)
        missed = np.count_nonzero(~self.converged)
        return (
            f"{sizes.min()} to {sizes.max()} of {self.coef.shape[1]} "
            f"{'coefficients' if self.intercept.ndim > 1 else 'features'}, "
            f"gap ≤ {self.gap.max():.1e}, "
            + (f"{missed} not converged" if missed else "all converged")
        )


def _shared(
    solved: Solved, schema: Schema, options: Options, n_passes: int | None
) -> dict[str, Any]:
    """Return the `SHARED` fields of a result."""
    family, outputs = options.target
    return {
        "feature_names": schema.names,
        "columns": schema.columns,
        "levels": schema.levels,
        "frame_library": schema.library,
        "needs_offset": options.offset is not None,
        "family": family.name,
        "family_parameters": family.parameters(),
        "classes": outputs.classes,
        "n_passes": n_passes,
        "work": solved.work.report(),
    }


def _in_use(deviations: Array | None, solved: Solved) -> Array | None:
    """Keep the deviations of the features in use, so that sparse models save small."""
    if deviations is None:
        return None
    used = np.zeros(len(deviations), bool)
    used.put(solved.features, True, mode="wrap")
    return np.asarray(deviations * used)


def _family_of(result: Model | _Fits) -> Family:
    return FAMILIES[result.family](**result.family_parameters or {})


def _prefix(result: Model | _Fits) -> str:
    return _family_of(result).describe(result.classes)


class Path(_Fits):
    """Models along a descending grid of alphas. ``path[i]`` is a `Model`.

    Attributes
    ----------
    alphas, intercept, gap, objective, gap_scale, converged, n_iter : ndarray
        One entry per alpha, as in `Model`.
    coef : scipy.sparse.csr_array, shape (alphas, p), or (alphas, k·p)
    feature_names : list of str or None
    family, family_parameters, classes, n_passes, work
        As in `Model`.
    reference : ndarray or None
        For Cox, one entry per alpha.
    """

    def __repr__(self) -> str:
        return (
            f"Path({_prefix(self)}{len(self)} alphas from "
            f"{self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, {self._summary()})"
        )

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

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Plot the coefficients, and return the axes. See `proxfast.plot.path`."""
        from proxfast import plot

        return plot.path(self, ax, **options)


class Batch(_Fits):
    """Models of separate problems. ``batch[i]`` is a `Model`.

    Attributes
    ----------
    alphas, intercept, gap, objective, gap_scale, converged, n_iter : ndarray
        One entry per problem, as in `Model`.
    coef : scipy.sparse.csr_array, shape (problems, p), or (problems, k·p)
    feature_names : list of str or None
    family, family_parameters, classes, n_passes, work
        As in `Model`.
    reference : ndarray or None
        For Cox, one entry per problem.
    """

    def __repr__(self) -> str:
        return f"Batch({_prefix(self)}{len(self)} problems, {self._summary()})"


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
    """

    path: Path
    gammas: Array
    mean_errors: Array
    standard_errors: Array
    scoring: str
    refits: Path | None
    all_fold_errors: Array | None = None
    reveals_rows: bool = False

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
        return model

    def plot(self, ax: Any = None) -> Any:
        """Plot the errors, and return the axes. See `plot.cross_validation`."""
        from proxfast import plot

        return plot.cross_validation(self, ax)

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_cross_validation(file, self)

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

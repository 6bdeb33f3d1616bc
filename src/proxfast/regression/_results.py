"""What the regression functions return, and how it is saved."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from proxfast._engine._solved import Solved
from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast._problem._data import Features
from proxfast.families import _links
from proxfast.regression._io import _saving
from proxfast.regression._io._archive import File
from proxfast.regression._predict import predict

if TYPE_CHECKING:
    from proxfast._problem._options import Options


@dataclass(eq=False, repr=False)
class Model:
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
    converged : bool
        Whether `gap` is within the tolerance.
    n_iter : int
        The inner solver's steps.
    feature_names : list of str or None
        The column names, if X was a frame.
    needs_offset : bool
        Whether the fit had an offset.
    family : str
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
        in memory, "hessians" and inner "steps", and the methods on its "route".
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

    def __repr__(self) -> str:
        used = np.atleast_2d(self.coef).any(axis=0)
        return (
            f"Model({_prefix(self.family, self.classes)}alpha={self.alpha:.4g}, "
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

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return the mean: for classes the label, and for Cox the relative risk.

        That risk is exp(η − `reference`), so the mean training row has risk one.

        Parameters
        ----------
        X : array_like, sparse matrix or data frame, shape (n, p)
            A frame must have the columns of the fit, in their order. A Dask array or
            frame gives a lazy Dask array.
        offset : array_like, shape (n,), optional
            Needed if the fit had one.

        Returns
        -------
        ndarray, shape (n,), or (n, k) for k tasks
        """
        return self._as_fits().predict(X, offset)[:, 0]

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return the probabilities of `classes`, a column for each. See `predict`."""
        return self._as_fits().predict_proba(X, offset)[:, 0]

    def linear_predictor(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return intercept + X·coef + offset, as (n,) or (n, k). See `predict`."""
        return self._as_fits().linear_predictor(X, offset)[:, 0]

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_fits(file, self._as_fits(), "Model")

    def _as_fits(self) -> "_Fits":
        return _Fits(
            np.array([self.alpha], float),
            sp.csr_array(self.coef.reshape(1, -1)),
            np.array([self.intercept], float),
            np.array([self.gap], float),
            np.array([self.converged]),
            np.array([self.n_iter]),
            self.feature_names,
            self.needs_offset,
            self.family,
            self.classes,
            self.n_passes,
            np.array([self.reference]) if self.reference else None,
            self.work,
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

    @classmethod
    def _from_engine(
        cls, alphas: Array, solved: Solved, X: Features, options: "Options"
    ) -> Self:
        values, features, ends, intercepts, gaps, steps, work = solved
        family = options.family
        # Row starts as narrow as the indices, or SciPy would widen those.
        starts = np.zeros(len(ends) + 1, np.intc if len(values) < 2**31 else np.intp)
        starts[1:] = ends
        arrays: Any = values, features, starts
        shape = len(ends), family.outputs * X.matrix.shape[1]
        intercepts = intercepts.reshape(len(ends), *family.output_shape)
        has_level = family.name != "cox"
        return cls(
            alphas,
            sp.csr_array(arrays, shape=shape),
            intercepts if has_level else np.zeros_like(intercepts),
            gaps,
            gaps <= options.tol,
            steps,
            X.names,
            options.offset is not None,
            family.name,
            family.classes,
            reference=None if has_level else -intercepts,
            work=work.report(),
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
        return Model(
            coef.reshape(*intercept.shape, -1),
            intercept.copy() if intercept.ndim else float(intercept),
            float(self.alphas[row]),
            float(self.gap[row]),
            bool(self.converged[row]),
            int(self.n_iter[row]),
            self.feature_names,
            self.needs_offset,
            self.family,
            self.classes,
            self.n_passes,
            0.0 if self.reference is None else float(self.reference[row]),
            self.work,
        )

    def __iter__(self) -> Iterator[Model]:
        return (self[row] for row in range(len(self)))

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return a column of predictions for each model. See `Model.predict`."""
        if _arrays.is_lazy(X):
            return self._lazily(self.predict, X, offset)
        eta = self.linear_predictor(X, offset)
        if self.reference is not None:
            eta -= self.reference
        return _links.prediction(self.family, self.classes, eta)

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return probabilities as rows × models × classes."""
        if self.classes is None:
            raise TypeError(f'family="{self.family}" has no classes; use predict')
        if _arrays.is_lazy(X):
            return self._lazily(self.predict_proba, X, offset)
        return _links.probabilities(self.family, self.linear_predictor(X, offset))

    def linear_predictor(self, X: Any, offset: ArrayLike | None = None) -> Array:
        """Return intercept + X·coef + offset, as rows × models (× k)."""
        if _arrays.is_lazy(X):
            return self._lazily(self.linear_predictor, X, offset)
        return predict(
            X, offset, self.coef, self.intercept, self.feature_names, self.needs_offset
        )

    def save(self, file: File) -> None:
        """Write this to a path, atomically, or to a binary stream. See `load`."""
        _saving.save_fits(file, self, type(self).__name__)

    def _lazily(self, method: Any, X: Any, offset: ArrayLike | None) -> Array:
        from proxfast import distributed

        lazy: Array = distributed.predict(method, X, offset)
        return lazy

    def _summary(self) -> str:
        sizes = np.diff(self.coef.indptr)
        missed = np.count_nonzero(~self.converged)
        return (
            f"{sizes.min()} to {sizes.max()} of {self.coef.shape[1]} "
            f"{'coefficients' if self.intercept.ndim > 1 else 'features'}, "
            f"gap ≤ {self.gap.max():.1e}, "
            + (f"{missed} not converged" if missed else "all converged")
        )


def _prefix(family: str, classes: Array | None) -> str:
    if family == "logistic" and classes is not None:
        return "logistic, {1!r} against {0!r}, ".format(*classes.tolist())
    return "" if family == "gaussian" else f"{family}, "


class Path(_Fits):
    """Models along a descending grid of alphas. ``path[i]`` is a `Model`.

    Attributes
    ----------
    alphas, intercept, gap, converged, n_iter : ndarray
        One entry per alpha, as in `Model`.
    coef : scipy.sparse.csr_array, shape (alphas, p), or (alphas, k·p)
    feature_names : list of str or None
    n_passes : int or None
        As in `Model`.
    """

    def __repr__(self) -> str:
        return (
            f"Path({_prefix(self.family, self.classes)}{len(self)} alphas from "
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
    alphas, intercept, gap, converged, n_iter : ndarray
        One entry per problem, as in `Model`.
    coef : scipy.sparse.csr_array, shape (problems, p), or (problems, k·p)
    feature_names : list of str or None
    """

    def __repr__(self) -> str:
        prefix = _prefix(self.family, self.classes)
        return f"Batch({prefix}{len(self)} problems, {self._summary()})"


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

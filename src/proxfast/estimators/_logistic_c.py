"""scikit-learn's logistic estimators, whose C weighs a sum over the rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from proxfast._inputs import _arrays, _scalars
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate, _translate
from proxfast.estimators._logistic import Classifier
from proxfast.estimators._search import ScoredSearch
from proxfast.regression._fit import fit, fit_path
from proxfast.regression._results import Model

SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
# A class with no weight has an intercept of −∞. This share of the weight keeps it
# finite, and moves the objective by less than the default tolerance.
TRACE = 1e-10


class _Logistic(Classifier):
    """A classifier with scikit-learn's `C`, `penalty` and `solver`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def sparsify(self) -> Self:
        """Store `coef_` in CSR form."""
        check_is_fitted(self, "coef_")
        self.coef_ = _translate.csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array, as `fit` does."""
        check_is_fitted(self, "coef_")
        self.coef_ = _arrays.dense(self.coef_)
        return self

    def _l1_ratio(self, given: Any, name: str) -> float:
        """Return the share of L1, on which a `penalty` has the last word."""
        if self.penalty not in (None, "deprecated"):
            _scalars.one_of(self.penalty, "penalty", ("l1", "l2", "elasticnet"))
        if self.penalty in ("l1", "l2", None):
            return float(self.penalty == "l1")
        if given is None and self.penalty == "elasticnet":
            raise ValueError(f"{name} must be specified when penalty is elasticnet.")
        return 0.0 if given is None else _scalars.share(given, name)

    @property
    def _penalises_intercept(self) -> bool:
        return self.solver == "liblinear" and bool(self.fit_intercept)

    def _design(self, X: Any, options: dict[str, Any]) -> Any:
        """Return X, with a constant column if the intercept is LIBLINEAR's."""
        solver = _scalars.one_of(self.solver, "solver", SOLVERS)
        if solver == "liblinear" and len(self.classes_) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification. "
                "Only binary classification is supported by its model: leave solver "
                "out, or use OneVsRestClassifier"
            )
        if not self._penalises_intercept:
            return X
        options["fit_intercept"] = False
        level = _scalars.number(
            self.intercept_scaling, "intercept_scaling", positive=True
        )
        X, column = _gate.sliceable(X), np.full((X.shape[0], 1), level)
        if _arrays.is_sparse(X):
            return sp.hstack([X, sp.csc_array(column)], "csc")
        return np.c_[X, column]

    def _weighted(self, y: Array, options: dict[str, Any]) -> dict[str, Any]:
        """Return options under which every class has some weight."""
        if (weights := options["sample_weight"]) is None:
            return options
        _, rows, codes = np.unique(y, return_index=True, return_inverse=True)
        weights, absent = weights.copy(), np.bincount(codes, weights) == 0
        weights[rows[absent]] = TRACE * weights.sum()
        return options | {"sample_weight": weights}

    def _table(self, model: Model) -> Array:
        """Return the coefficients by class, then the intercept if there is one."""
        table = np.array(model.coef, ndmin=2)
        if self._penalises_intercept:
            table[:, -1] *= self.intercept_scaling
        elif self.fit_intercept:
            table = np.c_[table, np.atleast_1d(model.intercept)]
        if model.alpha == 0 and len(table) > 1:
            # Only differences between classes count. This is the limit of ridge.
            table -= table.mean(axis=0)
        return table

    def _keep_table(self, table: Array) -> None:
        p = table.shape[1] - bool(self.fit_intercept)
        self.coef_, self.intercept_ = table[:, :p].copy(), table[:, p:].sum(axis=1)

    def _solve(self, X: Any, y: Array, C: float, options: dict[str, Any]) -> Model:
        alpha = 1 / (C * _translate.total_weight(options, len(y)))
        model = fit(X, y, alpha, **self._weighted(y, options))
        self._keep_table(self._table(model))
        self.gap_ = model.gap
        return model


def _strength(C: Any, name: str) -> float:
    """Return a positive C, which may be infinite."""
    infinite = np.ndim(C) == 0 and np.inf == C
    return np.inf if infinite else _scalars.number(C, name, positive=True)


class LogisticRegression(_Logistic):
    """Logistic or multinomial regression, in place of scikit-learn's.

    With w the product of the sample and class weights, this minimises::

        −C·Σ wᵢ·log P(yᵢ | xᵢ) + l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        The older way to say ``l1_ratio=1``, ``l1_ratio=0`` or ``C=np.inf``.
    C : float, default 1.0
        The inverse of the penalty's strength. Infinity gives the unpenalised fit.
    l1_ratio : float, default 0.0
        From 0, ridge, to 1, the lasso.
    class_weight : dict or "balanced", optional
        A weight for each class.
    solver : str, default "lbfgs"
        Only "liblinear" matters, as it is another model: it has two classes, and its
        intercept is the penalised coefficient of a constant column.
    intercept_scaling : float, default 1
        The value in that column.
    fit_intercept, warm_start, tol, max_iter
        As in `ElasticNet`.
    n_jobs : int, optional
        The number of threads, by default as many as BLAS is allowed.
    dual, random_state, verbose
        Ignored: they only steer scikit-learn's solver.

    Attributes
    ----------
    classes_, coef_, intercept_, gap_
        As in `SparseLogisticRegression`.
    n_iter_ : ndarray, shape (1,)
        The inner solver's steps.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to class labels."""
        ratio = self._l1_ratio(self.l1_ratio, "l1_ratio")
        C = np.inf if self.penalty is None else _strength(self.C, "C")
        X, labels, options = self._problem(X, y, sample_weight)
        design, count = self._design(X, options), len(self.classes_)
        if not self._penalises_intercept:
            options["start"] = self._start(count) if count > 2 else self._start()
        model = self._solve(design, labels, C, options | {"l1_ratio": ratio})
        self.n_iter_ = np.array([model.n_iter], np.int32)
        return self


class LogisticRegressionCV(_Logistic, ScoredSearch):
    """`LogisticRegression` with a cross-validated penalty, in place of scikit-learn's.

    Parameters
    ----------
    Cs : int or array_like, default 10
        The values, or how many to space evenly in log from 1e-4 to 1e4.
    l1_ratios : array_like, optional
        The values to try. By default 0, ridge.
    cv : int, splitter or iterable, optional
        A count gives stratified, unshuffled folds, by default 5.
    scoring : str or callable, optional
        A scorer of scikit-learn's, which `score` uses too. By default the accuracy.
    refit : bool, default True
        Whether to fit all the data at the best mean score. Otherwise each fold's best
        model, C and l1_ratio are averaged.
    use_legacy_attributes : bool, optional
        False gives the shapes below. By default, as in scikit-learn 1.9, `C_` and
        `l1_ratio_` are repeated for each row of `coef_`, `scores_` and `coefs_paths_`
        are dicts by class, and the axes are (folds, Cs) and, if given, `l1_ratios`.
    penalty, fit_intercept, class_weight, solver, intercept_scaling
        As in `LogisticRegression`.
    tol, max_iter, n_jobs, dual, random_state, verbose
        Likewise.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The chosen values.
    Cs_, l1_ratios_ : ndarray
    scores_, n_iter_ : ndarray, shape (folds, l1_ratios, Cs)
    coefs_paths_ : ndarray, shape (folds, l1_ratios, Cs, 1 or classes, p + intercept)
    classes_, coef_, intercept_
        As in `LogisticRegression`.
    gap_ : float
        That of the refit. Without one, the largest of the averaged models'.
    """

    __metadata_request__score = {"sample_weight": UNUSED}  # noqa: RUF012
    _default_scoring = "accuracy"
    _scored_in = ("fit", "score")
    scores_: Any
    coefs_paths_: Any

    def __init__(
        self,
        *,
        Cs: int | ArrayLike = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit. Routing sends `params` to `cv` and the scorer."""
        self.Cs_, self.l1_ratios_ = self._grid()
        refit = _scalars.switch(self.refit, "refit")
        X, labels, options = self._problem(X, y, sample_weight, params)
        # Class weights steer the fits, but not the scores.
        given = _gate.per_row(sample_weight, "sample_weight")
        weights = _translate.weights(given, len(labels))
        metadata = self._score_metadata(weights, params)
        design, folds = self._design(X, options), []
        for train, test in self._folds(X, labels, weights, params):
            training = {"sample_weight": self._training(options, train, len(labels))}
            models = list(self._path(design, labels, options | training))
            tables = [self._table(model) for model in models]
            scores = self._scores(self._candidates(tables), X, labels, test, metadata)
            steps, gaps = zip(*((m.n_iter, m.gap) for m in models), strict=True)
            folds.append((scores, tables, steps, gaps))
        shape = len(folds), len(self.l1_ratios_), len(self.Cs_)
        self.scores_, self.coefs_paths_, self.n_iter_, all_gaps = (
            np.reshape(each, shape + np.shape(each[0][0]))
            for each in zip(*folds, strict=True)
        )
        # A tie goes to the first C, and then to the first l1_ratio.
        ranked = self.scores_.swapaxes(1, 2).reshape(len(folds), -1)
        best = self._best(ranked.sum(axis=0) if refit else ranked, axis=-1)
        column, row = np.divmod(best, shape[1])
        self.C_: Any = float(self.Cs_[column].mean())
        self.l1_ratio_: Any = float(self.l1_ratios_[row].mean())
        if refit:
            self._solve(design, labels, self.C_, options | {"l1_ratio": self.l1_ratio_})
        else:
            chosen = np.arange(len(folds)), row, column
            self._keep_table(self.coefs_paths_[chosen].mean(axis=0))
            self.gap_ = float(all_gaps[chosen].max())
        if self.use_legacy_attributes:
            self._lay_out_by_class()
        return self

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> float:
        """Return the score by `scoring`, to which routing sends `params`."""
        X, y, sample_weight = _gate.rows(X, y, sample_weight, **params)
        metadata = self._score_metadata(sample_weight, params, "score")
        return float(self._scorer()(self, X, y, **metadata))

    def _grid(self) -> tuple[Array, Array]:
        """Return the values of C and of l1_ratio."""
        Cs: Any = self.Cs
        if np.ndim(Cs) == 0:
            Cs = np.logspace(-4, 4, _scalars.count(Cs, "Cs, unless a list,", 1))
        ratios: Any = [None] if _translate.is_unset(self.l1_ratios) else self.l1_ratios
        for name, values in ("Cs", Cs), ("l1_ratios", ratios):
            if np.ndim(values) != 1 or len(values) == 0:
                raise ValueError(f"{name} must be a flat, non-empty list, not {values}")
        if self.penalty is None:
            raise ValueError("penalty=None leaves no C to choose; use Cs=[np.inf]")
        return (
            np.array([_strength(C, "Cs") for C in Cs]),
            np.array([self._l1_ratio(ratio, "l1_ratios") for ratio in ratios]),
        )

    def _path(self, X: Any, y: Array, options: dict[str, Any]) -> Iterator[Model]:
        """Yield the models of a training set, for each l1_ratio at each C."""
        alphas = 1 / (self.Cs_ * _translate.total_weight(options, len(y)))
        for ratio in self.l1_ratios_:
            path = fit_path(X, y, alphas, l1_ratio=ratio, **self._weighted(y, options))
            yield from map(path.at, alphas)

    def _candidates(self, tables: list[Array]) -> Iterator[LogisticRegression]:
        """Yield the models of `_path` as estimators, for the scorer."""
        grid = [(ratio, C) for ratio in self.l1_ratios_ for C in self.Cs_]
        for (ratio, C), table in zip(grid, tables, strict=True):
            each = LogisticRegression(
                C=C, l1_ratio=ratio, fit_intercept=self.fit_intercept
            )
            each.classes_ = self.classes_
            each._keep_table(table)
            yield each

    def _lay_out_by_class(self) -> None:
        """Give the fitted attributes scikit-learn's legacy shapes."""

        def by_C(values: Array) -> Array:
            unset = _translate.is_unset(self.l1_ratios)
            return values[:, 0] if unset else values.swapaxes(1, 2)

        classes = self.classes_[-len(self.coef_) :]
        paths = np.moveaxis(by_C(self.coefs_paths_), -2, 0)
        self.coefs_paths_ = dict(zip(classes, paths, strict=True))
        self.scores_ = {label: by_C(self.scores_).copy() for label in classes}
        self.n_iter_ = by_C(self.n_iter_)[None]
        self.C_ = np.full(len(classes), self.C_)
        self.l1_ratio_ = np.full(len(classes), self.l1_ratio_)

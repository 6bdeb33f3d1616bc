"""Cox regression, with the y and the score of scikit-survival."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from proxfast._inputs import _labels, _rows
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate
from proxfast.estimators._base import LinearEstimator, SelectsFeatures
from proxfast.estimators._search import Search
from proxfast.families import Cox
from proxfast.regression._fit import fit
from proxfast.regression._results import Model


class _ProportionalHazards(SelectsFeatures, LinearEstimator):
    """A Cox model, whose `model_` holds the baseline hazards."""

    # Strata are part of the model, so routing brings them without being asked.
    __metadata_request__fit: ClassVar = {"strata": True}
    __metadata_request__score: ClassVar = {"strata": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _survival_problem(
        self, X: Any, y: Any, sample_weight: Any, **labels: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Return X and the options of a fit. Only `proxfast.fit` can read y."""
        _rows.require_aligned(X=X, y=y, sample_weight=sample_weight, **labels)
        for name, values in {"y": y, **labels}.items():
            _gate.matrix(values, name)
        rows = None if y is None else np.zeros(len(y))
        X, _, options = self._problem(X, rows, sample_weight)
        return X, options | labels | {"family": Cox(self.ties)}

    def _keep(self, model: Model) -> None:
        self.model_, self.coef_, self.intercept_ = model, model.coef, 0.0
        self.gap_, self.n_iter_ = model.gap, model.n_iter

    def predict(self, X: Any, *, unseen: str = "error") -> Array:
        """Return the risk score ``X @ coef_``, which is higher for earlier events."""
        return self._linear_predictor(X, unseen)

    def predict_survival(
        self, X: Any, times: ArrayLike, strata: Any = None, *, unseen: str = "error"
    ) -> Array:
        """Return the chances of survival, as rows × times. See `proxfast.Model`."""
        # This holds X to the columns of the fit, which `model_` may not know.
        self.predict(X, unseen=unseen)
        return self.model_.predict_survival(X, times, strata, unseen=unseen)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        strata: Any = None,
    ) -> float:
        """Return Harrell's concordance, over the pairs that share a stratum."""
        self.predict(X)
        rows = {"sample_weight": sample_weight, "strata": strata}
        return self.model_.evaluate(X, _gate.matrix(y, "y"), **rows)["concordance"]


class CoxRegression(_ProportionalHazards):
    """Cox's proportional hazards model, with an elastic-net penalty.

    With ℓ the log partial likelihood, this minimises::

        −ℓ(β)/n + alpha·(l1_ratio·‖β‖₁ + (1 − l1_ratio)·‖β‖²/2)

    Parameters
    ----------
    alpha : float, default 0.01
        The strength of the penalty.
    l1_ratio : float, default 1.0
        From 0, a ridge, to 1, the lasso.
    ties : {"efron", "breslow"}, default "efron"
        How tied events are treated. scikit-survival's default is Breslow's way.
    standardize, penalty_factor, feature_groups, tol, max_iter
        As in `proxfast.fit`.

    Attributes
    ----------
    coef_ : ndarray, shape (p,)
        The log hazard ratios.
    model_ : proxfast.Model
        The fit, with its baseline hazards, and so the event times.
    gap_, n_iter_
        As in `ElasticNet`.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        ties: str = "efron",
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100_000,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.ties = ties
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups
        self.tol = tol
        self.max_iter = max_iter

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        strata: Any = None,
    ) -> Self:
        """Fit to a structured y of events and times, or any other of `proxfast.fit`."""
        X, options = self._survival_problem(X, y, sample_weight, strata=strata)
        self._keep(fit(X, y, self.alpha, l1_ratio=self.l1_ratio, **options))
        return self


class CoxRegressionCV(_ProportionalHazards, Search):
    """`CoxRegression` with the alpha and l1_ratio of the least mean held-out error.

    Parameters
    ----------
    l1_ratio : float or list of float, default 1.0
        The values to try, all on the same folds.
    alphas : int or array_like, default 100
        The values, or how many to space evenly in log.
    eps : float, default 1e-2
        The last alpha over the first, when `alphas` is a count.
    cv : int, splitter or iterable, default 5
        As in `proxfast.fit_cv`: a count shuffles, and spreads the events evenly.
    scoring : {"deviance", "concordance"}, default "deviance"
    random_state : int, RandomState or None, default 0
        Shuffles the rows or groups when `cv` is a count.
    n_jobs : int, optional
        The number of threads, by default as many as BLAS is allowed.
    ties, standardize, penalty_factor, feature_groups, tol, max_iter
        As in `CoxRegression`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen values.
    alphas_ : ndarray, shape (alphas,) or (l1_ratios, alphas)
    error_path_ : ndarray, shape (l1_ratios, alphas, folds)
        The deviance, or one minus the concordance, without the axes of length one.
    coef_, model_, gap_, n_iter_
        As in `CoxRegression`, on all the data.
    """

    __metadata_request__fit: ClassVar = {"strata": True, "groups": True}
    # It takes the groups itself, so routes nothing to its splitter.
    get_metadata_routing = LinearEstimator.get_metadata_routing

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 1.0,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-2,
        cv: Any = 5,
        scoring: str = "deviance",
        random_state: Any = 0,
        ties: str = "efron",
        standardize: bool = False,
        penalty_factor: Any = None,
        feature_groups: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100_000,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.ties = ties
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.feature_groups = feature_groups
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        strata: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty and fit. Each of the `groups` stays in one fold."""
        labels = {"strata": strata, "groups": groups}
        X, options = self._survival_problem(X, y, sample_weight, **labels)
        if X.shape[0] == 1:
            raise ValueError("cross-validation needs more than one sample")
        # Whatever is random or can be used up is settled once, for every l1_ratio.
        cv: Any = 5 if self.cv is None else self.cv
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        if hasattr(cv, "get_n_splits"):
            given = None if groups is None else _labels.label_array(groups, "groups")
            cv = cv.split(self._for_splitter(X), y, given)
        if hasattr(cv, "__next__"):
            cv = list(cv)
        options |= {"scoring": self.scoring, "random_state": seed}
        _, self.l1_ratio_, self.error_path_ = self._search(X, y, cv, options)
        return self

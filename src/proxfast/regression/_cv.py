"""Cross-validation of a path, relaxed or not."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _scalars
from proxfast._problem._grid import Grid
from proxfast._problem._options import OptionArguments
from proxfast._problem._validation import validate
from proxfast.regression._results import CrossValidation, Path
from proxfast.regression._sources import source_for
from proxfast.regression._warnings import warn_at_edge, warn_unconverged


def fit_cv(
    X: Any,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    cv: Any = 10,
    groups: ArrayLike | None = None,
    alpha_min_ratio: float | None = None,
    scoring: str | None = "deviance",
    relax: bool = False,
    random_state: Any = 0,
    **options: Unpack[OptionArguments],
) -> CrossValidation:
    """Fit a path, and choose alpha by cross-validation.

    Every fold is centred and standardised on its own rows, and all share one grid.
    With e the folds' errors and W their total weights, the mean error is Σ W·e / Σ W,
    and its standard error is √(Σ W·(e − mean)² / Σ W / (K − 1)). K counts the folds,
    but no more of them than fit in the data side by side, so repeats do not shrink it.

    Parameters
    ----------
    X, y, alphas, alpha_min_ratio
        As in `fit_path`, where a ridge's default grid spans the Hessian's spectrum.
    cv : int, array_like, splitter or iterable, default 10
        A number of folds, a fold label for each row, a scikit-learn splitter, or
        pairs of (train, test) row indices. A Dask X takes only the first two.
    groups : array_like, optional
        A label for each row, such as its patient. No fold scores a group to which it
        is fitted: a count deals whole groups, a splitter is given them, and any folds
        that split one are an error. With a Dask X, `cv` must be a count.
    scoring : str, default "deviance"
        The mean deviance, which for least squares is the mean squared error, or
        "mse", "mae", "error_rate" for classes, "auc" for two, or "concordance" for
        Cox. The last two are reported as one minus the score, so less is better.
    relax : bool, default False
        Also choose gamma from 0, 0.25, 0.5, 0.75 and 1, for the model
        gamma·(penalised fit) + (1 − gamma)·(unpenalised fit on its support).
    random_state : int or numpy.random.Generator, default 0
        Shuffles the rows or groups when `cv` is a number. Classes and events are
        stratified.
    **options
        As in `fit`.

    Returns
    -------
    CrossValidation

    Warns
    -----
    GridEdgeWarning
        If the least error is at the first or the last alpha.
    UserWarning
        If a training set lacks a class, or unpenalised features separate it.
    """
    result = cross_validate(
        X,
        y,
        alphas,
        cv=cv,
        groups=groups,
        alpha_min_ratio=alpha_min_ratio,
        scoring=scoring,
        relax=relax,
        random_state=random_state,
        **options,
    )
    warn_at_edge(result)
    return result


def cross_validate(
    X: Any,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    cv: Any = 10,
    groups: ArrayLike | None = None,
    alpha_min_ratio: float | None = None,
    scoring: str | None = "deviance",
    relax: bool = False,
    random_state: Any = 0,
    **options: Unpack[OptionArguments],
) -> CrossValidation:
    """Do `fit_cv`, with no warning for a choice at the edge of the grid."""
    grid = Grid(alphas, alpha_min_ratio)
    relax = _scalars.switch(relax, "relax")
    scoring = "deviance" if scoring is None else scoring
    if cv is None:
        raise TypeError("cv must be a count, fold labels or a splitter, not None")
    source = source_for(X, y, options, cv, groups)
    found = validate(source, grid, scoring, relax, random_state)
    warn_unconverged(found.gaps, source.options, "fits, over all folds and alphas,")
    path, *refits = (
        Path._of(
            found.alphas,
            solved,
            source.schema,
            source.options,
            source.n_passes,
            found.deviations,
            found.null_loss,
        )
        for solved in found.paths
    )
    for each in path, *refits:
        each.baseline = source.baseline(each.coef, each.reference)
    result = CrossValidation(
        path=path,
        gammas=found.gammas,
        mean_errors=found.mean_errors,
        standard_errors=found.standard_errors,
        scoring=scoring,
        refits=refits[0] if relax else None,
        all_fold_errors=found.fold_errors,
        reveals_rows=found.held_out.reveals_rows(),
        folds=found.held_out.folds,
    )
    if relax and path.baseline is not None:
        least, sparser = result.model("min"), result.model("1se")
        result.baseline = source.baseline(
            np.stack([least.coef, sparser.coef]), [least.reference, sparser.reference]
        )
    return result

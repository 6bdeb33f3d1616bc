"""One fit, and a path of them."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._inputs import _arrays, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast._problem import _data
from proxfast._problem._data import Features
from proxfast._problem._grid import Grid
from proxfast._problem._options import OptionArguments, Options, check_options
from proxfast._problem._rescue import rescued
from proxfast._problem._setup import (
    new_design,
    solve_path,
    start_engine,
    workspace_budget,
)
from proxfast._problem._work import Work, warn_unconverged
from proxfast.regression._results import Model, Path


def fit(
    X: Any, y: ArrayLike, alpha: float, **options: Unpack[OptionArguments]
) -> Model:
    """Fit a penalised regression, and certify it.

    With sample weights w and penalty factors v, this minimises::

        Σ wᵢ·loss(yᵢ, b₀ + xᵢ·β + offsetᵢ) / Σ wᵢ
            + alpha · Σ vⱼ·(l1_ratio·|βⱼ| + (1 − l1_ratio)·βⱼ²/2)

    The loss is half the family's deviance: ½(y − η)² for least squares.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, p)
        The features, of any real dtype. A Dask array or frame is fitted where it lies.
    y : array_like, shape (n,)
        The response: numbers, class labels of any kind, or counts. For Cox it is
        n × 2, with time and event, and under `multitask` n × tasks.
    alpha : float
        The strength of the penalty. Zero gives the unpenalised fit.
    family : {"gaussian", "logistic", "poisson", "multinomial", "cox"}
        The loss, by default "gaussian".
    l1_ratio : float, default 1.0
        From 1, the lasso, to 0, ridge.
    fit_intercept : bool, default True
        Whether to fit b₀, which is never penalised.
    standardize : bool, default False
        Penalise βⱼ times the weighted 1/n deviation of its column. Coefficients and
        bounds stay in the original units.
    sample_weight, offset : array_like, shape (n,), optional
        An integer weight is the same as a repeated row, except under Efron's ties.
        With k classes or tasks, `offset` may be n × k.
    penalty_factor : array_like, shape (p,), optional
        Taken as given: 0 leaves a feature free, and inf excludes it. With
        `feature_groups` it has an entry per group, by sorted label or in a mapping.
    bounds : (lower, upper), optional
        Each a number, one per feature, or None. (0, None) is the non-negative lasso.
    feature_groups : array_like, shape (p,), optional
        A label per feature. Each group's Σ|βⱼ| becomes √size·‖β_group‖₂.
    multitask : bool, default False
        Give all columns of y, or all classes, one support: |βⱼ| becomes the norm of
        feature j's coefficients.
    ties : {"efron", "breslow"}, default "efron"
        How Cox's partial likelihood treats tied events.
    start : Model, optional
        Coefficients to start from.
    tol : float, default 1e-6
        The bound on the relative duality gap.
    max_iter : int, default 100000
        The bound on inner solver steps for one alpha.
    n_threads : int, optional
        By default as many as BLAS is allowed.
    progress : bool, optional
        By default a bar shows after 2 s, in a terminal or notebook.

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If unpenalised features separate the data, so that no solution exists.

    Warns
    -----
    ConvergenceWarning
        If the gap is above `tol`.

    Examples
    --------
    >>> model = fit([[1, 1], [2, 0], [3, 0], [4, 1]], [2, 4, 6, 8], alpha=0.625)
    >>> model.coef, model.intercept
    (array([1.5, 0. ]), 1.25)
    """
    alpha = _scalars.number(alpha, "alpha")
    if _arrays.is_lazy(X):
        from proxfast import distributed

        path, checked = distributed.solve_path(X, y, Grid([alpha], None), options)
        warn_unconverged(path.gap, checked, "fits")
        return path[0]
    data, target, weights, checked = check_problem(X, y, options)
    n, p = data.matrix.shape
    design = new_design(data.matrix, weights, checked, workspace_budget(data.matrix))
    with Work(data, checked, 1, 10 * n * p) as team:
        engine = start_engine(design, target, checked, team, 1)
        alphas = np.array([alpha])
        solved = solve_path(engine, alphas, checked, data)
    if not solved.gaps[0] <= checked.tol:
        solved = rescued(solved, alphas, data, target, weights, checked)
    values, support, _, (intercept,), gaps, steps, work = solved
    family, gap = checked.family, gaps.item()
    coef = np.zeros((*family.output_shape, p))
    coef.put(support, values)
    if not gap <= checked.tol:
        warn_unconverged(gaps, checked, "fits")
    level: Any = intercept if family.output_shape else intercept.item()
    level, reference = (0.0, -level) if family.name == "cox" else (level, 0.0)
    return Model(
        coef,
        level,
        alpha,
        gap,
        gap <= checked.tol,
        steps.item(),
        data.names,
        checked.offset is not None,
        family.name,
        family.classes,
        None,
        reference,
        work.report(),
    )


def fit_path(
    X: Any,
    y: ArrayLike,
    alphas: int | ArrayLike = 100,
    *,
    alpha_min_ratio: float | None = None,
    **options: Unpack[OptionArguments],
) -> Path:
    """Fit the model of `fit` at many alphas, and certify each.

    Parameters
    ----------
    X, y
        As in `fit`.
    alphas : int or array_like, default 100
        The values, in any order, or how many to space evenly in log, down from the
        least alpha at which no penalised feature enters.
    alpha_min_ratio : float, optional
        The last alpha over the first, for a count: 1e-4, or 0.01 if n < p.
    **options
        As in `fit`.

    Returns
    -------
    Path
    """
    grid = Grid(alphas, alpha_min_ratio)
    if _arrays.is_lazy(X):
        from proxfast import distributed

        path, checked = distributed.solve_path(X, y, grid, options)
    else:
        path, checked = _solve_in_memory(X, y, grid, options)
    warn_unconverged(path.gap, checked, "alphas")
    return path


def _solve_in_memory(
    X: Any, y: ArrayLike, grid: Grid, options: OptionArguments
) -> tuple[Path, Options]:
    data, target, weights, checked = check_problem(X, y, options)
    design = new_design(data.matrix, weights, checked, workspace_budget(data.matrix))
    with Work(data, checked, grid.size, data.matrix.size) as team:
        engine = start_engine(design, target, checked, team, grid.size)
        values = grid.values(engine, design, checked.l1_ratio)
        solved = solve_path(engine, values, checked, data)
    solved = rescued(solved, values, data, target, weights, checked)
    return Path._from_engine(values, solved, data, checked), checked


def check_problem(
    X: Any, y: ArrayLike, options: OptionArguments
) -> tuple[Features, Array, Array | None, Options]:
    """Return X, the response, the weights and the options, all checked."""
    data = _data.features(X)
    n, p = data.matrix.shape
    y, options = check_rows(X, y, options)
    checked = check_options(options, y, p, data.names)
    if checked.family.outputs > 1:
        _rows.require_same_columns(
            checked.family.output_names(y), "y", offset=checked.offset
        )
    _data.require_room(n, p, checked.family.outputs)
    target = checked.family.response(y, checked.offset, n)
    weights = _data.weights(checked.sample_weight, n)
    if weights is not None:
        data.require_finite(np.flatnonzero(weights == 0))
    checked.family.require_fit(target, weights)
    return data, target, weights, checked


def check_rows(X: Any, y: Any, options: OptionArguments) -> tuple[Any, OptionArguments]:
    """Return y and the options, in memory, if their rows go with those of X."""
    weights: Any
    offset: Any
    weights, offset = options.get("sample_weight"), options.get("offset")
    if type(y) is np.ndarray and weights is None and offset is None:
        return y, options
    y, weights, offset = _rows.in_memory(X, y=y, sample_weight=weights, offset=offset)
    _rows.require_aligned(X=X, y=y, sample_weight=weights, offset=offset)
    return y, options | {"sample_weight": weights, "offset": offset}

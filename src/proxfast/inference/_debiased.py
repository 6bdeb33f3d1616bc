"""Intervals and p-values from the debiased lasso (Zhang and Zhang, 2014)."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._engine._solved import Work
from proxfast._errors import listed, warn
from proxfast._help import forwards
from proxfast._inputs import _arrays, _limits, _scalars
from proxfast._inputs._arrays import Array
from proxfast._options._options import DEFAULTS, OptionArguments, Options
from proxfast._problem._in_memory import InMemory
from proxfast.inference import _pilot
from proxfast.inference._nodewise import DEPENDENT, nodewise
from proxfast.inference._results import Debiased, shared_fields
from proxfast.inference._skew import tempered
from proxfast.regression._fit import fit
from proxfast.regression._sources import source_for
from proxfast.regression._warnings import warn_unconverged

OPTIONS = (
    *("family", "fit_intercept", "offset"),
    *("tol", "max_iter", "n_threads", "progress"),
)
LEAST_ROWS = 10
# The dense copies of X that are held at once.
COPIES = 4
# The columns most like a selected one, which the lasso may have taken it for.
NEIGHBOURS = 4
# The least noise, as a share of y's size. Below it, residuals are mere rounding.
LEAST_NOISE = 1e-12


@forwards({name: DEFAULTS[name] for name in OPTIONS}, fit)
def fit_debiased(
    X: Any, y: ArrayLike, level: float = 0.95, **options: Unpack[OptionArguments]
) -> Debiased:
    """Estimate every coefficient with an interval and a p-value, even if p > n.

    A lasso chooses a support, which is refitted to give β and the noise level σ. A
    lasso of each column xⱼ on the others leaves a residual, which is made orthogonal to
    the rest of the support, and is called zⱼ. Then::

        coefⱼ = βⱼ + zⱼ·(y − Xβ) / zⱼ·xⱼ        standard_errorⱼ = σ·‖zⱼ‖ / |zⱼ·xⱼ|

    A logistic model does the same on the weighted least squares of its Newton step,
    with σ = 1, and checks that step against the likelihood along zⱼ. With many rows for
    each column, the support is all of them. The intervals are approximate. They assume
    independent rows, a correct model with few sizeable coefficients and, for least
    squares, noise of one variance.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, p)
        In memory. It is copied to a dense array, and its units do not matter. Each
        level of a factor is compared with the first.
    y : array_like, shape (n,)
        Numbers, or labels of two classes.
    level : float, default 0.95
        The confidence level of the intervals.
    family : {"gaussian", "logistic"}, default "gaussian"
        The loss.

    Returns
    -------
    Debiased

    Warns
    -----
    UserWarning
        If columns are constant, or are copies or combinations of others. No data can
        tell their coefficients, so their results are NaN.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 100))
    >>> result = fit_debiased(X, 2 * X[:, 3] + rng.standard_normal(60))
    >>> np.flatnonzero(result.adjusted_p_value() < 0.05)
    array([3])
    """
    level = _scalars.share(level, "level")
    if level in (0, 1):
        raise ValueError(f"level must be strictly between 0 and 1, not {level:g}")
    source = _checked(X, y, options)
    checked, schema = source.options, source.schema
    is_reference = np.isinf(1 if (v := checked.penalty_factor) is None else v)
    columns, scales, features = _standardised(source, is_reference)
    n, response = columns.shape[1], source.problem.response
    own: Any = {
        name: getattr(checked, name) for name in ("tol", "max_iter", "n_threads")
    }
    for_nodes = Options(fit_intercept=False, progress=checked.progress, **own)
    own |= {"family": checked.target.family.name, "progress": False}
    own |= {"fit_intercept": checked.fit_intercept}

    if checked.target.is_quadratic:
        target, unit = _unit_response(response[0], checked.fit_intercept)
        support, fits = _pilot.choose_support(columns, target, own)
        freedom = n - len(support) - checked.fit_intercept
        left = target - _projected(target, np.linalg.qr(columns[support].T)[0])
        noise = max(np.linalg.norm(left) / np.sqrt(freedom), LEAST_NOISE)
    else:
        own["offset"], unit, noise, freedom = response[1], 1.0, 1.0, None
        support, fits = _pilot.choose_support(columns, response[0], own)
        logits, weights, target, refits = _pilot.firth(
            columns[support], response[0], own
        )
        fits += refits
        if checked.fit_intercept:
            columns -= np.average(columns, axis=1, weights=weights)[:, None]
        columns *= np.sqrt(weights)
        target, scales = target * np.sqrt(weights), scales * _normalise(columns)

    nodes = nodewise(columns, for_nodes)
    scores, slopes = _scores(columns, nodes.residuals, support)
    estimates = scores @ target / slopes
    spreads = np.linalg.norm(scores, axis=1) / np.abs(slopes)
    if not checked.target.is_quadratic:
        # A step from zero is too long where a rare column has more cases than expected.
        rest = np.setdiff1d(np.flatnonzero(np.isfinite(slopes)), support)
        shrinks, widenings = tempered(scores[rest], target, logits, weights)
        estimates[rest] *= shrinks
        spreads[rest] *= widenings
    coef, errors = np.full((2, schema.p), np.nan)
    coef[features] = estimates * (unit / scales)
    errors[features] = noise * spreads * (unit / scales)
    coef[np.flatnonzero(is_reference)] = 0
    if unknown := np.flatnonzero(np.isnan(coef)).tolist():
        warn(
            "these features are constant, or copies or combinations of others, so "
            f"their coefficients cannot be told and are NaN: {schema.listed(unknown)}"
        )
    gaps = np.concatenate([nodes.gaps, *(solved.gaps for solved in fits)])
    warn_unconverged(gaps, checked, "inner fits")
    work = Work.total([nodes.work, *(solved.work for solved in fits)])
    return Debiased(
        coef=coef,
        standard_error=errors,
        level=level,
        degrees_of_freedom=freedom,
        support=features[support],
        **shared_fields(schema, checked, gaps, work),
    )


def _checked(X: Any, y: Any, options: OptionArguments) -> InMemory:
    """Return the problem, with a reference level for each factor, or refuse it."""
    if refused := [name for name in options if name not in OPTIONS]:
        raise TypeError(
            f"fit_debiased does not take {listed(refused)}; its options are "
            f"{listed(list(OPTIONS))}"
        )
    source = source_for(X, y, options, asked=["fit_debiased"])
    assert isinstance(source, InMemory)
    outputs, (n, p) = source.options.target.outputs, source.problem.X.shape
    if outputs.grouped:
        raise ValueError("fit_debiased takes a class label for each row, not counts")
    if n < LEAST_ROWS:
        raise ValueError(f"fit_debiased needs at least {LEAST_ROWS} rows, not {n}")
    _limits.require_memory(8 * COPIES * n * p, "debiasing {} × {} features", n, p)
    source.problem.X.require_finite()
    source.take_references(unpenalised=True)
    return source


def _standardised(source: InMemory, is_reference: Any) -> tuple[Array, Array, Array]:
    """Return the varying columns as rows of mean square 1, their scales and places."""
    X = source.problem.X
    columns = np.array(X.toarray(np.arange(X.shape[0])).T, order="C")
    # Squares of the columns as they are could leave float64.
    sizes = np.abs(columns).max(axis=1)
    columns /= np.where(sizes > 0, sizes, 1)[:, None]
    if source.options.fit_intercept:
        columns -= columns.mean(axis=1, keepdims=True)
    varies = _root_mean_squares(columns) > source.schema.resolution(standardize=True)
    features = np.flatnonzero(varies & ~is_reference)
    if not len(features):
        raise ValueError("every column of X is constant")
    columns = columns[features]
    return columns, sizes[features] * _normalise(columns), features


def _unit_response(y: Array, centred: bool) -> tuple[Array, float]:
    """Return y, less any mean, over its largest size, and that size."""
    target = y - y.mean() if centred else y
    unit = float(np.abs(target).max())
    if unit <= 4 * _arrays.EPS * np.abs(y).max():
        raise ValueError("y is constant, so there is nothing to test")
    return target / unit, unit


def _root_mean_squares(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(rows, rows) / rows.shape[-1]))


def _normalise(rows: Array) -> Array:
    """Divide each row by its root mean square, in place, and return those."""
    sizes = _root_mean_squares(rows)
    rows /= sizes[:, None]
    return sizes


def _projected(rows: Array, basis: Array) -> Array:
    return np.asarray(rows @ basis @ basis.T)


def _scores(columns: Array, residuals: Array, support: Array) -> tuple[Array, Array]:
    """Return z and z·x for each column x. The second is NaN if it has no z.

    As z is orthogonal to the rest of the support, z·y / z·x is β + z·(y − Xβ) / z·x.
    """
    n = columns.shape[1]
    basis, R = np.linalg.qr(columns[support].T)
    # What each column of the support adds to the span of the others.
    additions = np.linalg.solve(R, basis.T)
    additions /= np.linalg.norm(additions, axis=1, keepdims=True)
    scores = residuals - _projected(residuals, basis)
    # What the support spans may stand in for a member, however unlike it is.
    left = _root_mean_squares(columns - _projected(columns, basis))
    spanned = np.setdiff1d(np.flatnonzero(left <= DEPENDENT), support)
    for j, addition in zip(support, additions, strict=True):
        likeness = np.abs(columns @ columns[j])
        likeness[support] = -1
        near = np.argsort(-likeness)[: min(NEIGHBOURS, n // LEAST_ROWS)]
        near = np.union1d(near[likeness[near] >= 0], spanned)
        rows = np.vstack([residuals[j], columns[near]])
        rows -= _projected(rows, basis) - _projected(rows, addition[:, None])
        directions, lengths, _ = np.linalg.svd(rows[1:].T, full_matrices=False)
        directions = directions[:, lengths > DEPENDENT * np.sqrt(n)]
        scores[j] = rows[0] - _projected(rows[0], directions)
    sizes = _root_mean_squares(scores)
    return scores, np.where(sizes > DEPENDENT, np.vecdot(scores, columns), np.nan)

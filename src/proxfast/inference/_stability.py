"""Stability selection by complementary pairs (Shah and Samworth, 2013)."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from proxfast._engine._solved import Solved, Work
from proxfast._errors import warn
from proxfast._help import forwards
from proxfast._inputs import _scalars
from proxfast._inputs._arrays import Array
from proxfast._matrix._schema import Schema
from proxfast._options._norms import GroupNorm
from proxfast._options._options import DEFAULTS, OptionArguments, Options
from proxfast._problem._grid import Grid
from proxfast._problem._in_memory import InMemory
from proxfast._problem._source import Demands, Solver
from proxfast.inference._bounds import ASSUMPTIONS, false_selections, most_features
from proxfast.inference._results import Stability, shared_fields
from proxfast.regression._fit import fit
from proxfast.regression._sources import source_for
from proxfast.regression._warnings import warn_unconverged

GRID = Grid(100, None)


@forwards(DEFAULTS | {"standardize": True}, fit)
def fit_stability(
    X: Any,
    y: ArrayLike,
    expected_false: float = 1.0,
    *,
    threshold: float = 0.75,
    pairs: int = 50,
    assumption: str = "unimodal",
    groups: ArrayLike | None = None,
    random_state: Any = 0,
    **options: Unpack[OptionArguments],
) -> Stability:
    """Select the features that enter the path early in most halves of the rows.

    The rows are split in two, `pairs` times, and each half chooses the first q of the p
    penalised features to enter its path. With τ the threshold, the expected number of
    false selections is at most q²/(p·(2τ − 1)), or about half of that if frequencies
    are unimodal (Shah and Samworth, 2013). q is the largest, up to p/2, that keeps this
    within `expected_false`. Each of the `feature_groups` counts as one feature, as
    does a factor of two levels. Unpenalised features count towards neither p nor q.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, p)
        The features, in memory.
    expected_false : float, default 1.0
        The most false selections to allow, on average. A feature counts as false if a
        half chooses it no more often than at random, with probability q/p.
    threshold : float, default 0.75
        The share of the halves that must choose a feature, above 0.5.
    pairs : int, default 50
        The number of splits. Classes and events are stratified.
    assumption : {"unimodal", "none"}, default "unimodal"
        What the bound assumes of the share of pairs that choose a false feature twice.
    groups : array_like, optional
        A label for each row, such as its patient. A group stays in one half.
    random_state : int or numpy.random.Generator, default 0
        Draws the halves.
    standardize : bool, default True
        Penalise βⱼ times its column's deviation. Otherwise noise in large units is
        chosen every time.

    Returns
    -------
    Stability

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((100, 40))
    >>> fit_stability(X, X[:, 3] - X[:, 7] + rng.standard_normal(100)).selected
    [3, 7]
    """
    expected_false = _scalars.number(expected_false, "expected_false", positive=True)
    threshold = _scalars.share(threshold, "threshold")
    if threshold <= 0.5:
        raise ValueError(f"threshold must be above 0.5, not {threshold}")
    pairs = _scalars.count(pairs, "pairs", minimum=1)
    rule = threshold, pairs, _scalars.one_of(assumption, "assumption", ASSUMPTIONS)

    given: OptionArguments = {"standardize": True, **options}
    source = source_for(X, y, given, 2, groups, asked=["fit_stability"])
    assert isinstance(source, InMemory)
    _require_halves(source)
    source.take_references(unpenalised=False)
    checked = source.options._replace(start=None)

    # The training sets of two folds are a complementary pair.
    demands = Demands(repeats=pairs)
    with source.folds(random_state, "deviance", GRID.size, 1, demands) as folds:
        whole = folds.solver(None, checked)
        whole.existing_path(GRID.values(whole)[:1], source.schema)
        can_compete = _can_compete(checked, whole.deviations())
        codes = _candidates(checked, source.schema, can_compete)
        competes = np.bincount(codes, can_compete) > 0
        p = int(competes.sum())
        q = most_features(expected_false, p, *rule)

        def task(half: int, worker: int) -> tuple[Array, Array, Work]:
            solver = folds.solver(half, checked)
            chosen, solved = _first_to_enter(solver, codes, competes, q)
            folds.team.add_progress(GRID.size - len(solved.ends))
            return chosen, solved.gaps, solved.work

        chosen, gaps, works = zip(*folds.team.map(task, 2 * pairs), strict=True)
    if separated := sum(bool(np.isinf(each).any()) for each in gaps):
        free, advice = "unpenalised features", "penalise those features, or bound them"
        if checked.concave_penalty:
            free = f"features that {checked.concave_penalty} does not hold back"
            advice = "add a ridge, with l1_ratio below 1"
        warn(
            f"{free} separate y in {separated} of the {2 * pairs} halves, which chose "
            f"no more; {advice}"
        )
    solved_gaps = np.concatenate([each[~np.isinf(each)] for each in gaps])
    warn_unconverged(solved_gaps, checked, "fits, over all halves and alphas,")
    counts = np.bincount(np.concatenate(chosen), minlength=len(competes))
    return Stability(
        frequency=counts[codes] / (2 * pairs),
        feature_groups=codes,
        threshold=threshold,
        expected_false=false_selections(q, p, *rule),
        max_features=q,
        pairs=pairs,
        **shared_fields(source.schema, checked, solved_gaps, Work.total(works)),
    )


def _require_halves(source: InMemory) -> None:
    """Refuse data of which a half would be a single row, or a single group."""
    (X, _, weights, *_), groups = source.problem, source.groups
    units = np.arange(X.shape[0]) if groups is None else groups.codes
    if (count := len(np.unique(units if weights is None else units[weights > 0]))) < 4:
        what = "rows" if groups is None else "groups"
        raise ValueError(f"fit_stability needs at least 4 {what} to halve, not {count}")


def _candidates(options: Options, schema: Schema, can_compete: Array) -> Array:
    """Return a number for each feature, shared by those that are chosen together.

    Either level of a two-level factor stands for both, so they would split its votes.
    """
    if isinstance(options.norm, GroupNorm):
        return options.norm.codes
    codes = np.arange(schema.p)
    for part in schema.factors().values():
        if len(levels := codes[part][can_compete[part]]) == 2:
            codes[levels] = levels[0]
    return np.unique(codes, return_inverse=True)[1]


def _can_compete(options: Options, deviations: Array) -> Array:
    """Mark the features that the penalty decides on. Others would flatter the bound."""
    factor, (lower, upper) = options.penalty_factor, options.bounds
    competes = deviations > 0
    if factor is not None:
        competes &= (factor > 0) & (factor < np.inf)
    if lower is not None and upper is not None:
        competes &= (lower <= 0) & (upper >= 0) & (lower < upper)
    return competes


def _first_to_enter(
    solver: Solver, codes: Array, competes: Array, q: int
) -> tuple[Array, Solved]:
    """Return the first q competing groups to enter, with any others, and the path.

    The grid is the half's own, so that its choice owes nothing to the other half.
    """
    entered, parts = np.zeros(len(competes), bool), []
    for solved in solver.stretches(GRID.values(solver)):
        parts.append(solved)
        steps = np.arange(len(solved.ends)).repeat(np.diff(solved.ends, prepend=0))
        features = solved.features % len(codes)
        # Of those that enter between two alphas, the larger count as earlier.
        sizes = np.abs(solved.values) * solver.deviations()[features]
        order = np.lexsort((-sizes, steps))
        arrivals = codes[features[order[np.isfinite(solved.gaps[steps])]]]
        arrivals = arrivals[np.sort(np.unique(arrivals, return_index=True)[1])]
        arrivals = arrivals[~entered[arrivals]]
        room = q - np.count_nonzero(entered & competes)
        rivals = competes[arrivals]
        entered[arrivals[~rivals]] = entered[arrivals[rivals][:room]] = True
        if rivals.sum() >= room or solver.separating is not None:
            break
    return np.flatnonzero(entered), Solved.joined(parts)

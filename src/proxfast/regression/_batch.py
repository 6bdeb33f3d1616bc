"""Many fits at once: responses on one X, or a stack of separate problems."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from proxfast._batch._solve import SolvedBatch
from proxfast._help import forwards
from proxfast._options._options import DEFAULTS, OptionArguments
from proxfast.regression._fit import fit
from proxfast.regression._results import Batch
from proxfast.regression._sources import solve_batch
from proxfast.regression._warnings import warn_unconverged


@forwards(DEFAULTS, fit)
def fit_batch(
    X: Any, Y: Any, alpha: ArrayLike, **options: Unpack[OptionArguments]
) -> Batch:
    """Fit the model of `fit` to many responses, over threads, and certify each.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame
        Shared by all problems, with shape (n, p), or stacked, (problems, n, p).
    Y : array_like or data frame
        Shape (n, problems) for a shared X, and (problems, n) for a stacked one. Cox,
        `multitask` and counts of classes add a last axis, as in `fit`. If X or Y
        is a Dask collection, blocks of problems go to its workers.
    alpha : float or array_like, shape (problems,)
        The strength of the penalty, for all problems or for each.
    sample_weight, offset, exposure : array_like, optional
        As in `fit`, with shape (n,) or that of `Y`. With k classes or tasks, `offset`
        is (n, k), or has k on a third axis.
    strata : array_like or data frame, optional
        For Cox, a label for each row, or several columns. All problems share them.

    Returns
    -------
    Batch
        A problem that misses `tol` is flagged in `converged`, and spoils no other.
    """
    return as_batch(solve_batch(X, Y, alpha, options))


def as_batch(found: SolvedBatch) -> Batch:
    """Return the result, with a warning if any problem missed the tolerance."""
    warn_unconverged(found.solved.gaps, found.options, "problems")
    batch = Batch._of(*found[:5])
    batch.baseline = found.baseline
    return batch

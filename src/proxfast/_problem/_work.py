"""What surrounds the fits of one call: threads, progress, errors and the warning."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from proxfast._errors import ConvergenceWarning, warn
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import NonFiniteColumn
from proxfast._problem._data import Features
from proxfast._problem._options import Options
from proxfast._runtime._progress import Progress
from proxfast._runtime._team import Team
from proxfast._runtime._threads import team_of

# Entries of X times fits, below which starting threads costs more than it saves.
THREADED_WORK = 2_000_000
# Below this, BLAS starts none either, and holding it would cost as much as the fit.
SMALL_WORK = 200_000


class Work:
    """The team for some fits of a given size, with their progress bar, as a context."""

    def __init__(self, X: Features, options: Options, fits: int, size: int) -> None:
        self.X, self.options, self.fits, self.work = X, options, fits, fits * size
        self.stack: ExitStack | None = None

    def __enter__(self) -> Team:
        if self.work < SMALL_WORK and not self.options.progress:
            return Team(1)
        self.stack = ExitStack()
        threads = self.options.n_threads if self.work > THREADED_WORK else 1
        team = self.stack.enter_context(team_of(threads))
        team.report = self.stack.enter_context(
            Progress(self.fits, self.options.progress)
        )
        return team

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if self.stack is not None:
            self.stack.__exit__(kind, error, traceback)
        if isinstance(error, NonFiniteColumn):
            raise self.X.not_finite(error.args[0]) from None


def warn_unconverged(gaps: Array, options: Options, what: str) -> None:
    """Warn if any gap is above the tolerance."""
    missed = np.count_nonzero(~(gaps <= options.tol))
    if missed:
        warn(
            f"{missed} of {gaps.size} {what} stopped with a duality gap of up to "
            f"{gaps.max():.2g}, above tol={options.tol:g}. Either max_iter="
            f"{options.max_iter} is too small, or the columns are too nearly dependent "
            "for float64 at this alpha and tol"
            + (", or unpenalised features separate y" if gaps.max() == np.inf else ""),
            ConvergenceWarning,
        )

"""What surrounds the fits of one call: threads, progress and the errors of X."""

from contextlib import ExitStack
from typing import Any

from proxfast._matrix._design import NonFiniteColumn
from proxfast._matrix._matrix import Matrix
from proxfast._options._options import Options
from proxfast._problem import _tuning
from proxfast._runtime._progress import Progress
from proxfast._runtime._team import Team
from proxfast._runtime._threads import team_of
from proxfast._runtime._workspace import recycle_large_blocks


class Running:
    """The team for some fits, each of which costs as much as `size` entries of X."""

    def __init__(self, X: Matrix, options: Options, fits: int, size: int) -> None:
        self.X, self.options, self.fits, self.work = X, options, fits, fits * size
        self.stack: ExitStack | None = None

    def __enter__(self) -> Team:
        if self.work < _tuning.SMALL_WORK and not self.options.progress:
            return Team(1)
        recycle_large_blocks()
        self.stack = ExitStack()
        threads = self.options.n_threads if self.work > _tuning.THREADED_WORK else 1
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

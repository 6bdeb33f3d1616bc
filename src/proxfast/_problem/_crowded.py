"""A lone alpha on a tall X, for which only trying tells if a Gram matrix pays."""

from collections.abc import Callable
from functools import partial

from proxfast._engine._path import Engine, Outgrown
from proxfast._engine._solved import Solved, Work
from proxfast._inputs._arrays import Array
from proxfast._matrix._design import Design
from proxfast._problem import _tuning
from proxfast._problem._problem import Problem, affords_gram
from proxfast._problem._source import EngineSolver
from proxfast._runtime._team import Team


def suits(problem: Problem, design: Design, n_alphas: int) -> bool:
    """Return whether a Gram matrix could serve, but would not be formed at once."""
    return (
        n_alphas == 1
        and design.n * design.p > _tuning.CROWDED_ENTRIES
        and design.n >= _tuning.CROWDED_ROWS_PER_COLUMN * design.p
        and affords_gram(problem.X, design, problem.options)
        and not problem.wants_gram(design, n_alphas)
    )


class GramIfCrowded(EngineSolver):
    """Tries a working set, and starts afresh by a Gram matrix if most columns enter."""

    def __init__(
        self, start: Callable[[], Engine], design: Design, problem: Problem, team: Team
    ) -> None:
        super().__init__(start, design, problem.options, problem)
        self.team = team

    def path(self, alphas: Array) -> Solved:
        assert self.problem is not None
        self.engine.may_outgrow = len(alphas) == 1
        try:
            return super().path(alphas)
        except Outgrown as outgrown:
            (spent,) = outgrown.args
        finally:
            self.engine.may_outgrow = False
        # Nothing may keep the old design, which has had its share of the budget.
        self.started, self.design = None, self.problem.design()
        self.start = partial(
            self.problem.start, self.design, self.team, _tuning.GRAM_ALPHAS
        )
        solved = super().path(alphas)
        return solved._replace(work=Work.total([spent, solved.work]))

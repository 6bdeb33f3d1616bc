"""The lasso of every column on all the others, as one batch on one design."""

from typing import NamedTuple

import numpy as np

from proxfast._engine._path import solve_each
from proxfast._engine._solved import Work
from proxfast._inputs._arrays import Array
from proxfast._matrix._dense_matrix import DenseMatrix
from proxfast._matrix._moments import Moments
from proxfast._matrix._schema import Schema
from proxfast._options._options import Options
from proxfast._problem import _tuning
from proxfast._problem._problem import Engines, affords_gram, new_design
from proxfast._problem._running import Running

# A node's alpha is this many standard errors of a correlation with its residual.
PENALTY = 1.0
# The node is solved again only if that would take its alpha below this share.
SETTLED = 0.7
# A column with less than this share of its norm left is a combination of others.
DEPENDENT = 1e-5


class Nodewise(NamedTuple):
    """What the other columns leave of each, as p × n, with every fit's gap."""

    residuals: Array
    gaps: Array
    work: Work


def nodewise(columns: Array, options: Options) -> Nodewise:
    """Regress each row of `columns`, whose mean square is 1, on the other rows.

    Each alpha is PENALTY·τ/√n, where τ = √n·‖residual‖/(n − non-zeros) is the error
    that generalised cross-validation expects on new rows. It starts from τ = 1.
    """
    p, n = columns.shape
    X = DenseMatrix(columns.T, Schema(p), "X")
    design = new_design(X, None, options, X.budget)
    residuals = np.empty((p, n))
    with Running(X, options, p, X.pass_cost) as team:
        # A row of a wide X's Gram matrix per feature is more to read than X itself.
        has_gram = n >= p and affords_gram(X, design, options)
        if has_gram:
            Moments.of([design], None, team)[0].install(design)
        # A node changes its engine's weights while it is solved, so none are shared.
        makers = [Engines(design, options) for _ in range(team.size)]
        makers[0].weights.prepare(team)
        engines = [maker.new(team, team.size) for maker in makers]
        size = _tuning.LARGEST_CHUNK

        def task(index: int, worker: int) -> tuple[Array, Work]:
            nodes = np.arange(index * size, min(index * size + size, p))
            errors, start, rounds = np.ones(len(nodes)), None, []
            while len(nodes):
                own, alphas = columns[nodes], PENALTY * errors / np.sqrt(n)
                products = design.products(own, team) if has_gram else None
                each = [engines[worker]] * len(nodes)
                solved = solve_each(each, own, products, alphas, start, nodes)
                rounds.append(solved)
                coef = solved.coef(p)
                residuals[nodes] = left = own - coef @ columns
                spread = np.sqrt(np.mean(left**2, axis=1))
                expected = spread * n / np.maximum(n - np.diff(coef.indptr), 1)
                again = (expected < SETTLED * errors) & (spread > DEPENDENT)
                nodes, errors = nodes[again], expected[again]
                start = np.zeros((len(nodes), p + 1))
                start[:, :p] = coef[again].toarray()
                team.add_progress(-len(nodes))
            gaps = np.concatenate([solved.gaps for solved in rounds])
            return gaps, Work.total(solved.work for solved in rounds)

        gaps, works = zip(*team.map(task, -(-p // size)), strict=True)
    return Nodewise(residuals, np.concatenate(gaps), Work.total(works))

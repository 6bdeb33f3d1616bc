"""adelie. Its own cross-validation takes neither folds nor a grid, so we loop."""

import adelie
import scipy.sparse

from benchmarks.races.exchange import Answer


def path(X, y, alphas, tol, threads):
    if scipy.sparse.issparse(X):
        X = adelie.matrix.sparse(X, n_threads=threads)
    state = adelie.grpnet(
        X,
        adelie.glm.gaussian(y),
        lmda_path=alphas,
        intercept=False,
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
        **({} if tol is None else {"tol": tol, "max_iters": 100_000_000}),
    )
    return lambda: Answer(state.betas)

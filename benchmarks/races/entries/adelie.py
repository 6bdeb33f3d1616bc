"""adelie. Its own cross-validation takes neither folds nor a grid, so we loop."""

import adelie
import numpy as np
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


def describe(problem):
    """Return the loss, and the options that give the penalty."""
    y, p, glm = problem.y, problem.X.shape[1], adelie.glm
    match problem.kind:
        case "logistic":
            return glm.binomial(y), {}
        case "poisson":
            return glm.poisson(y), {}
        case "cox":
            ties = problem.options["ties"]
            return glm.cox(np.zeros(len(y)), *y.T, tie_method=ties), {}
        case "group":
            starts = np.unique(problem.options["feature_groups"], return_index=True)[1]
            return glm.gaussian(y), {"groups": starts}
        case "multitask":
            return glm.multigaussian(np.ascontiguousarray(y)), {"penalty": np.ones(p)}


def model_path(problem, tol, threads):
    """Its multinomial penalty always groups the classes, so that is not raced."""
    loss, options = describe(problem)
    if tol is not None:
        options |= {"tol": tol, "irls_tol": tol, "max_iters": 100_000_000}
    state = adelie.grpnet(
        problem.X,
        loss,
        # Its loss is a mean over the tasks too.
        lmda_path=problem.alphas / (loss.y.shape[1] if loss.is_multi else 1),
        intercept=problem.options.get("fit_intercept", False),
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
        **options,
    )
    return lambda: Answer(state.betas, state.intercepts)


def everyday(problem, solver, tol, threads):
    options, y, glm = problem.options, problem.y, adelie.glm
    family, p = options["family"], problem.X.shape[1]
    weights = {"weights": None if problem.weights is None else problem.weights.copy()}
    if family == "multinomial":
        loss = glm.multinomial(np.eye(int(y.max()) + 1)[y.astype(int)], **weights)
    elif family == "cox":
        stop, event, *more = y.T.copy()
        start, strata = more or np.zeros((2, len(y)))
        strata, ties = strata.astype(int), options["ties"]
        loss = glm.cox(start, stop, event, strata=strata, tie_method=ties)
    elif options.get("multitask"):
        loss = glm.multigaussian(y, **weights)
    else:
        name = "binomial" if family == "logistic" else family
        loss = getattr(glm, name)(y, **weights)
    starts = np.arange(p)
    if "feature_groups" in options:
        starts = np.unique(options["feature_groups"], return_index=True)[1]
    extra = {"groups": starts, "penalty": np.ones(len(starts))}
    # Its factors weigh the ridge too, so the groups' one size goes into the mix.
    lasso = options["l1_ratio"] * np.sqrt(p / len(starts))
    total = lasso + 1 - options["l1_ratio"]
    if "bounds" in options:
        lower, upper = options["bounds"]
        box = np.array([[lower], [np.inf if upper is None else upper]], dtype=float)
        extra["constraints"] = [adelie.constraint.box(*box) for _ in range(p)]
    if tol is not None:
        extra |= {"tol": tol, "irls_tol": tol, "max_iters": 100_000_000}
    if scipy.sparse.issparse(problem.X):
        X = adelie.matrix.sparse(problem.X.tocsc(), n_threads=threads)
    else:
        X = np.asfortranarray(problem.X, dtype=float)
    state = adelie.grpnet(
        X,
        loss,
        alpha=lasso / total,
        lmda_path=total * problem.alphas / (loss.y.shape[1] if loss.is_multi else 1),
        intercept=options.get("fit_intercept", False),
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
        **extra,
    )
    return Answer(state.betas, state.intercepts)

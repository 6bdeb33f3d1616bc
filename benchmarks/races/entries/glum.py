"""glum's iteratively reweighted least squares, which warm-starts a path itself."""

import numpy as np
from glum import GeneralizedLinearRegressor

from benchmarks.races.exchange import Answer

FAMILIES = {"gaussian": "normal", "logistic": "binomial", "tweedie": "tweedie (1.5)"}
TAKES_FACTORS = True


def everyday(problem, solver, tol, threads):
    options, X, alphas = problem.options, problem.X, problem.alphas
    extra = {} if tol is None else {"gradient_tol": tol, "max_iter": 10_000}
    bounds = options.get("bounds", (None, None))
    for name, bound in zip(("lower_bounds", "upper_bounds"), bounds, strict=True):
        if bound is not None:
            extra[name] = np.full(X.shape[1], float(bound))
    path = len(alphas) > 1
    model = GeneralizedLinearRegressor(
        family=FAMILIES.get(options["family"], options["family"]),
        alpha=list(alphas) if path else alphas[0],
        alpha_search=path,
        l1_ratio=options["l1_ratio"],
        fit_intercept=options["fit_intercept"],
        **extra,
    )
    if problem.layout == "float32":  # In single precision it stalls short of the limit.
        X = X.astype(float)
    model.fit(X, problem.y, sample_weight=problem.weights)
    if path:
        return Answer(model.coef_path_, model.intercept_path_)
    return Answer(model.coef_[None], [model.intercept_])

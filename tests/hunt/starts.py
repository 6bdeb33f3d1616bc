"""Models to start from, none of which may change the answer."""

from dataclasses import replace

import numpy as np

import proxfast as pf

STARTS = ("larger alpha", "smaller alpha", "other data", "tiny", "huge", "noise")


def start_from(kind, dice, problem, form, alpha):
    """Return a model of this kind, for a fit at alpha."""
    if kind == "other data":
        problem = replace(problem, X=dice.permutation(problem.X))
    alpha *= {"larger alpha": 10, "smaller alpha": 0.1}.get(kind, 1)
    model = form.call(pf.fit, problem, alpha, max_iter=300)
    match kind:
        case "tiny":
            return replace(model, coef=model.coef * dice.pick(1e-8, 1e-17, 1e-310))
        case "huge":
            size = dice.pick(30, -1e3, 1e8, 1e30, 1e200)
            intercept = model.intercept * dice.pick(1, size)
            return replace(model, coef=model.coef * size, intercept=intercept)
        case "noise":  # It heeds no bound, exclusion or absence of an intercept.
            coef = dice.standard_normal(np.shape(model.coef))
            return replace(model, coef=coef, intercept=model.intercept + 1)
    return model

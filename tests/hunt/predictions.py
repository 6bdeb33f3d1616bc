"""What a model should predict, by NumPy."""

import numpy as np

from hunt.losses import LONG, LOSSES, log_sum_exp


def predictor(problem, model):
    """Return η on the problem's rows, as n × k."""
    coef = np.atleast_2d(model.coef).T.astype(LONG)
    return problem.X.astype(LONG) @ coef + model.intercept + problem.offset


@np.errstate(all="ignore")
def expected(problem, new, model, classes):
    """Return what each method should give on new rows, and how far off it may be."""
    eta = predictor(new, model)
    sizes = abs(problem.X.astype(float)) @ abs(np.atleast_2d(model.coef)).T
    slack = 1e-13 * (sizes + abs(model.intercept) + abs(problem.offset)).max()
    shape = len(eta), *np.shape(model.intercept)
    answers = {"linear_predictor": (eta.reshape(shape), slack)}
    if problem.has_classes:
        table = np.c_[0 * eta, eta] if problem.family == "logistic" else eta
        answers["predict_proba"] = np.exp(table - log_sum_exp(table)), slack + 1e-14
        if np.diff(np.sort(table)[:, -2:]).min() > 2 * slack:
            answers["predict"] = np.take(classes, table.argmax(axis=1)), None
        return answers
    if problem.family == "cox":
        mean = np.exp(eta - np.average(predictor(problem, model), 0, problem.weights))
    else:
        mean = LOSSES[problem.family](new.y, None).mean(eta)
    mean = mean.astype(float).reshape(shape)
    if problem.family not in ("gaussian", "huber"):
        slack = (4 * slack + 1e-14) * mean + 1e-300
    return answers | {"predict": (mean, slack)}


@np.errstate(invalid="ignore")
def agree(given, right, slack):
    if given.shape != right.shape:
        return False
    equal = given == right
    return (equal if slack is None else equal | (abs(given - right) <= slack)).all()


def check_predictions(problem, form, fits, index=None):
    """Yield the faults of a model, or of one among several, on the rows reversed."""
    model = fits if index is None else fits[index]
    classes = form.classes(problem) if problem.has_classes else None
    if model.feature_names != form.names:
        yield "wrong answer", f"the features are named {model.feature_names}"
    if classes and list(model.classes) != classes:
        yield "wrong answer", f"the classes are {model.classes}, not {classes}"
    new = problem.rows(slice(None, None, -1))
    X, offset = form.matrix(new.X), form.options(new).get("offset")
    for method, (right, slack) in expected(problem, new, model, classes).items():
        # On a row without weight, a mean may truly be too large for float64.
        with np.errstate(over="ignore"):
            given = getattr(fits, method)(X, offset)
        given = given if index is None else given[:, index]
        if not agree(given, right, slack):
            yield "wrong answer", f"{method} gives {given[0]}, … for {right[0]}, …"

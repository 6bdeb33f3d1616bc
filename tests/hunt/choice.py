"""What a cross-validation should conclude from its folds' errors."""

import numpy as np


def standard_error(errors, shares):
    mean = np.average(errors, 0, shares)
    return np.sqrt(np.average((errors - mean) ** 2, 0, shares) / (len(errors) - 1))


def check_summary(cv, shares, repeats):
    """Yield the faults of the mean errors and their standard errors."""
    if not np.isfinite(cv.mean_errors[-1]).all():
        yield "wrong answer", f"the curve is not finite: {cv.mean_errors[-1]}"
    finite = np.isfinite(cv.all_fold_errors).all(axis=0)
    errors = cv.all_fold_errors[:, finite].astype(np.longdouble)
    mean, slack = np.average(errors, 0, shares), 1e-9 * abs(errors).max(axis=0)
    close = abs(cv.mean_errors[finite] - mean) <= slack
    if not (close.all() and np.isposinf(cv.mean_errors[~finite]).all()):
        yield "wrong answer", "mean_errors is not the weighted mean of the folds'"
    if not repeats or len(errors) == 1:
        return
    # Repeats tell nothing new of the data, so the error stays that of one round.
    rounds = np.split(errors, repeats), np.split(shares, repeats)
    low = np.min(list(map(standard_error, *rounds)), axis=0)
    high = standard_error(errors, shares)
    high *= np.sqrt((len(errors) - 1) / (len(errors) / repeats - 1))
    given = cv.standard_errors[finite]
    if (wrong := ~((low - slack <= given) & (given <= high + slack))).any():
        detail = (
            f"{given[wrong][0]:.6g}, not {low[wrong][0]:.6g} to {high[wrong][0]:.6g}"
        )
        yield "wrong answer", f"a standard error is {detail}"


def check_choice(cv):
    """Yield the faults of both rules, and of the models that they give."""
    errors, alphas, gammas = cv.mean_errors, cv.path.alphas, cv.gammas
    # Of the models that are good enough, the one with most penalty and least refit.
    cells = [(g, a) for a in range(len(alphas)) for g in reversed(range(len(gammas)))]
    limit = errors.min() + 1e-8 * abs(errors.min())
    for rule in ("min", "1se"):
        g, a = next(cell for cell in cells if errors[cell] <= limit)
        chosen = getattr(cv, f"alpha_{rule}"), getattr(cv, f"gamma_{rule}")
        if chosen != (alphas[a], gammas[g]):
            yield "wrong answer", f"{rule} chose {chosen}, not {alphas[a], gammas[g]}"
        model, penalised = cv.model(rule), cv.path[a]
        refit = penalised if gammas[g] == 1 else cv.refits[a]
        for name in ("coef", "intercept"):
            ends = np.array([getattr(penalised, name), getattr(refit, name)])
            right = gammas[g] * ends[0] + (1 - gammas[g]) * ends[1]
            if not np.all(
                abs(getattr(model, name) - right) <= 1e-14 * abs(ends).max(0)
            ):
                yield "wrong answer", f"the {name} of model({rule!r}) is no such blend"
        if model.gap != max(penalised.gap, refit.gap):
            yield "wrong answer", f"model({rule!r}) has not the larger of two gaps"
        limit += np.nan_to_num(cv.standard_errors[g, a])


def check_ending(path, alphas, limit):
    """Yield the faults of a path that `max_features` may have ended."""
    if not np.array_equal(path.alphas, alphas[: len(path)]):
        yield "wrong answer", f"the path has the alphas {path.alphas}"
    is_short = len(path) < len(alphas)
    if path.max_features != (limit if is_short else None) or (is_short and not limit):
        yield "wrong answer", f"{path} does not say why it ends"
    if limit and max(len(model.selected) for model in path) > limit:
        yield "wrong answer", f"{path} has more than {limit} features"


def check_out_of_fold(problem, cv):
    """Yield the faults of the predictions, which for least squares give the error."""
    folds = np.atleast_2d(cv.folds)
    found, scored = cv.out_of_fold().reshape(*folds.shape, -1), folds >= 0
    if not np.array_equal(np.isnan(found).any(axis=-1), ~scored):
        yield "wrong answer", "other rows are predicted than were scored"
    if problem.family == "gaussian":
        y, power = (
            problem.y.reshape(len(problem.y), -1),
            1 if cv.scoring == "mae" else 2,
        )
        misses = (abs(found - y) ** power).sum(axis=-1)[scored]
        error = np.average(misses, weights=(problem.weights * scored)[scored])
        given, right = np.array([error, cv.mean_error.min()]) ** (1 / power)
        # No float64 prediction is more exact than the terms that it is a sum of.
        terms = abs(problem.X.astype(float)).max(axis=0) @ abs(cv.model().coef).T
        rounding = 4 * np.finfo(float).eps * terms.sum()
        if abs(given - right) > 1e-5 * right + 1e-9 * abs(y).max() + rounding:
            yield "wrong answer", f"the predictions miss by {given}, not {right}"

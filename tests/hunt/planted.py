"""Faults to plant in the product, each of which one of the judges must notice."""

import re
import warnings
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np

import proxfast as pf
from hunt.forms import CATEGORIES
from hunt.regression import draw, examine


def calling(name, change):
    """Return a patch that has `change` make each call of a fitting function."""
    return mock.patch.object(pf, name, partial(change, getattr(pf, name)))


def forcing(name, **forced):
    return calling(name, lambda fit, *args, **options: fit(*args, **options | forced))


def scaling(name, field, factor):
    """Return a patch that spoils a field of the results, such as "path.coef"."""

    def spoil(fit, *args, **options):
        owner = result = fit(*args, **options)
        *owners, last = field.split(".")
        for part in owners:
            owner = getattr(owner, part)
        setattr(owner, last, getattr(owner, last) * factor)
        return result

    return calling(name, spoil)


def stays_at_start(fit, X, y, alpha, start=None, **options):
    model = fit(X, y, alpha, **options)
    return model if start is None else replace(model, coef=start.coef)


def sorts_rows(fit, X, *args, **options):
    return fit(X.sort_index().set_axis(X.index), *args, **options)


def sorts_classes(fit, *args, **options):
    model = fit(*args, **options)
    return replace(model, classes=np.sort(CATEGORIES[: len(model.classes)]))


def shares_alpha(fit, X, Y, alpha, **options):
    return replace(fit(X, Y, alpha[0], **options), alphas=alpha)


def trains_on_all(fit, X, *args, cv, **options):
    rows = np.arange(X.shape[0])
    return fit(X, *args, cv=[(rows, test) for _, test in cv], **options)


def never_warns(fit, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        return fit(*args, **options)


def returning(owner, name, factor):
    method = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args: factor * method(*args))


CV = pf.CrossValidation
# Each has a pattern for the seeds that it bears on, its patch, and one for its report.
FAULTS = {
    "ignored option": ("^Path", forcing("fit", fit_intercept=False), "fit has gap"),
    "wide gap": ("^Path", scaling("fit_path", "gap", 1e30), "not converged"),
    "stuck start": ("^Path.*start", calling("fit", stays_at_start), "fit has gap"),
    "mean": (
        "^Path.*poisson",
        returning(pf.Model, "predict", 1 + 1e-8),
        "predict gives",
    ),
    "probability": (
        "^Path.*logistic",
        returning(pf.Path, "predict_proba", 0.999),
        "predict_proba",
    ),
    "predictor": (
        "^Batch",
        returning(pf.Batch, "linear_predictor", 0.999),
        "linear_predictor",
    ),
    "row order": ("^Path Pandas", calling("fit", sorts_rows), "fit has gap"),
    "class order": ("^Path.*categorical", calling("fit", sorts_classes), "the classes"),
    "batch alphas": (
        "^Batch.*'alpha'",
        calling("fit_batch", shares_alpha),
        "batch.* has gap",
    ),
    "batch weights": (
        "shared.*'sample_weight'",
        forcing("fit_batch", sample_weight=None),
        "batch.* has gap",
    ),
    "batch offsets": (
        "stacked.*'offset'",
        forcing("fit_batch", offset=None),
        "batch.* has gap",
    ),
    "full path": ("^Cross", scaling("fit_cv", "path.coef", 0.99), "path.* has gap"),
    "refits": (
        "relax=True",
        scaling("fit_cv", "refits.coef", 0.99),
        "refits.* has gap",
    ),
    "blend": (
        "relax=True",
        mock.patch.object(
            CV, "model", lambda cv, rule="min": cv.path.at(getattr(cv, f"alpha_{rule}"))
        ),
        "no such blend",
    ),
    "leak": ("by pairs", calling("fit_cv", trains_on_all), "fold . has error"),
    "other folds": (
        "by count",
        forcing("fit_cv", random_state=100),
        "fold . has error",
    ),
    "mean error": ("^Cross", scaling("fit_cv", "mean_errors", 1.001), "weighted mean"),
    "standard error": (
        "by labels",
        scaling("fit_cv", "standard_errors", 1.001),
        "a standard error",
    ),
    "repeats": (
        "Repeated",
        scaling("fit_cv", "standard_errors", 3**-0.5),
        "a standard error",
    ),
    "alpha_min": (
        "^Cross",
        mock.patch.object(CV, "alpha_min", CV.alpha_1se),
        "min chose",
    ),
    "alpha_1se": (
        "^Cross",
        mock.patch.object(CV, "alpha_1se", CV.alpha_min),
        "1se chose",
    ),
    "edge": ("^Cross", calling("fit_cv", never_warns), "edge warning"),
    "lacking class": (
        r"^Cross.*\(12,.*multinomial",
        calling("fit_cv", never_warns),
        "no warning",
    ),
} | {
    scoring: (
        f" {scoring} ",
        scaling("fit_cv", "all_fold_errors", 1.01),
        "fold . has error",
    )
    for scoring in ("deviance", "mse", "mae", "error_rate", "auc", "concordance")
}


def search(name):
    """Return the first report of a fault that its seed does not give without it."""
    where, patch, words = FAULTS[name]

    def reports(seed):
        return [pair for pair in examine(seed) if re.search(words, ": ".join(pair))]

    for seed in range(10_000):
        if re.search(where, str(draw(seed))):
            with patch:
                found = reports(seed)
            if found and not reports(seed):
                return [("caught", found[0])]
    return []

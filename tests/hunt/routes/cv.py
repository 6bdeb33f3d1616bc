"""A cross-validation, relaxed or not, against a plain loop over its folds."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.linalg import matrix_rank

import proxfast as pf
from hunt.choice import check_choice, check_ending, check_out_of_fold, check_summary
from hunt.folds import draw_folds
from hunt.forms import Arrays
from hunt.judge import certify, require_convergence
from hunt.losses import LOSSES
from hunt.predictions import check_predictions, predictor
from hunt.problems import hold_constant
from hunt.routes.route import Route
from hunt.scores import comparable, fold_error

# Errors move with the root of the gap, so only fits this close can be compared.
TIGHT = 1e-10
# Matrices whose columns are in general position, so that a lasso has one solution.
GENERAL_KINDS = ("normal", "walk", "common")


class CrossValidation(Route):
    def __init__(self, dice, problem, form):
        super().__init__(dice, problem, form)
        self.folds = draw_folds(dice, problem, form)
        self.scoring = dice.pick(*LOSSES[problem.family].scorings)
        self.relax = dice.chance(0.35)
        if dice.chance(0.2):
            hold_constant(dice, problem, dice.pick(*self.folds.pairs)[0])
        if "max_iter" not in problem.options:
            problem.options.setdefault("tol", TIGHT)
        self.details += [self.folds.kind, self.scoring, f"relax={self.relax}"]

    def is_documented(self, error):
        problem, pairs = self.problem, self.folds.pairs
        if "a fold lacks" in str(error) and self.scoring in ("auc", "concordance"):
            return not all(comparable(problem, test).any() for _, test in pairs)
        # A fold's separation is only a warning.
        return super().is_documented(error) and "training set" not in str(error)

    def outcomes(self):
        dice, problem, folds = self.dice, self.problem, self.folds
        alphas = self.alphas(5)
        arguments = {"scoring": self.scoring, "relax": self.relax, **folds.arguments}
        start = self.warm(alphas[-1])
        with warnings.catch_warnings(record=True, action="always") as caught:
            cv = self.form.call(pf.fit_cv, problem, alphas, start=start, **arguments)
        others = [w for w in caught if w.category is not pf.GridEdgeWarning]
        yield from self.check_warnings(others)
        at_edge = cv.alpha_min == alphas[0] or cv.alpha_min == alphas[-1] > 0
        if at_edge != (len(others) < len(caught)):
            yield "wrong answer", f"the edge warning is wrong for {cv.alpha_min}"

        i = dice.integers(len(alphas))
        yield from certify(problem, {f"path[{i}]": cv.path[i]}, use_clarabel=False)
        yield from require_convergence(problem, "path", cv.path)
        if self.relax:
            yield from self.check_refit(cv, i)
        yield from check_predictions(problem, self.form, cv.model())
        if len(cv.all_fold_errors) != len(folds.pairs):
            yield "wrong answer", f"there are {len(cv.all_fold_errors)} folds"
            return
        for fold, (_, test) in enumerate(folds.pairs if folds.repeats == 1 else ()):
            if not np.array_equal(np.flatnonzero(cv.folds == fold), np.sort(test)):
                yield "wrong answer", f"fold {fold} holds other rows"
        shares = np.array([problem.weights[test].sum() for _, test in folds.pairs])
        yield from check_summary(cv, shares, folds.repeats)
        yield from check_choice(cv)
        all_solved = all("lacks" in str(warning.message) for warning in others)
        if problem.options.get("tol") == TIGHT and all_solved:
            for fold in dice.permutation(len(folds.pairs))[:2]:
                yield from self.check_fold(cv, fold, i)
        if dice.chance(0.5):
            yield from self.check_options(cv, arguments, shares)

    def draw_options(self, plain):
        """Return some of the options that widen a search, or shorten it."""
        dice, own = self.dice, self.problem.options.get("l1_ratio", 1)
        adaptive = dice.chance(0.4)
        # Its sparse groups take one for each group, and not for each feature.
        adaptive &= "sparse_groups" not in self.problem.options
        adaptive &= self.problem.options.get("fused") != (0, 1)
        extra = {"l1_ratio": own, "adaptive": adaptive}
        if dice.chance(0.5):
            extra["l1_ratio"] = [dice.pick(0, 0.4, 1), own]
        if "random_state" in self.folds.arguments and not self.folds.lacked:
            extra["repeats"] = dice.pick(1, 2, 3)
        if np.min(extra["l1_ratio"]) > 0 and dice.chance(0.4):
            extra["max_features"] = int(dice.integers(1, self.problem.X.shape[1] + 1))
        return extra | {"keep_predictions": plain.folds is not None}

    def check_options(self, plain, arguments, shares):
        """Search again, on the same folds at first, and certify what is chosen."""
        problem, extra = self.problem, self.draw_options(plain)
        yield "note", f"again with {extra}"
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                alphas = plain.path.alphas
                cv = self.form.call(pf.fit_cv, problem, alphas, **arguments, **extra)
        except ValueError as error:
            # A later repeat may deal a fold that cannot be ranked.
            unranked = "a fold lacks" in str(error) and extra.get("repeats", 1) > 1
            if unranked or ("already has" in str(error) and "max_features" in extra):
                return
            raise
        curves = cv.by_l1_ratio or {extra["l1_ratio"]: cv}
        least = min(each.mean_errors.min() for each in curves.values())
        if cv.mean_errors.min() > least + 1e-8 * abs(least):
            yield "wrong answer", f"l1_ratio={cv.l1_ratio_min} has not the least error"
        if plain.folds is not None:
            if not np.array_equal(np.atleast_2d(cv.folds)[0], plain.folds):
                yield "wrong answer", f"the folds change with {extra}"
            yield from check_out_of_fold(problem, cv)
        for ratio, each in curves.items():
            if extra.get("repeats", 1) == 1:
                yield from check_summary(each, shares, self.folds.repeats)
            yield from check_choice(each)
            yield from check_ending(each.path, alphas, extra.get("max_features"))
            options = problem.options | {"l1_ratio": ratio}
            if extra["adaptive"]:
                labels = options.get("feature_groups", range(problem.X.shape[1]))
                firsts = np.unique(labels, return_index=True)[1]
                options["penalty_factor"] = each.penalty_factor[firsts]
            model = {f"the path of {ratio} with {extra}": each.path.at(each.alpha_min)}
            yield from certify(replace(problem, options=options), model, False)

    def check_warnings(self, caught):
        words = [str(warning.message) for warning in caught]
        if self.folds.lacked and not any("lacks" in text for text in words):
            yield "wrong answer", "no warning says what a training set lacks"
        for warning, text in zip(caught, words, strict=True):
            excused = (
                warning.category is pf.ConvergenceWarning
                or ("lacks" in text and self.folds.lacked)
                or ("separate" in text and self.problem.may_separate)
            )
            yield "note" if excused else "unexpected error", repr(warning.message)

    def check_refit(self, cv, i):
        problem, support = self.problem, cv.path[i].coef != 0
        refit, name = replace(cv.refits[i], alpha=0.0), f"refits[{i}]"
        can_separate = LOSSES[problem.family].can_separate
        if np.isfinite(refit.gap):
            yield from certify(problem, {name: refit}, False, support)
        elif can_separate and np.isfinite(cv.mean_errors[:-1, i]).any():
            yield "wrong answer", f"{name} does not exist, but its blends have errors"
        weighted = problem.rows(problem.weights > 0)
        if not can_separate and is_well_posed(weighted, support):
            yield from require_convergence(problem, name, [refit])

    def check_fold(self, cv, fold, relaxed_at):
        """Fit the training rows alone, and score whatever they determine."""
        problem, (train, test) = self.problem, self.folds.pairs[fold]
        training, ranges = problem.rows(train), {}
        path = Arrays().call(pf.fit_path, training, cv.path.alphas)
        everywhere = is_well_posed(training, np.ones(problem.X.shape[1], bool))
        # Without an intercept, `standardize` leaves a constant column unpenalised.
        X = training.X.astype(float)
        free = np.ptp(X, axis=0) <= 1e-15 * abs(X[0])
        free &= "standardize" in problem.options
        for i, model in enumerate(path):
            unique = everywhere or (
                problem.kind in GENERAL_KINDS
                and model.alpha > 0
                and 0 not in problem.options.get("penalty_factor", ())
                and is_well_posed(training, (model.coef != 0) | free)
            )
            if not (unique and is_settled(training, model)):
                continue
            eta = predictor(problem, model)
            etas = {len(cv.gammas) - 1: eta}
            blends_exist = self.relax and np.isfinite(cv.mean_errors[0, i])
            if i == relaxed_at and blends_exist and (other := refit(training, model)):
                loose = predictor(problem, other)
                etas = dict(enumerate(g * eta + (1 - g) * loose for g in cv.gammas))
            for g, eta in etas.items():
                ranges[g, i] = fold_error(problem, self.scoring, train, test, eta)
        errors = cv.all_fold_errors[fold]
        floor = 1e-6 * abs(errors[-1]).max() + 1e-12
        if problem.family == "gaussian":
            size = abs(problem.y).max() + abs(problem.offset).max()
            floor = 1e-6 * errors[-1].max() + (1e-8 * size) ** (
                2 - (self.scoring == "mae")
            )
        for cell, (low, high) in ranges.items():
            if low > np.exp(300) and errors[cell] > 1e100:
                continue  # The manual has the score capped.
            slack = 1e-3 * abs(high) + floor
            if not low - slack <= errors[cell] <= high + slack:
                detail = f"fold {fold} has error {errors[cell]:.6g} at {cell}"
                yield "wrong answer", f"{detail}, not {low:.6g} to {high:.6g}"
                return
        yield "note", f"fold {fold} agrees in {len(ranges)} errors"


def is_well_posed(problem, support):
    """Return whether the columns in use are far from dependent."""
    X = problem.X[:, np.atleast_2d(support).any(axis=0)].astype(float)
    w = problem.weights / problem.weights.sum()
    if problem.is_centred:
        # The manual gives a constant column the coefficient nearest zero.
        X = X[:, np.ptp(X, axis=0) > 1e-15 * abs(X[0])]
        X = X - w @ X
    Z = np.sqrt(w)[:, None] * X[:, X.any(axis=0)]
    if not 0 < Z.shape[1] < len(Z):
        return not Z.size
    return np.linalg.cond(Z / np.linalg.norm(Z, axis=0)) < 100


def is_settled(problem, model):
    """Return whether the fit converged where its loss still has curvature."""
    if problem.family == "gaussian":
        return model.converged
    if problem.family == "huber":  # Only the inliers have any.
        misses = abs(problem.y - predictor(problem, model)[:, 0])
        X = problem.X[:, model.coef != 0].astype(float)
        X = (
            np.c_[X, np.full(len(X), problem.has_intercept)]
            * (problem.weights > 0)[:, None]
        )
        inliers = X * (misses < 0.99 * problem.options["family"].delta)[:, None]
        return model.converged and matrix_rank(inliers) == matrix_rank(X)
    return model.converged and np.ptp(predictor(problem, model)) < 20


def refit(problem, model):
    """Return the unpenalised fit on the model's support, if that is beyond doubt."""
    used = np.atleast_2d(model.coef) != 0
    effects = (abs(model.coef) * problem.X.std(axis=0, dtype=float))[model.coef != 0]
    if (used != used[0]).any() or (effects < 1e-5 * effects.max(initial=0)).any():
        return None
    if not is_well_posed(problem, used):
        return None
    options = problem.options | {"penalty_factor": np.where(used[0], 1, np.inf)}
    for name in ("feature_groups", "sparse_groups", "slope", "fused"):
        options.pop(name, None)
    fit = Arrays().call(pf.fit, replace(problem, options=options), 0)
    return fit if is_settled(problem, fit) else None

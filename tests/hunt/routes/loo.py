"""cv="loo", against a fold for each row."""

import warnings

import numpy as np

import proxfast as pf
from hunt.choice import check_choice
from hunt.judge import certify
from hunt.losses import LOSSES
from hunt.routes.cv import GENERAL_KINDS, TIGHT, is_well_posed
from hunt.routes.route import Route


class LeaveOneOut(Route):
    warm_share = 0

    @staticmethod
    def suits(problem):
        is_rowwise = problem.family not in ("cox", "huber", "multinomial")
        barred = problem.options.keys() & {
            "multitask",
            "slope",
            "fused",
            "max_iter",
            "tol",
        }
        barred |= problem.options.keys() & {"sparse_groups"}
        return is_rowwise and not barred and len(problem.y) <= 150

    def __init__(self, dice, problem, form):
        super().__init__(dice, problem, form)
        scorings = LOSSES[problem.family].scorings
        self.scoring = dice.pick(
            *(s for s in scorings if s not in ("auc", "error_rate"))
        )
        problem.options["tol"] = TIGHT
        self.details.append(self.scoring)

    def outcomes(self):
        problem, alphas = self.problem, self.alphas(5)
        with warnings.catch_warnings(record=True, action="always") as caught:
            fast, slow = (
                self.form.call(pf.fit_cv, problem, alphas, cv=cv, scoring=self.scoring)
                for cv in ("loo", np.arange(len(problem.y)))
            )
        for warning in caught:
            if issubclass(warning.category, RuntimeWarning):
                yield "unexpected error", repr(warning.message)
        yield from certify(problem, {"path[2]": fast.path[2]}, use_clarabel=False)
        yield from check_choice(fast)
        if not np.array_equal(fast.folds, slow.folds):
            yield "wrong answer", "other rows are scored"
        if any(warning.category is not pf.GridEdgeWarning for warning in caught):
            return
        weighted = problem.rows(problem.weights > 0)
        is_unique = is_well_posed(weighted, np.ones(problem.X.shape[1], bool)) or (
            (problem.kind in GENERAL_KINDS or problem.options["l1_ratio"] <= 0.5)
            and 0 not in problem.options.get("penalty_factor", ())
        )
        errors = slow.mean_error
        allowed = np.maximum(slow.standard_error, 0.05 * errors) + 1e-6 * errors[0]
        if problem.family == "gaussian":
            allowed += (1e-8 * abs(problem.y).max()) ** (2 - (self.scoring == "mae"))
        for i in np.flatnonzero((alphas > 0) & is_unique):
            if not abs(fast.mean_error[i] - errors[i]) <= allowed[i]:
                found = (
                    f"{fast.mean_error[i]:.6g}, not {errors[i]:.6g} ± {allowed[i]:.2g}"
                )
                yield "wrong answer", f"the error at alpha {i} is {found}"

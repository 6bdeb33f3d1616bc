"""A cross-validated batch, each of whose problems must choose as it would alone."""

import warnings

import numpy as np

import proxfast as pf
from hunt.forms import Arrays
from hunt.judge import certify
from hunt.losses import LOSSES
from hunt.routes.batch import Batch
from hunt.routes.cv import TIGHT, is_settled, is_well_posed


class BatchCV(Batch):
    def __init__(self, dice, problem, form):
        if "max_iter" not in problem.options:
            problem.options.setdefault("tol", TIGHT)
        super().__init__(dice, problem, form)
        self.rule = dice.pick("min", "1se")
        self.arguments = {
            "cv": dice.pick(2, 3),
            "random_state": int(dice.integers(100)),
            "scoring": dice.pick(*LOSSES[problem.family].scorings),
        }
        if "family" in problem.options:
            del self.members[3:]
        self.details += [self.rule, str(self.arguments)]

    def is_documented(self, error):
        ranks = self.arguments["scoring"] in ("auc", "concordance")
        return super().is_documented(error) or (ranks and "a fold lacks" in str(error))

    def fit(self, *data, **options):
        return pf.fit_batch_cv(*data, rule=self.rule, **self.arguments, **options)

    def outcomes(self):
        alphas = self.alphas(5)
        start = self.warm(alphas[-1])
        alphas = self.dice.pick(alphas, 4)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            batch = self.solve(alphas, start)
            solved = np.flatnonzero(~(np.isinf(batch.gap) & self.problem.may_separate))
            for i in self.dice.permutation(solved)[:2]:
                member = self.members[i]
                yield from certify(
                    member, {f"batch[{i}]": batch[i]}, use_clarabel=False
                )
                alone = Arrays().call(pf.fit_cv, member, alphas, **self.arguments)
                if self.determines_errors(member, alone):
                    yield from self.compare(batch, i, alone)

    def determines_errors(self, member, alone):
        """Return whether every fold has one solution, which a tight fit finds."""
        every = np.ones(member.X.shape[1], bool)
        if member.options.get("tol") != TIGHT or alone.folds is None:
            return False
        if self.arguments["scoring"] in ("auc", "concordance", "error_rate"):
            return False  # These jump with the last digit of a tie.
        ridged = member.options.get("l1_ratio", 1) < 1 and alone.path.alphas[-1] > 0
        ridged &= (
            "penalty_factor" not in member.options and "family" not in member.options
        )
        trainings = [
            member.rows((alone.folds != fold) & (member.weights > 0))
            for fold in range(len(alone.fold_errors))
        ]
        # With too few inliers, a fold's loss is flat, and its solutions are many.
        if member.family == "huber" and not all(
            is_settled(each, model)
            for each in trainings
            for model in Arrays().call(pf.fit_path, each, alone.path.alphas)
        ):
            return False
        return all(is_settled(member, model) for model in alone.path) and (
            ridged or all(is_well_posed(each, every) for each in trainings)
        )

    def compare(self, batch, i, alone):
        """Allow another choice only where the errors all but tie."""
        grid, errors, spreads = (
            alone.path.alphas,
            alone.mean_error,
            alone.standard_error,
        )
        at = np.abs(grid - batch.alphas[i]).argmin()
        if not np.isclose(grid[at], batch.alphas[i], rtol=1e-4, atol=0):
            yield "wrong answer", f"alpha {batch.alphas[i]} of batch[{i}] is off {grid}"
        slack = 1e-3 * abs(errors[at]) + 1e-6 * abs(errors[0]) + 1e-12
        found = batch.mean_error[i], batch.standard_error[i]
        wanted = errors[at], spreads[at]
        if not np.allclose(found, wanted, rtol=0, atol=slack, equal_nan=True):
            yield "wrong answer", f"batch[{i}] has errors {found}, not {wanted}"
        ties = errors <= errors.min() + slack
        limits = errors.min() + np.nan_to_num(spreads[ties]) * (self.rule == "1se")
        if (
            errors[at] > limits.max() + slack
            or (errors[:at] < limits.min() - slack).any()
        ):
            yield "wrong answer", f"batch[{i}] chose entry {at} of {errors}"
        yield "note", f"batch[{i}] was compared"

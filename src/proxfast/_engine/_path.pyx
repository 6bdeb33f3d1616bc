"""The one path loop.

A *round* solves a block of alphas on the working set, evaluates the solutions in one
pass over the data, and accepts those, from the first on, that are certified. A refusal
either brings in the features that were missing, or makes the next round a step of
refinement. A single fit is a path of one alpha, and a batch is many of those.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._engine._certificate cimport Certificate, Gap
from proxfast._engine._counts cimport ROUGH
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._tuning cimport (
    AIM,
    BLOCK_GROWTH,
    BLOCK_SPAN,
    BLOCK_WIDTH,
    CROWDED_SHARE,
    PAUSE_STEPS,
    SMALL_WORKING_SET,
    TRIED_SHARE,
    TRIED_SUPPORT,
)
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.datafits._datafit cimport MAX_BLOCK, Block, Datafit, Evaluation
from proxfast._engine.inner._solver cimport InnerSolver
from proxfast._engine.penalties._penalty cimport Penalty, PenaltyWeights
from proxfast._engine.penalties._terms cimport Term, clip
from proxfast._matrix._design cimport Design
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace

import numpy as np

cnp.import_array()

include "_screening.pxi"
include "_solutions.pxi"

# Refinements of one alpha, after which its gap is put down to rounding.
cdef int MAX_REFINEMENTS = 12


class Outgrown(Exception):
    """An engine that `may_outgrow` is about to need most of the features.

    The argument is the `Work` that it has done.
    """


cdef inline const double* data(cnp.ndarray array) noexcept:
    return NULL if array is None else <double*>array.data


cdef class Engine(Workspace):
    """Solves problems on one design, datafit and penalty, in one thread and its team.

    `max_iter` bounds the inner steps for one alpha, and `sharers` engines split what
    the design leaves of its budget. Each solution is one unit of the team's progress.
    """

    cdef Design design
    cdef PenaltyWeights weights
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef Datafit datafit
    cdef InnerSolver inner
    cdef Screening screening
    cdef Certificate certificate
    cdef double tol
    cdef Py_ssize_t max_iter, sharers, max_block
    # The points that were last evaluated, with `solved_size` slots each. The last of
    # them is the anchor.
    cdef Block block
    cdef Py_ssize_t block_steps[MAX_BLOCK]
    cdef Py_ssize_t solved_size
    cdef double anchor_alpha
    cdef double* correlations
    cdef double* candidate
    cdef Py_ssize_t* wanted
    # Whether the working set is the whole problem, so that nothing is screened.
    cdef bint closed
    # Under a concave penalty, the top of the ladder and the alpha last solved on the
    # way down. Both are infinite at the null model.
    cdef bint is_convex, floats
    cdef double top_alpha, reached_alpha
    # The work on the first alpha that is not yet accepted.
    cdef Py_ssize_t steps, refinements
    # The features that separated y in the last problem without a solution, or None.
    cdef readonly object separating
    # For one output, how each coefficient moved there, and last the intercept.
    cdef readonly object recession
    # The loss where a problem begins, which is the null model's if it has no offset.
    cdef readonly double first_loss
    cdef double null_loss  # the same, in the engine's units
    cdef public bint may_outgrow  # if the caller has a better way for many features

    def __init__(
        self, PenaltyWeights weights not None, make_penalty, make_datafit,
        Team team not None, double tol, Py_ssize_t max_iter, Py_ssize_t sharers,
    ):
        self.design, self.weights = weights.design, weights
        self.ws = WorkingSet(self.design, team)
        self.model = QuadraticModel(self.ws)
        self.penalty = make_penalty(self.ws, weights)
        self.datafit = make_datafit(self.model, self.penalty, tol)
        self.inner = self.penalty.make_solver(self.model, tol)
        self.is_convex, self.floats = self.penalty.is_convex, self.penalty.floats
        self.screening = Screening(self.datafit)
        self.certificate = Certificate(self.datafit, tol)
        self.tol, self.max_iter, self.sharers = tol, max_iter, sharers
        self.block.steps, self.block.max_steps = self.block_steps, max_iter

    def set_response(self, cnp.ndarray y not None, cnp.ndarray products):
        """Begin a problem. `products` is Zᵀy, or None."""
        cdef const double* known = data(products)
        with nogil:
            self.begin(<double*>y.data, known)

    def largest_alpha(self, double l1_ratio):
        """Return the least alpha at which no penalised feature enters."""
        cdef double alpha
        with nogil:
            alpha = (fusing_alpha if self.floats else entry_alpha)(self, l1_ratio)
        return alpha

    def curvatures(self):
        """Return the null model's curvature in each coefficient, over its ridge's."""
        cdef cnp.ndarray out = np.zeros(self.design.features)
        cdef Py_ssize_t j
        cdef Term h
        for j in range(self.design.features):
            h = self.weights.term(j, 1)
            if h.l2 > 0 and h.lower < h.upper:
                (<double*>out.data)[j] = self.datafit.null_curvature / h.l2
        return out

    def path(self, cnp.ndarray alphas not None, cnp.ndarray start, with_hazards=False):
        """Return the solutions at descending alphas, from coefficients or None."""
        cdef Solutions solutions = Solutions(self.design.outputs)
        cdef const double* coef = data(start)
        if with_hazards:
            solutions.expect_hazards(self.datafit, alphas.shape[0])
        if not self.model.is_exact():  # Each alpha takes a Newton step, and so a pass.
            self.ws.passes += alphas.shape[0] - 1
        with nogil:
            self.start_from(coef, (<double*>alphas.data)[0])
            descend(self, <double*>alphas.data, alphas.shape[0], solutions)
        solved = solutions.arrays()
        if solutions.log_hazards is None or not solved.objectives.max() < INFINITY:
            return solved
        hazards = *self.datafit.event_times(), solutions.log_hazards
        return solved._replace(hazards=hazards)

    def refit(self, cnp.ndarray features not None, cnp.ndarray ends not None):
        """Return the unpenalised fit on each support, given as in a `Solved`."""
        cdef Solutions solutions = Solutions(self.design.outputs)
        cdef Py_ssize_t i, j, output, start = 0, stop
        cdef double alpha = 0
        with nogil:
            self.closed = True
            for i in range(ends.shape[0]):
                pin_all(self)
                stop = (<Py_ssize_t*>ends.data)[i]
                for j in range(start, stop):
                    unpin(self, self.column_of((<int*>features.data)[j]))
                for output in range(self.design.outputs):
                    if self.intercept_slot(output) >= 0:
                        unpin(self, self.ws.features[self.intercept_slot(output)])
                self.anchor_here()
                self.follow(&alpha, 1, solutions)
                start = stop
        return solutions.arrays()

    # Where a path starts.

    cdef int begin(self, const double* y, const double* products) except -1 nogil:
        self.weights.bind(self.ws.team)
        self.ws.budget = self.design.budget // self.sharers
        cdef Py_ssize_t point_bytes = 8 * (self.design.n + self.design.p)
        self.max_block = min(max(self.ws.budget // (4 * point_bytes), 1), MAX_BLOCK)
        self.datafit.set_response(y, products)
        if not (self.is_convex or self.model.is_exact()):
            self.max_block = 1  # Newton's method cannot go back to a refused point.
        self.penalty.begin(self.datafit.unit, self.datafit.null_curvature)
        self.inner.reset()
        self.closed = False
        self.go_to_null_model()
        self.certificate.reset()
        self.null_loss = self.datafit.evaluations[0].loss
        self.first_loss = self.null_loss * self.datafit.unit
        self.first_loss *= self.datafit.null_curvature * self.datafit.unit
        return 0

    cdef int go_to_null_model(self) except -1 nogil:
        cdef Py_ssize_t slot, j, block = self.design.block
        cdef Term* h
        self.top_alpha = self.reached_alpha = INFINITY
        for slot in range(self.ws.size):
            h, j = self.penalty.terms + slot, self.ws.features[slot]
            self.ws.coef[slot] = clip(0, h.lower, h.upper)
            if j % block == self.design.features:
                self.ws.coef[slot] = self.datafit.guess_intercept(j // block)
        return self.anchor_here()

    cdef Py_ssize_t column_of(self, Py_ssize_t position) noexcept nogil:
        """Return the design's column for a position in the user's coefficients."""
        cdef Py_ssize_t p = self.design.features
        return position // p * self.design.block + position % p

    cdef Py_ssize_t intercept_slot(self, Py_ssize_t output) noexcept nogil:
        """Return −1 if the intercept is not among the coefficients."""
        cdef Py_ssize_t j = output * self.design.block + self.design.features
        return self.ws.slot_of[j] if j < self.design.p else -1

    cdef int start_from(self, const double* coef, double alpha) except -1 nogil:
        """Start from the user's coefficients, then intercepts, unless NULL."""
        cdef Py_ssize_t i, j, k, slot, p = self.design.features
        cdef double b, intercept, rest = 0
        cdef bint has_free = self.floats
        cdef Term* h
        if coef == NULL:
            return 0
        for k in range(self.design.outputs):
            intercept = coef[self.design.outputs * p + k]
            for i in range(k * p, k * p + p):
                j = self.column_of(i)
                b = self.weights.to_internal(j, coef[i], self.datafit.unit)
                # A start this small is no help, and its square could underflow.
                if fabs(b) > DBL_EPSILON and self.weights.limit(j, b) < INFINITY:
                    slot = self.penalty.admit(j)
                    h = self.penalty.terms + slot
                    self.ws.coef[slot] = clip(b, h.lower, h.upper)
                    has_free |= alpha * (h.l1 + h.l2) == 0
                    intercept += coef[i] * self.design.centre(j)
            if self.intercept_slot(k) >= 0:
                intercept -= self.datafit.intercept(k, &rest)
                self.ws.coef[self.intercept_slot(k)] = intercept / self.datafit.unit
        self.anchor_here()
        self.top_alpha = self.reached_alpha = alpha
        # A start far worse than none would only cost digits and steps.
        self.penalty.set_alpha(alpha)
        cdef double objective = self.datafit.evaluations[0].loss
        objective += self.penalty.value(self.ws.size, self.ws.coef)
        if not objective <= 10 * self.null_loss:
            return self.go_to_null_model()
        # Saturated rows hide separation, and on the wrong side they stall the steps.
        if (has_free or objective > self.null_loss) and self.datafit.saturates():
            return self.go_to_null_model()
        return 0

    cdef int anchor_here(self) except -1 nogil:
        """Evaluate coefficients that solve no known alpha."""
        self.block.count = 1
        self.datafit.evaluate(1, self.ws.coef, not self.closed)
        self.model.set_anchor(NULL)
        self.anchor_alpha = self.screening.earlier_alpha = INFINITY
        return 0

    cdef int extend_anchor(self) except -1 nogil:
        """Give newly admitted features their correlation at the anchor."""
        if self.model.n_anchored < self.ws.size:
            self.datafit.correlate(
                self.model.n_anchored, self.block.count - 1, 1,
                self.model.anchor_correlation, 0,
            )
            self.model.n_anchored = self.ws.size
        return 0

    # The rounds.

    cdef int follow(
        self, const double* alphas, Py_ssize_t count, Solutions out
    ) except -1 nogil:
        """Solve some alphas, and record them unless `out` is None.

        Return whether they were abandoned, for want of a solution.
        """
        cdef Py_ssize_t m, accepted = 1, probed = 0
        cdef Py_ssize_t width = self.max_block if self.datafit.shares_passes() else 1
        cdef bint was_rough = False, settled = False
        self.steps = self.refinements = 0
        if out is not None and count:
            approach(self, alphas[0])
        while count:
            m = min(width, count)
            while alphas[m - 1] < BLOCK_SPAN * alphas[0]:
                m -= 1
            if accepted and not self.closed:
                self.screening.anticipate(
                    self.block.count - 1, self.anchor_alpha, alphas[m - 1]
                )
                if m == 1:
                    self.screening.remember(self.block.count - 1, self.anchor_alpha)
            if self.may_outgrow:
                self.require_few_features()
            if self.is_convex and not (accepted or self.closed or was_rough):
                was_rough = solve_roughly(self, alphas[0])
            self.allow_pause(m == 1 and not settled)
            self.datafit.may_correct = self.refinements == 0
            self.solve_block(alphas, m)
            # One probe serves until more features could separate y.
            if (suspects := self.datafit.count_suspects()) > probed:
                probed = suspects
                probe_for_separation(self)
            if self.datafit.separated:
                self.abandon(count, out)
                return True
            if self.datafit.paused:
                accepted, settled = 0, self.admit_missing(False)
                self.anchor_at_last()
                self.screening.anticipate(0, alphas[0], alphas[0])
            else:
                accepted = self.certify_block(out)
                settled = not accepted and (settled or self.refinements)
            if not self.is_convex and accepted < self.block.count:
                go_back(self, accepted)
            was_rough &= accepted == 0
            alphas, count = alphas + accepted, count - accepted
            width = min(BLOCK_GROWTH * width, self.best_width()) if accepted else 1
        return False

    cdef int require_few_features(self) except -1 nogil:
        """Raise `Outgrown`, once enough slots have been tried to tell."""
        cdef Py_ssize_t p = self.design.p
        if self.ws.support_size() > max(TRIED_SHARE * p, TRIED_SUPPORT) and (
            self.ws.size + self.screening.backlog > CROWDED_SHARE * p
        ):
            with gil:
                raise Outgrown(work_of(self.ws.counts))
        return 0

    cdef Py_ssize_t best_width(self) noexcept nogil:
        """Return a block's width: wider shares a pass, but a refusal wastes more."""
        if not self.datafit.shares_passes():
            return 1
        cdef double ratio = self.design.screen_cost / (self.block.last.cost + 1)
        return <Py_ssize_t>clip(BLOCK_WIDTH * sqrt(ratio) + 0.5, 1, self.max_block)

    cdef void allow_pause(self, bint may_lack_features) noexcept nogil:
        """Say how costly a step must be for the next solve to stop and screen."""
        self.datafit.paused, self.datafit.pause_cost = False, INFINITY
        if self.closed or self.weights.holds_all or not self.is_convex:
            return
        if self.model.is_exact():
            if may_lack_features and self.steps > PAUSE_STEPS and (
                self.model.n_gram + SMALL_WORKING_SET < self.ws.size
            ):
                self.datafit.pause_cost = 0
        elif may_lack_features and self.screening.backlog:
            self.datafit.pause_cost = 0
        elif may_lack_features and self.screening.earlier_alpha == INFINITY:
            self.datafit.pause_cost = self.design.screen_cost

    cdef int solve_block(self, const double* alphas, Py_ssize_t m) except -1 nogil:
        """Solve and evaluate m alphas, or up to the first that runs out of steps."""
        cdef Block* block = &self.block
        cdef Py_ssize_t point
        self.extend_anchor()
        self.solved_size = self.ws.size
        block.noise = self.datafit.evaluations[block.count - 1].noise
        block.count, block.alphas, block.screened = m, alphas, not self.closed
        block.coefs = self.doubles(block.coefs, m * self.solved_size)
        memset(block.steps, 0, m * sizeof(Py_ssize_t))
        block.steps[0] = self.steps
        self.datafit.minimise_block(self.inner, block)
        for point in range(block.count):
            self.ws.counts.steps += block.steps[point]
        self.ws.counts.steps -= self.steps
        self.steps = block.steps[0]
        self.datafit.evaluate(block.count, block.coefs, block.screened)
        self.anchor_alpha = alphas[block.count - 1]
        if block.count > 1:
            point = (block.count - 1) // 2
            self.screening.remember(point, alphas[point])
        return 0

    cdef int anchor_at_last(self) except -1 nogil:
        """Find the slots' correlations at the block's points; anchor at the last."""
        cdef Py_ssize_t size = self.ws.size, m = self.block.count
        self.correlations = self.doubles(self.correlations, m * size)
        self.datafit.correlate(0, 0, m, self.correlations, size)
        self.model.set_anchor(self.correlations + (m - 1) * size)
        return 0

    cdef Py_ssize_t certify_block(self, Solutions out) except -1 nogil:
        """Record the leading points that are certified or given up on; count them."""
        cdef bint give_up = (
            self.steps >= self.max_iter or self.refinements >= MAX_REFINEMENTS
        )
        cdef Py_ssize_t point, complete = self.admit_missing(give_up)
        cdef Py_ssize_t size = self.ws.size
        cdef double earlier, allowance = self.certificate.allowance
        cdef double* correlation
        cdef Evaluation* evaluation
        cdef Gap gap

        self.anchor_at_last()
        self.candidate = self.doubles(self.candidate, 2 * size)
        memset(self.candidate, 0, size * sizeof(double))
        for point in range(complete):
            correlation = self.correlations + point * size
            evaluation = self.datafit.evaluations + point
            memcpy(
                self.candidate, self.block.coefs + point * self.solved_size,
                self.solved_size * sizeof(double),
            )
            self.penalty.set_alpha(self.block.alphas[point])
            if not give_up and self.admitted_violates(correlation, evaluation.noise):
                return point
            if self.certificate.allowance != allowance and not self.is_clear(point):
                return point
            earlier = self.certificate.allowance
            self.certificate.measure(
                self.candidate, correlation, evaluation,
                MAX_REFINEMENTS if give_up else self.refinements, &gap,
            )
            if self.certificate.hoped_for < gap.relative and self.is_clear(point):
                gap.relative = self.certificate.hoped_for
            if not (gap.relative <= self.tol or give_up):
                self.refinements += 1
                if self.certificate.allowance == earlier and not (
                    evaluation.correction.size
                ):
                    self.datafit.tighten()
                    self.inner.tighten()
                return point
            if out is not None:
                self.record(gap, point, out)
            self.steps = self.refinements = 0
            give_up = False
        return complete

    cdef int is_clear(self, Py_ssize_t point) except -1 nogil:
        """Return whether a point's outsiders are within the present allowance."""
        return self.closed or not self.screening.count_doubtful(
            point, self.block.alphas[point], self.certificate.allowance
        )

    cdef Py_ssize_t admit_missing(self, bint give_up) except -1 nogil:
        """Return how many leading points now have every doubtful feature admitted."""
        cdef Py_ssize_t point, complete = 0, count = self.block.count
        cdef double alpha
        if self.closed:
            return count
        for point in range(count):
            if complete == point and self.completes(point, give_up and point == 0):
                complete += 1
                continue
            # A lone alpha looks a little further, to save rounds.
            alpha = self.block.alphas[point] * (AIM if count == 1 else 1)
            if not self.screening.admit_violators(point, alpha) and complete == point:
                complete += self.completes(point, True)  # None surely violates.
        return complete

    cdef int completes(self, Py_ssize_t point, bint force) except -1 nogil:
        """Admit the features in doubt at a point, and return whether that was done."""
        self.penalty.set_alpha(self.block.alphas[point])
        return self.certificate.is_exact_fit(
            self.solved_size, self.block.coefs + point * self.solved_size,
            self.datafit.evaluations + point,
        ) or self.screening.admit_doubtful(
            point, self.block.alphas[point], self.certificate.allowance,
            self.block.last.slack, force,
        )

    cdef int admitted_violates(
        self, const double* correlation, double noise
    ) except -1 nogil:
        """Return whether a feature admitted since the solve belongs in the support.

        The gap alone could pass without it, and give the wrong features.
        """
        cdef Py_ssize_t slot
        cdef double* violations = self.candidate + self.ws.size
        if self.solved_size == self.ws.size:
            return False
        self.penalty.violations(self.candidate, correlation, violations)
        for slot in range(self.solved_size, self.ws.size):
            if fabs(violations[slot]) > noise + (
                self.block.last.slack * self.penalty.terms[slot].lam
            ):
                return True
        return False

    cdef int record(self, Gap gap, Py_ssize_t point, Solutions out) except -1 nogil:
        if point == 0:
            out.sort_slots(self.ws)
        out.add(self.datafit, point, self.candidate, gap, self.block.steps[point])
        out.take_counts(&self.ws.counts)
        self.ws.team.advance(1)
        return 0

    cdef int abandon(self, Py_ssize_t count, Solutions out) except -1 nogil:
        """Record that the remaining alphas have no solution, and start afresh."""
        with gil:
            note_recession(self)
        self.record_unsolved(count, out)
        return self.go_to_null_model()

    cdef int record_unsolved(self, Py_ssize_t count, Solutions out) except -1 nogil:
        self.candidate = self.doubles(self.candidate, self.ws.size)
        memcpy(self.candidate, self.ws.coef, self.ws.size * sizeof(double))
        if out is not None:
            for _ in range(count):
                self.record(Gap(INFINITY, INFINITY, INFINITY, 0), 0, out)
        return 0


include "_supports.pxi"
include "_recession.pxi"
include "_continuation.pxi"
include "_rough.pxi"
include "_each.pxi"

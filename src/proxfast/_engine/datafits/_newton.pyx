"""Proximal Newton for rows in memory, around the same inner solvers as least squares.

The model's Hessian is that of some earlier point. It is kept, with its factor, until
the iterations that it wastes have cost as much as a new one.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memcpy, memset

from proxfast._engine._rounding cimport CORRECTION_SHARE, PRODUCT_ERROR, SPARE_SHIFT
from proxfast._engine._tuning cimport (
    CORRECTED_ROWS_PER_SLOT,
    FORCING,
    FRESH_STEPS,
    HESSIAN_ROWS_PER_SLOT,
    LARGEST_DRIFT,
    LEAST_DRIFT,
    NEWTON_COST_SHARE,
    PAUSE_PROGRESS,
    PAUSE_SLACK,
    ROUGH_THINNING,
    SWEEP_COST,
)
from proxfast._engine.datafits._datafit cimport MAX_BLOCK, Correction, Evaluation
from proxfast._engine.datafits._newton_search cimport (
    DONE,
    KEEP_HESSIAN,
    MODERATE,
    RENEW_HESSIAN,
    SATURATING,
    SHORTENED,
    STUCK,
    NewtonDatafit,
    Plan,
    Search,
    new_search,
)
from proxfast._engine.inner._solver cimport InnerSolver, Outcome
from proxfast._engine.penalties._terms cimport clip
from proxfast._losses._loss cimport Loss
from proxfast._matrix._design cimport Columns, Curvature, Design, Sweep
from proxfast._native._reductions cimport largest_magnitude
from proxfast._native._simd cimport blocks, by_precision, norm_of
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

cdef extern from "_native/_platform.h" nogil:
    void shared_max(double* value, double candidate)

include "_forecast.pxi"
include "_drift.pxi"
include "_point.pxi"

# Beyond the points of a block: the iterate, a trial, and the model's Hessian.
cdef enum:
    MODEL = MAX_BLOCK + 2
    N_POINTS = MAX_BLOCK + 3
    MAX_ITERATIONS = 200  # in one round, after which the engine looks at the gap


cdef void take_rows(Design design, const double* source, double* out) noexcept nogil:
    """Copy the design's rows of a vector, with zeros in those without weight."""
    cdef Py_ssize_t i, n = design.height
    if design.rows == NULL and design.n_weighted == n:
        memcpy(out, source, n * sizeof(double))
        return
    for i in range(n):
        out[i] = source[design.source_row(i)] if design.roots[i] else 0


cdef double steps_saved(const Search* search) noexcept nogil:
    """Return how many fewer steps a new Hessian would need, at the present rate."""
    if search.iteration < 2 or search.fresh or not 1 < search.excess:
        return 0
    return log(search.excess) / log(search.last_excess / search.excess) - FRESH_STEPS


cdef double evaluate_rows(
    void* newton, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    return (<Newton>newton).evaluate_rows(start, stop)


cdef double finish_rows(void* newton, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    (<Newton>newton).finish_rows(start, stop)
    return 0


cdef class Newton(NewtonDatafit):
    """The response is the loss's rows of y, then a row of offsets for each output."""

    cdef Forecast forecast
    cdef Drift drift
    cdef list owned
    cdef void* points[N_POINTS]
    cdef int current, trial, visited
    cdef Py_ssize_t latest  # the point of the block that `current` stands for
    cdef double* y
    cdef double* offset
    cdef double* true_offset  # while `offset` is moderated
    cdef double* inverse_roots
    cdef double* eta
    cdef double* last_eta
    cdef double* correlations
    cdef double wasted  # by iterations that a new Hessian might have saved
    cdef double change  # `largest_change` over all the rows of a trial
    cdef double damping  # for the next Hessian
    cdef double top_curvature  # of the last, before its gain, or zero until it is asked
    cdef bint block_is_evaluated, stale, has_model, was_refused
    cdef bint needs_all_rows  # since a Hessian from a sample has failed
    cdef bint suits_corrections

    def __init__(self, make_loss, model, penalty, tol):
        super().__init__(make_loss(), model, penalty, tol)
        self.forecast, self.drift = Forecast(model, penalty), Drift(model, penalty)
        self.suits_corrections = penalty.is_entrywise and penalty.is_convex
        self.suits_corrections &= self.ws.design.allows_corrections
        self.suits_corrections &= not self.loss.has_flats
        self.owned = [Point(self) for _ in range(N_POINTS)]
        for index in range(N_POINTS):
            self.points[index] = <void*>self.owned[index]
        self.current, self.trial = MAX_BLOCK, MAX_BLOCK + 1
        self.model.curvature = self.owned[MODEL]
        # Cox's Hessian is a difference of terms of order one. For a column that is
        # constant on the rows at risk, their rounding is all that is left.
        self.model.least_diagonal = self.has_no_level()

    cdef inline bint has_no_level(self) noexcept nogil:
        """Return whether only differences between rows matter, as for Cox."""
        return self.loss.ignores_shift and self.loss.outputs == 1

    cdef int set_response(
        self, const double* y, const double* products
    ) except -1 nogil:
        cdef Py_ssize_t i, row, n = self.ws.design.height
        cdef Py_ssize_t rows = self.loss.response_rows + self.loss.outputs
        cdef const double* roots = self.ws.design.roots
        self.y = self.doubles(self.y, (rows + 1 + 2 * self.loss.outputs) * n)
        self.offset = self.y + self.loss.response_rows * n
        self.inverse_roots = self.y + rows * n
        self.eta = self.inverse_roots + n
        self.last_eta = self.eta + self.ws.design.n
        for row in range(rows):
            take_rows(self.ws.design, y, self.y + row * n)
            y += self.ws.design.source_height
        cdef double* inverse_roots = self.inverse_roots
        for i in range(n):
            inverse_roots[i] = (roots[i] > 0) / (roots[i] + (roots[i] == 0))
        self.loss.standardise(n, self.y, self.ws.design.weights, self.ws.design.centred)
        cdef double largest_offset = largest_magnitude(self.ws.design.n, self.offset)
        self.loss.bind(n, self.y, self.ws.design.weights, roots)
        self.take_scales(largest_offset)
        (<Point>self.points[self.current]).reserve(self.inverse_roots)
        (<Point>self.points[self.trial]).reserve(self.inverse_roots)
        self.block_is_evaluated = self.needs_all_rows = self.has_model = False
        self.doubts_outsiders = False
        return 0

    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil:
        return self.loss.guess_intercept(output, self.offset)

    cdef int visit(self, int index, const double* coef) except -1 nogil:
        """Evaluate the loss into a point, `eta` and `correlations`."""
        self.visited, (<Point>self.points[index]).n_known = index, 0
        (<Point>self.points[index]).correction.size = 0
        self.correlations = self.doubles(self.correlations, self.ws.size)
        cdef Sweep plan = Sweep(
            coef, self.eta, evaluate_rows, <void*>self, True,
            (<Point>self.points[index]).residual, self.correlations,
        )
        cdef double value
        if self.loss.by_rows:
            value = self.ws.sweep(plan)
        else:
            self.ws.combine(coef, self.eta)
            value = self.evaluate_all_rows()
            self.ws.correlate(0, 1, &plan.vector, self.correlations, 0)
        (<Point>self.points[index]).value = value / self.null_curvature
        return 0

    cdef int visit_null(self, const double* coef) except -1 nogil:
        """Evaluate a model of intercepts alone, if this is one, without reading X."""
        cdef Py_ssize_t slot, j, k, n = self.loss.n, block = self.ws.design.block
        for slot in range(self.ws.size):
            if coef[slot] and self.ws.features[slot] % block < self.ws.design.features:
                return False
        memset(self.eta, 0, self.ws.design.n * sizeof(double))
        for k in range(self.loss.outputs):
            j = self.ws.slot_of[k * block + self.ws.design.features]
            if j >= 0:
                by_precision.scale(n, coef[j], self.ws.design.roots, self.eta + k * n)
        self.visited, (<Point>self.points[self.current]).n_known = self.current, 0
        (<Point>self.points[self.current]).correction.size = 0
        cdef double value = self.evaluate_all_rows()
        (<Point>self.points[self.current]).value = value / self.null_curvature
        return True

    cdef double evaluate_all_rows(self) except? -1 nogil:
        """Go on from Z·b to the visited point, and return the loss."""
        cdef Sweep plan = Sweep(
            NULL, NULL, evaluate_rows, <void*>self, True, NULL, NULL
        )
        cdef double value = self.ws.design.take_steps(self.ws.team, plan)
        if not self.loss.by_rows:
            value = self.loss.join_rows(
                self.eta, (<Point>self.points[self.visited]).state
            )
            plan.step = finish_rows
            self.ws.design.take_steps(self.ws.team, plan)
        return value

    cdef double evaluate_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Turn some rows of Z·b into η, fill the visited point, and sum the loss.

        If the loss is not `by_rows`, this only begins that.
        """
        cdef Py_ssize_t k, n = self.loss.n
        cdef double* eta = self.eta
        cdef double* residual = (<Point>self.points[self.visited]).residual
        cdef double* state = (<Point>self.points[self.visited]).state
        for k in range(self.loss.outputs):
            blocks.scale_and_shift(
                stop - start, eta + k * n + start, self.inverse_roots + start,
                self.offset + k * n + start,
            )
        if self.visited == self.trial:
            shared_max(&self.change, self.largest_change(start, stop))
        if not self.loss.by_rows:
            self.loss.begin_rows(start, stop, eta, state)
            return 0
        cdef double value = self.loss.evaluate_rows(
            start, stop, eta + start, residual + start, state + start
        )
        self.finish_rows(start, stop)
        return value

    cdef void finish_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Give some rows of the visited point their weighted residuals."""
        cdef double* residual = (<Point>self.points[self.visited]).residual
        cdef Py_ssize_t k
        if not self.loss.by_rows:
            self.loss.finish_rows(
                start, stop, residual, (<Point>self.points[self.visited]).state
            )
        for k in range(self.loss.outputs):
            blocks.standardise(
                stop - start, residual + k * self.loss.n + start, 0,
                self.ws.design.roots + start, 1 / self.null_curvature,
            )

    cdef int take_curvature(self, Point point, Point model) except -1 nogil:
        if not (self.loss.has_flats and self.has_model):
            model.copy_state(point)
        if self.loss.has_flats:
            damping = self.flat_damping if self.has_model else 1.0
            self.loss.model_curvature(point.state, model.state, damping, model.state)
        self.has_model = True
        return 0

    cdef int renew_hessian(self, InnerSolver inner) except -1 nogil:
        cdef Py_ssize_t thinning = self.thinning()
        # The first step is long, so a rough Hessian serves it as well, and no other.
        cdef bint is_rough = thinning > 1 and not self.has_model
        self.take_curvature(<Point>self.points[self.current], <Point>self.points[MODEL])
        self.model.curvature.typical = self.loss.typical_curvature(
            (<Point>self.points[MODEL]).state
        )
        self.model.curvature.typical += self.damping
        self.model.curvature.thinning = thinning * (ROUGH_THINNING if is_rough else 1)
        self.model.forget_gram()
        (<Point>self.points[MODEL]).damp(self.damping)
        inner.forget_factor()
        self.stale, self.wasted, self.top_curvature = is_rough, 0, 0
        return 0

    cdef double largest_curvature(self) noexcept nogil:
        """Return a bound on the norm of the model's Hessian."""
        if not self.top_curvature:
            self.loss.write_diagonal((<Point>self.points[MODEL]).state, self.last_eta)
            self.top_curvature = largest_magnitude(self.loss.n, self.last_eta)
        return self.top_curvature * (<Point>self.points[MODEL]).gain

    cdef Py_ssize_t thinning(self) noexcept nogil:
        """Return how few of the rows can stand for all in a Hessian.

        Only a working set that never grows has all its entries from the same rows.
        """
        if self.needs_all_rows or self.loss.rank or not self.penalty.weights.holds_all:
            return 1
        cdef Py_ssize_t enough = HESSIAN_ROWS_PER_SLOT * max(self.ws.size, 32)
        return self.ws.design.height // enough

    cdef void rescale_hessian(self, InnerSolver inner) noexcept nogil:
        """Follow the mean curvature, which is most of how the Hessian drifts."""
        cdef double typical = self.loss.typical_curvature(
            (<Point>self.points[self.current]).state
        )
        cdef double gain = typical / self.model.curvature.typical
        if not LEAST_DRIFT < fabs(gain - 1) < LARGEST_DRIFT:
            return
        self.model.curvature.typical = typical
        (<Point>self.points[MODEL]).gain = gain * (<Point>self.points[MODEL]).gain
        self.model.scale_gram(gain)
        inner.scale_factor(gain)

    cdef int minimise(
        self, InnerSolver inner, Py_ssize_t point, double noise, Py_ssize_t max_steps,
        Outcome* out,
    ) except -1 nogil:
        cdef Search search = new_search()
        cdef Plan plan
        cdef Outcome solve
        cdef double cost = 0, slack = self.slack_at(self.value_at(self.current))
        cdef double near = PAUSE_SLACK, looseness
        cdef bint forecast, hessian_pays, may_end, is_solved
        out[0] = Outcome(0, False, slack, 0)
        if point:
            (<Point>self.points[point - 1]).copy(<Point>self.points[self.current])
        (<Point>self.points[self.current]).correction.size = 0
        if self.was_refused:  # Saturated rows may need a long step for a tiny slope.
            search.change, self.was_refused = self.loss.predictor_unit, False
        while search.iteration < MAX_ITERATIONS and out.steps < max_steps:
            noise = self.noise_at(self.ws.coef)
            if self.penalty.weights.l1_ratio == 0:
                slack = self.slack_at(self.value_at(self.current))
            self.measure(&search, slack, noise)
            # A Hessian does most good just after the first step, near the solution.
            hessian_pays = self.stale or inner.hessian_cost() == 0 or (
                search.iteration == 1 and self.wasted >= inner.hessian_cost()
            )
            hessian_pays |= steps_saved(&search) * cost > inner.hessian_cost()
            plan = self.plan(&search, hessian_pays)
            if plan == DONE:
                break
            if search.iteration == 1 and self.pause_cost == 0:
                near = max(near, PAUSE_PROGRESS * search.excess * slack)
            if 1 < search.excess < near / slack and cost > self.pause_cost:
                self.paused, self.stale = True, self.stale or plan == RENEW_HESSIAN
                break
            if search.iteration > 1 and inner.learns_curvature():
                plan = KEEP_HESSIAN
            may_end = self.may_correct and search.iteration > 1
            may_end &= self.penalty.alpha > 0 and self.takes_corrections(self.ws.size)
            looseness = FORCING * min(search.excess * slack, 1)
            # The old Hessian may do for the last step, which is not taken.
            is_solved = may_end and search.change < self.loss.predictor_unit and (
                has_true_gram(self)
            )
            if is_solved:
                inner.solve(noise, looseness, max_steps - out.steps, &solve)
                if corrects(self, slack, noise):
                    break
            self.needs_all_rows |= plan == RENEW_HESSIAN and search.iteration > 3
            if search.iteration > 2 - is_solved:
                self.wasted += cost
            if plan == RENEW_HESSIAN:
                self.renew_hessian(inner)
            elif search.iteration == 1 and not self.loss.has_flats:
                self.rescale_hessian(inner)
            forecast = search.iteration == 1 and self.forecast.move_anchor()
            search.fresh = plan == RENEW_HESSIAN and not forecast
            if plan == RENEW_HESSIAN or not is_solved:
                inner.solve(noise, looseness, max_steps - out.steps, &solve)
                if may_end and corrects(self, slack, noise):
                    break
            if forecast:
                self.forecast.restore_anchor()
            if search.iteration == 1 or plan == RENEW_HESSIAN:
                self.drift.is_measured = False
            elif not self.loss.has_flats:
                self.drift.correct(<Point>self.points[self.current], self.violations)
            self.advance(inner, &search)
            cost = solve.cost + SWEEP_COST * self.ws.product_cost(False)
            out.steps += max(1, solve.steps)
            out.cost += NEWTON_COST_SHARE * cost
            if self.separated:
                break
        out.finished = out.steps < max_steps and not self.separated
        self.latest = point
        (<Point>self.points[self.current]).cache_correlations(
            self.ws.size, self.model.anchor_correlation
        )
        self.forecast.remember((<Point>self.points[self.current]).residual)
        self.block_is_evaluated = True
        return 0

    cdef Py_ssize_t minimise_roughly(
        self, InnerSolver inner, Py_ssize_t max_steps
    ) except -1 nogil:
        cdef Search search = new_search()
        self.renew_hessian(inner)
        cdef Py_ssize_t steps = inner.solve_roughly(max_steps)
        self.advance(inner, &search)
        return steps

    cdef inline void* of_block(self, Py_ssize_t point) noexcept nogil:
        return self.points[self.current if point == self.latest else point]

    cdef inline double value_at(self, int index) noexcept nogil:
        return (<Point>self.points[index]).value

    cdef int advance(self, InnerSolver inner, Search* search) except -1 nogil:
        """Move the anchor towards the model's minimum, while the objective falls."""
        cdef int verdict = SHORTENED, trials = 0
        cdef double setback
        self.undo_common_shift()
        self.eta, self.last_eta = self.last_eta, self.eta
        while verdict == SHORTENED:
            trials += 1
            self.change = 0
            self.visit(self.trial, self.ws.coef)
            verdict = self.judge_trial(search)
        self.stale |= search.shortened or self.damping > 0
        if not self.loss.has_flats:
            self.adapt_damping(trials)
        if verdict == STUCK:
            self.eta, self.last_eta = self.last_eta, self.eta
            return 0
        self.current, self.trial = self.trial, self.current
        inner.observe(self.step, self.correlations)
        self.model.set_anchor(self.correlations)
        search.change = self.change
        # With every row saturated, the model may have no curvature to take a step by.
        if search.change == 0 and search.excess > 1e3 and not self.loss.has_flats:
            self.raise_damping()
        if self.may_separate(search):
            by_precision.gradient_step(
                self.ws.design.n, self.eta, 1, self.last_eta, self.last_eta
            )
            self.test_separation(search, self.loss.recession_test(self.last_eta))
        elif self.may_have_separated(search, self.value_at(self.current)):
            by_precision.gradient_step(
                self.ws.design.n, self.eta, 1, self.offset, self.last_eta
            )
            # Tied events are level only as nearly as the last step made them.
            setback = self.loss.recession_test(self.last_eta)
            if setback < 1e-8 * self.loss.predictor_unit:
                memcpy(self.step, self.ws.coef, self.ws.size * sizeof(double))
                self.separated = True
        return 0

    cdef int judge_trial(self, Search* search) except -1 nogil:
        cdef double before = self.value_at(self.current)
        cdef double after = self.value_at(self.trial), most
        if self.loss.has_flats:
            # A gross outlier adds a constant, whose rounding would hide any change.
            most = 10 * self.noise_at(self.model.anchor) / DBL_EPSILON
            if before > most:
                before, after = most, most + self.loss.rise(self.last_eta, self.eta)
        return self.judge(search, self.model.anchor, self.ws.coef, before, after)

    cdef void adapt_damping(self, int trials) noexcept nogil:
        """Follow Levenberg and Marquardt, where a loss is so flat that steps fail."""
        if trials > 3:
            self.raise_damping()
        elif trials == 1:
            self.damping = self.damping / 10 if self.damping > 1e-6 else 0

    cdef void raise_damping(self) noexcept nogil:
        self.damping = min(max(10 * self.damping, 1e-3), 1)

    cdef double largest_change(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Return how far the trial moves a predictor, or the odds of a class."""
        cdef Py_ssize_t k, size, n = self.loss.n
        cdef double[512] first, moved
        cdef double largest = 0
        if self.loss.outputs == 1:
            return blocks.largest_difference(
                stop - start, self.eta + start, self.last_eta + start
            )
        for start from start <= start < stop by 512:
            size = min(512, stop - start)
            for k in range(self.loss.outputs):
                by_precision.gradient_step(
                    size, self.eta + k * n + start, 1, self.last_eta + k * n + start,
                    &moved[0] if k else &first[0],
                )
                if k:
                    largest = max(
                        largest, blocks.largest_difference(size, moved, first)
                    )
        return largest

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        cdef double* residuals[MAX_BLOCK]
        cdef Py_ssize_t index
        cdef bint is_null
        if not self.block_is_evaluated:
            is_null = self.visit_null(coefs)
            if not is_null:
                self.visit(self.current, coefs)
            self.latest = 0
            if self.penalty.weights.holds_all and not is_null:  # No slot will move.
                (<Point>self.points[self.current]).cache_correlations(
                    self.ws.size, self.correlations
                )
            self.stale, self.separated, self.forecast.count = True, False, 0
            self.damping = 0
        self.block_is_evaluated = False
        for index in range(m):
            residuals[index] = (<Point>self.of_block(index)).residual
            self.describe(
                <Point>self.of_block(index), coefs + index * self.ws.size,
                self.evaluations + index,
            )
        self.screened = self.doubles(self.screened, m * self.ws.design.padded_p)
        if self.penalty.weights.holds_all or self.has_no_outsiders():
            memset(self.screened, 0, m * self.ws.design.padded_p * sizeof(double))
        elif screen:
            self.ws.screen(m, residuals, self.screened)
        return 0

    cdef bint has_no_outsiders(self) noexcept nogil:
        cdef Py_ssize_t p = self.ws.design.features
        return self.loss.outputs == 1 and self.ws.size == p + (self.ws.slot_of[p] >= 0)

    cdef int describe(
        self, Point point, const double* coef, Evaluation* out
    ) except -1 nogil:
        cdef double norm = norm_of(self.ws.design.n, point.residual)
        out.loss, out.loss_error = point.value, 0
        out.error = PRODUCT_ERROR * norm
        out.screen_error = self.ws.design.screen_error * norm
        out.noise = self.noise_at(coef)
        out.from_rows, out.curvature = True, <void*>point
        out.correction = point.correction
        point.largest_safe_move = self.largest_safe_move()
        if point.correction.size:
            # Its gap could otherwise fall below the rounding of the loss's own sum.
            out.loss_error = DBL_EPSILON * self.loss.n * point.value
            out.error += point.correction.error
            out.screen_error += (1 + SPARE_SHIFT) * point.correction.shift
            point.largest_safe_move *= 1 - CORRECTION_SHARE
        out.pearson = point.pearson(self.ws.team, self.last_eta)
        return 0

    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef double* residuals[MAX_BLOCK]
        cdef Py_ssize_t index, known = (<Point>self.of_block(first)).n_known
        for index in range(m):
            residuals[index] = (<Point>self.of_block(first + index)).residual
            if known:
                memcpy(
                    out + index * stride,
                    (<Point>self.of_block(first + index)).correlations,
                    known * sizeof(double),
                )
            (<Point>self.of_block(first + index)).n_known = 0
        first_slot = max(first_slot, known)
        if first_slot == self.ws.size:
            return 0
        return self.ws.correlate(first_slot, m, residuals, out, stride)

    cdef double intercept(self, Py_ssize_t output, double* rest) noexcept nogil:
        if self.has_no_level():  # It is then the one that centres the predictor.
            return -self.loss.typical_offset(self.offset)
        return self.loss.level

    cdef void settle_intercepts(self, double* intercepts) noexcept nogil:
        cdef Py_ssize_t k, outputs = self.loss.outputs
        cdef double mean = 0
        if outputs == 1 or not self.loss.ignores_shift:
            return
        for k in range(outputs):
            mean += intercepts[k] / outputs
        for k in range(outputs):
            intercepts[k] -= mean

    cdef bint shares_passes(self) noexcept nogil:
        # Only screening is shared.
        return not (self.penalty.weights.holds_all or self.has_no_outsiders())

    cdef bint takes_corrections(self, Py_ssize_t size) noexcept nogil:
        return self.suits_corrections and (
            self.ws.design.height >= CORRECTED_ROWS_PER_SLOT * size
        )

    cdef bint saturates(self) noexcept nogil:
        return not self.loss.has_flats and SATURATING * self.loss.predictor_unit < (
            blocks.largest_difference(self.ws.design.n, self.eta, self.offset)
        )

    cdef double largest_predictor(self) noexcept nogil:
        return largest_magnitude(self.ws.design.n, self.eta)

    cdef int moderate_predictors(self) except -1 nogil:
        cdef Py_ssize_t i, n = self.ws.design.n
        cdef double most = MODERATE * self.loss.predictor_unit
        self.true_offset = self.doubles(self.true_offset, n)
        memcpy(self.true_offset, self.offset, n * sizeof(double))
        for i in range(n):
            self.offset[i] = clip(self.eta[i], -most, most) - (
                self.eta[i] - self.offset[i]
            )
        self.is_probing = True
        return 0

    cdef int restore_offsets(self) except -1 nogil:
        memcpy(self.offset, self.true_offset, self.ws.design.n * sizeof(double))
        self.is_probing = False
        return 0

    cdef void tighten(self) noexcept nogil:
        NewtonDatafit.tighten(self)
        self.stale = self.needs_all_rows = self.was_refused = True


include "_correction.pxi"

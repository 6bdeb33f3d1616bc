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
    EXTENDED_SHARE,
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
from proxfast._native._simd cimport blocks, by_precision, norm_of
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

cdef extern from "_native/_platform.h" nogil:
    void shared_max(double* value, double candidate)

include "_forecast.pxi"
include "_drift.pxi"
include "_point.pxi"
include "_rows.pxi"

# Beyond the points of a block: the iterate, a trial, and the model's Hessian.
cdef enum:
    MODEL = MAX_BLOCK + 2
    N_POINTS = MAX_BLOCK + 3
    MAX_ITERATIONS = 200  # in one round, after which the engine looks at the gap


cdef double steps_saved(const Search* search) noexcept nogil:
    """Return how many fewer steps a new Hessian would need, at the present rate."""
    if search.iteration < 2 or search.fresh or not 1 < search.excess:
        return 0
    return log(search.excess) / log(search.last_excess / search.excess) - FRESH_STEPS


cdef class Newton(NewtonDatafit):
    """The response is the loss's rows of y, then a row of offsets for each output."""

    cdef Rows rows
    cdef Forecast forecast
    cdef Drift drift
    cdef list owned
    cdef void* points[N_POINTS]
    cdef int current, trial
    cdef Py_ssize_t latest  # the point of the block that `current` stands for
    cdef double* correlations
    cdef double step_cost  # of the running search's last iteration
    cdef double wasted  # by iterations that a new Hessian might have saved
    cdef double damping  # for the next Hessian
    cdef double top_curvature  # of the last, before its gain, or zero until it is asked
    cdef bint block_is_evaluated, stale, has_model, was_refused
    cdef bint needs_all_rows  # since a Hessian from a sample has failed
    cdef bint suits_corrections

    def __init__(self, make_loss, model, penalty, tol):
        super().__init__(make_loss(), model, penalty, tol)
        self.rows = Rows(self.ws, self.loss)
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
        self.rows.set_response(y)
        self.take_scales(self.rows.largest_offset)
        self.n_hazards = self.loss.n_hazards
        (<Point>self.points[self.current]).reserve(self.rows.inverse_roots)
        (<Point>self.points[self.trial]).reserve(self.rows.inverse_roots)
        self.block_is_evaluated = self.needs_all_rows = self.has_model = False
        self.doubts_outsiders = False
        return 0

    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil:
        return self.loss.guess_intercept(output, self.rows.offset)

    cdef int visit(self, int index, const double* coef) except -1 nogil:
        """Evaluate the loss into a point, and into `correlations`."""
        self.correlations = self.doubles(self.correlations, self.ws.size)
        return self.rows.evaluate(
            <Point>self.points[index], coef, self.correlations, index == self.trial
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
        cdef double* room = self.rows.last_eta
        if not self.top_curvature:
            self.loss.write_diagonal((<Point>self.points[MODEL]).state, room)
            self.top_curvature = blocks.largest_magnitude(self.loss.n, room)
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
        cdef double slack = self.slack_at(self.value_at(self.current))
        cdef double near = PAUSE_SLACK
        self.step_cost = 0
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
            plan = self.plan(&search, self.hessian_pays(inner, &search))
            if plan == DONE:
                break
            if search.iteration == 1 and self.pause_cost == 0:
                near = max(near, PAUSE_PROGRESS * search.excess * slack)
            if 1 < search.excess < near / slack and self.step_cost > self.pause_cost:
                self.paused, self.stale = True, self.stale or plan == RENEW_HESSIAN
                break
            if not self.propose_step(
                inner, &search, plan, slack, noise, max_steps - out.steps, &solve
            ):
                break
            self.advance(inner, &search)
            self.step_cost = solve.cost + SWEEP_COST * self.ws.product_cost(False)
            out.steps += max(1, solve.steps)
            out.cost += NEWTON_COST_SHARE * self.step_cost
            if self.separated:
                break
        out.finished = out.steps < max_steps and not self.separated
        self.latest = point
        (<Point>self.points[self.current]).cache_correlations(
            self.ws.size, self.model.anchor_correlation
        )
        cdef const double* residual = (<Point>self.points[self.current]).residual
        self.forecast.remember(residual if self.screens() else NULL)
        self.block_is_evaluated = True
        return 0

    cdef bint hessian_pays(
        self, InnerSolver inner, const Search* search
    ) noexcept nogil:
        cdef double cost = inner.hessian_cost()
        if self.stale or cost == 0 or steps_saved(search) * self.step_cost > cost:
            return True
        # Extending the old one to all the features would cost nearly as much.
        if search.iteration == 0 and self.has_no_outsiders():
            return self.model.n_gram < EXTENDED_SHARE * self.ws.size
        # A Hessian does most good just after the first step, near the solution.
        return search.iteration == 1 and self.wasted >= cost

    cdef int propose_step(
        self, InnerSolver inner, Search* search, Plan plan, double slack, double noise,
        Py_ssize_t max_steps, Outcome* solve,
    ) except -1 nogil:
        """Minimise the model into `ws.coef`, and return whether to step there.

        The step is not taken if it serves as a `Correction`, which ends the search.
        """
        cdef bint is_first = search.iteration == 1
        cdef bint renew = plan == RENEW_HESSIAN and (
            is_first or not inner.learns_curvature()
        )
        cdef bint may_end = self.may_correct and not is_first and (
            self.penalty.alpha > 0 and self.takes_corrections(self.ws.size)
        )
        cdef double looseness = FORCING * min(search.excess * slack, 1)
        # The old Hessian may do for the last step, which is not taken.
        cdef bint is_solved = may_end and (
            search.change < self.loss.predictor_unit and has_true_gram(self)
        )
        if is_solved:
            inner.solve(noise, looseness, max_steps, solve)
            if corrects(self, slack, noise):
                return False
        self.needs_all_rows |= renew and search.iteration > 3
        if search.iteration > 2 - is_solved:
            self.wasted += self.step_cost
        if renew:
            self.renew_hessian(inner)
        elif is_first and not self.loss.has_flats:
            self.rescale_hessian(inner)
        search.forecast = is_first and self.forecast.move_anchor()
        search.fresh = renew and not search.forecast
        if renew or not is_solved:
            inner.solve(noise, looseness, max_steps, solve)
            if may_end and corrects(self, slack, noise):
                return False
        if search.forecast:
            self.forecast.restore_anchor()
        if is_first or renew:
            self.drift.is_measured = False
        elif not self.loss.has_flats:
            self.drift.correct(<Point>self.points[self.current], self.violations)
        return True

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
        self.rows.swap_predictors()
        while verdict == SHORTENED:
            trials += 1
            self.visit(self.trial, self.ws.coef)
            verdict = self.judge_trial(search)
        self.stale |= search.shortened or self.damping > 0
        if not self.loss.has_flats:
            self.adapt_damping(trials)
        if verdict == STUCK:
            self.rows.swap_predictors()
            return 0
        self.current, self.trial = self.trial, self.current
        inner.observe(self.step, self.correlations)
        self.model.set_anchor(self.correlations)
        search.change = self.rows.change
        # With every row saturated, the model may have no curvature to take a step by.
        if search.change == 0 and search.excess > 1e3 and not self.loss.has_flats:
            self.raise_damping()
        if self.may_separate(search):
            self.test_separation(search, self.rows.setback_since(self.rows.last_eta))
        elif self.may_have_separated(search, self.value_at(self.current)):
            # Tied events are level only as nearly as the last step made them.
            setback = self.rows.setback_since(self.rows.offset)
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
                before = most
                after = most + self.loss.rise(self.rows.last_eta, self.rows.eta)
        return self.judge(search, self.model.anchor, self.ws.coef, before, after)

    cdef void adapt_damping(self, int trials) noexcept nogil:
        """Follow Levenberg and Marquardt, where a loss is so flat that steps fail."""
        if trials > 3:
            self.raise_damping()
        elif trials == 1:
            self.damping = self.damping / 10 if self.damping > 1e-6 else 0

    cdef void raise_damping(self) noexcept nogil:
        self.damping = min(max(10 * self.damping, 1e-3), 1)

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        cdef double* residuals[MAX_BLOCK]
        cdef Py_ssize_t index
        cdef bint is_null
        if not self.block_is_evaluated:
            is_null = self.rows.evaluate_null(<Point>self.points[self.current], coefs)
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
        if not self.screens():
            memset(self.screened, 0, m * self.ws.design.padded_p * sizeof(double))
        elif screen:
            self.ws.screen(m, residuals, self.screened)
        return 0

    cdef bint has_no_outsiders(self) noexcept nogil:
        cdef Py_ssize_t p = self.ws.design.features
        return self.loss.outputs == 1 and self.ws.size == p + (self.ws.slot_of[p] >= 0)

    cdef bint screens(self) noexcept nogil:
        """Return whether there are features outside the working set to screen."""
        return not (self.penalty.weights.holds_all or self.has_no_outsiders())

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
        out.pearson = point.pearson(self.ws.team, self.rows.last_eta)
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
            return -self.rows.typical_offset()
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

    def event_times(self):
        return self.loss.event_times()

    cdef void write_log_hazards(self, Py_ssize_t point, double* out) noexcept nogil:
        cdef const double* state = (<Point>self.of_block(point)).state
        self.loss.write_log_hazards(state, self.intercept(0, NULL), out)

    cdef bint shares_passes(self) noexcept nogil:
        return self.screens()  # Nothing else is shared.

    cdef bint takes_corrections(self, Py_ssize_t size) noexcept nogil:
        return self.suits_corrections and (
            self.ws.design.height >= CORRECTED_ROWS_PER_SLOT * size
        )

    cdef bint saturates(self) noexcept nogil:
        return not self.loss.has_flats and SATURATING * self.loss.predictor_unit < (
            blocks.largest_difference(self.ws.design.n, self.rows.eta, self.rows.offset)
        )

    cdef double largest_predictor(self) noexcept nogil:
        return blocks.largest_magnitude(self.ws.design.n, self.rows.eta)

    cdef int moderate_predictors(self) except -1 nogil:
        self.rows.moderate(self.ws.coef)
        self.is_probing = True
        return 0

    cdef int restore_offsets(self) except -1 nogil:
        self.rows.restore_offsets()
        self.is_probing = False
        return 0

    cdef void tighten(self) noexcept nogil:
        NewtonDatafit.tighten(self)
        self.stale = self.needs_all_rows = self.was_refused = True


include "_correction.pxi"

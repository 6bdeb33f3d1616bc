"""Every datafit but least squares: proximal Newton around the same inner solvers.

The model's Hessian is that of some earlier point. It is kept, with its factor, until
the iterations that it wastes have cost as much as a new one.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._losses._loss cimport Loss
from proxfast._matrix._design cimport Columns, Design, Sweep
from proxfast._native._reductions cimport largest_magnitude
from proxfast._native._simd cimport blocks, by_precision, norm_of
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch
from proxfast._engine._certificate cimport Evidence
from proxfast._matrix._curvature cimport Curvature
from proxfast._engine.datafits._newton_search cimport NewtonDatafit, Step
from proxfast._engine.datafits._datafit cimport MAX_BLOCK
from proxfast._engine.datafits._forecast cimport Forecast
from proxfast._engine.inner._solver cimport InnerSolver
from proxfast._engine._working_set cimport WorkingSet

# Beyond the rows of a block: the iterate, a trial, and the model's Hessian.
cdef enum:
    MODEL = MAX_BLOCK + 2
    N_POINTS = MAX_BLOCK + 3
    MAX_ITERATIONS = 200  # in one round, after which the engine looks at the gap


cdef class Point(Curvature):
    """The loss at one set of coefficients."""

    cdef Loss loss
    cdef const double* inverse_roots
    cdef double value, gain
    cdef double* residual
    cdef double* state
    # Those of the leading slots, from when it was solved until the working set changes.
    cdef double* correlations
    cdef Py_ssize_t n_known

    def __init__(self, Loss loss):
        self.loss, self.gain = loss, 1

    cdef int reserve(self, const double* inverse_roots) except -1 nogil:
        cdef Py_ssize_t size = self.loss.n * self.loss.outputs
        self.inverse_roots = inverse_roots
        self.residual = self.doubles(
            self.residual, size + self.loss.n * self.loss.state_size
        )
        self.state = self.residual + size
        return 0

    cdef int copy(self, Point other) except -1 nogil:
        cdef Py_ssize_t rows = self.loss.outputs + self.loss.state_size
        self.reserve(other.inverse_roots)
        memcpy(self.residual, other.residual, rows * self.loss.n * sizeof(double))
        self.value, self.n_known = other.value, 0
        return 0

    cdef int cache_correlations(self, Py_ssize_t size, const double* correlations) except -1 nogil:
        self.correlations, self.n_known = self.doubles(self.correlations, size), size
        memcpy(self.correlations, correlations, size * sizeof(double))
        return 0

    cdef void apply(self, double* v) noexcept nogil:
        self.loss.hessian_product(self.state, v)
        if self.gain != 1:
            by_precision.scale(self.loss.n * self.loss.outputs, self.gain, v, v)

    cdef double bound_shift(
        self, Design design, Team team, Columns columns, const double* d, double energy
    ) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.loss.n
        cdef double* image = <double*>allocate_scratch(design.n * sizeof(double))
        try:
            memset(image, 0, design.n * sizeof(double))
            design.accumulate(team, columns, 1, d, 0, &image)
            for k in range(self.loss.outputs):
                for i in range(n):
                    if not fabs(image[k * n + i] * self.inverse_roots[i]) <= 0.25:
                        return INFINITY
            self.apply(image)
            return norm_of(design.n, image)
        finally:
            free_scratch(image)


cdef double evaluate_rows(
    void* newton, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    return (<Newton>newton).evaluate_rows(start, stop)


cdef class Newton(NewtonDatafit):
    """The response is the loss's rows of y, then a row of offsets for each output."""

    cdef Forecast forecast
    cdef list owned
    cdef void* points[N_POINTS]
    cdef int current, trial, visited
    cdef double* y
    cdef double* offset
    cdef double* inverse_roots
    cdef double* eta
    cdef double* last_eta
    cdef double* correlations
    cdef double* violations
    cdef double wasted
    cdef bint rows_ready, stale

    def __init__(self, make_loss, WorkingSet ws):
        super().__init__(make_loss(), ws)
        self.forecast = Forecast(ws)
        self.owned = [Point(self.loss) for _ in range(N_POINTS)]
        for index in range(N_POINTS):
            self.points[index] = <void*>self.owned[index]
        self.current, self.trial = MAX_BLOCK, MAX_BLOCK + 1
        ws.curvature = self.owned[MODEL]
        # Such a Hessian is a difference of terms of order one. For a column that is
        # constant on the rows that count, their rounding is all that is left.
        ws.least_diagonal = self.has_no_level()

    cdef inline bint has_no_level(self) noexcept nogil:
        """Return whether only differences between rows matter, as for Cox."""
        return self.loss.ignores_shift and self.loss.outputs == 1

    cdef int set_response(self, const double* y, const double* products) except -1 nogil:
        cdef Py_ssize_t i, row, n = self.ws.design.height
        cdef Py_ssize_t rows = self.loss.response_rows + self.loss.outputs
        cdef const double* roots = self.ws.design.roots
        self.y = self.doubles(self.y, (rows + 1 + 2 * self.loss.outputs) * n)
        self.offset = self.y + self.loss.response_rows * n
        self.inverse_roots = self.y + rows * n
        self.eta = self.inverse_roots + n
        self.last_eta = self.eta + self.ws.design.n
        for row in range(rows):
            for i in range(n):
                self.y[row * n + i] = y[self.ws.design.source_row(i)] if roots[i] else 0
            y += self.ws.design.source_height
        for i in range(n):
            self.inverse_roots[i] = 1 / roots[i] if roots[i] else 0
        cdef double largest_offset = 0
        for i in range(self.ws.design.n):
            largest_offset = max(largest_offset, fabs(self.offset[i]))
        self.loss.bind(n, self.y, self.ws.design.weights, roots)
        self.take_scales(largest_offset)
        (<Point>self.points[self.current]).reserve(self.inverse_roots)
        (<Point>self.points[self.trial]).reserve(self.inverse_roots)
        self.rows_ready = False
        return 0

    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil:
        return self.loss.guess_intercept(output, self.offset)

    cdef int visit(self, int index, const double* coef) except -1 nogil:
        """Evaluate the loss into a point, `eta` and `correlations`."""
        self.visited = index
        memset(self.eta, 0, self.ws.design.n * sizeof(double))
        self.correlations = self.doubles(self.correlations, self.ws.size)
        cdef Sweep plan = Sweep(
            coef, self.eta, evaluate_rows, <void*>self, self.loss.by_rows,
            (<Point>self.points[index]).residual, self.correlations,
        )
        cdef double value = self.ws.sweep(plan)
        (<Point>self.points[index]).value = value / self.null_curvature
        return 0

    cdef double evaluate_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Turn some rows of Z·b into the predictor, and into the visited point's."""
        cdef Py_ssize_t i, k, n = self.loss.n
        cdef double* eta = self.eta
        cdef double* residual = (<Point>self.points[self.visited]).residual + start
        cdef double* state = (<Point>self.points[self.visited]).state + start
        cdef const double* offset = self.offset
        cdef const double* inverse_roots = self.inverse_roots
        cdef double value
        for k in range(self.loss.outputs):
            for i in range(start, stop):
                eta[k * n + i] = eta[k * n + i] * inverse_roots[i] + offset[k * n + i]
        if self.loss.by_rows:
            value = self.loss.evaluate_rows(start, stop, eta + start, residual, state)
        else:
            value = self.loss.evaluate(eta, residual, state)
        for k in range(self.loss.outputs):
            blocks.standardise(
                stop - start, residual + k * n, 0, self.ws.design.roots + start,
                1 / self.null_curvature,
            )
        return value

    cdef int renew_hessian(self, InnerSolver inner) except -1 nogil:
        (<Point>self.points[MODEL]).copy(<Point>self.points[self.current])
        self.ws.curvature.typical = self.loss.typical_curvature(
            (<Point>self.points[MODEL]).state
        )
        self.ws.n_gram = 0
        (<Point>self.points[MODEL]).gain = 1
        inner.forget_factor()
        self.stale, self.wasted = False, 0
        return 0

    cdef void rescale_hessian(self, InnerSolver inner) noexcept nogil:
        """Follow the mean curvature, which is most of how the Hessian drifts."""
        cdef double typical = self.loss.typical_curvature(
            (<Point>self.points[self.current]).state
        )
        cdef double gain = typical / self.ws.curvature.typical
        cdef Py_ssize_t row
        cdef double* entries
        if not 0.02 < fabs(gain - 1) < 0.5:
            return
        self.ws.curvature.typical = typical
        (<Point>self.points[MODEL]).gain = gain * (<Point>self.points[MODEL]).gain
        for row in range(self.ws.n_gram):
            entries = self.ws.gram + row * self.ws.gram_stride
            by_precision.scale(self.ws.n_gram, gain, entries, entries)
        inner.scale_factor(gain)

    cdef Py_ssize_t minimise(
        self, InnerSolver inner, Py_ssize_t row, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        cdef Py_ssize_t iteration, steps = 0, size = self.ws.size
        cdef double slack = self.slack_at(
            inner, self.ws.coef, (<Point>self.points[self.current]).value
        )
        cdef double excess, last_excess = INFINITY, change = 0, work = 0
        cdef bint fresh, foreseen
        self.violations = self.doubles(self.violations, 2 * size)
        self.step = self.violations + size
        for iteration in range(MAX_ITERATIONS):
            noise = self.noise_at(self.ws.coef)
            self.ws.find_violations(self.ws.coef, self.ws.anchor_correlation, self.violations)
            excess = self.ws.excess(self.violations, slack, noise)
            if (excess <= 1 and change < 0.1) or steps >= max_steps:
                break
            if iteration > 1:
                self.wasted += inner.work
                self.wasted += 3 * self.ws.design.cost(self.ws.columns(), False)
            # A Hessian does most good just after the first step, near the solution.
            fresh = (
                self.stale or change > 0.5
                or (iteration == 1 and self.wasted >= inner.cost_of_hessian())
                or (iteration > (1 if excess > 9 else 4) and excess > 0.3 * last_excess)
            )
            if fresh:
                self.renew_hessian(inner)
            elif iteration == 0:
                self.rescale_hessian(inner)
            inner.looseness = min(0.01 * excess * slack, 0.01)
            foreseen = iteration == 0 and self.forecast.move_anchor()
            steps += max(1, inner.solve(noise, max_steps - steps))
            if foreseen:
                self.forecast.restore_anchor()
            change = self.advance(noise)
            work += inner.work + 3 * self.ws.design.cost(self.ws.columns(), False)
            if change < 0 and fresh and not foreseen:
                break
            if self.separated:
                break
            last_excess = excess
        inner.finished = steps < max_steps and not self.separated
        # The engine sizes its blocks by this. The share is tuned: more gives up passes
        # that alphas could share, and less wastes solves on refusals.
        inner.slack, inner.work = slack, 0.3 * work
        (<Point>self.points[row]).copy(<Point>self.points[self.current])
        (<Point>self.points[row]).cache_correlations(size, self.ws.anchor_correlation)
        self.forecast.remember((<Point>self.points[self.current]).residual)
        self.rows_ready = True
        return steps

    cdef double advance(self, double noise) except? -2 nogil:
        """Move the anchor towards the model's minimum, as far as the objective falls.

        Return the largest change in the predictor, or −1 if there was no such move.
        """
        cdef Py_ssize_t slot, size = self.ws.size
        cdef double* coef = self.ws.coef
        cdef double* anchor = self.ws.anchor
        cdef double before = (
            (<Point>self.points[self.current]).value + self.ws.penalty_at(size, anchor)
        )
        cdef Step step = self.describe_step(anchor, coef, before, noise)
        cdef double after, change, length = 1
        for slot in range(size):
            self.step[slot] = coef[slot] - anchor[slot]
        self.eta, self.last_eta = self.last_eta, self.eta
        while True:
            self.visit(self.trial, coef)
            after = (<Point>self.points[self.trial]).value
            after += self.ws.penalty_at(size, coef)
            if after <= step.ceiling and step.size > 0:
                break
            self.stale = True
            length *= 0.3
            if not length * step.size > DBL_EPSILON:
                memcpy(coef, anchor, size * sizeof(double))
                self.eta, self.last_eta = self.last_eta, self.eta
                return -1
            for slot in range(size):
                coef[slot] = anchor[slot] + length * self.step[slot]
        self.current, self.trial = self.trial, self.current
        memcpy(anchor, coef, size * sizeof(double))
        memcpy(self.ws.anchor_correlation, self.correlations, size * sizeof(double))
        change = self.largest_change()
        self.separated = (
            length == 1 and self.may_separate(step, change, before - after)
            and self.loss.recession_test(self.last_eta) < 1e-8 * change
        )
        return change

    cdef double largest_change(self) noexcept nogil:
        """Return how far the last step moved a predictor, or the odds of a class.

        The move itself is left in `last_eta`.
        """
        cdef Py_ssize_t i, k, n = self.loss.n
        cdef double* moved = self.last_eta
        cdef double largest = 0
        by_precision.gradient_step(self.ws.design.n, self.eta, 1, moved, moved)
        if self.loss.outputs == 1:
            return largest_magnitude(n, moved)
        for k in range(1, self.loss.outputs):
            for i in range(n):
                largest = max(largest, fabs(moved[k * n + i] - moved[i]))
        return largest

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        cdef double* residuals[MAX_BLOCK]
        cdef Py_ssize_t row
        if not self.rows_ready:
            self.visit(self.current, coefs)
            (<Point>self.points[0]).copy(<Point>self.points[self.current])
            self.stale, self.separated, self.forecast.count = True, False, 0
        self.rows_ready = False
        for row in range(m):
            residuals[row] = (<Point>self.points[row]).residual
            self.fill_evidence(
                <Point>self.points[row], coefs + row * self.ws.size, self.evidence + row
            )
        self.screened = self.doubles(self.screened, m * self.ws.design.padded_p)
        if screen:
            self.ws.screen(m, residuals, self.screened)
        return 0

    cdef void fill_evidence(
        self, Point point, const double* coef, Evidence* evidence
    ) noexcept nogil:
        cdef Py_ssize_t k, n = self.loss.n
        cdef double norm = norm_of(self.ws.design.n, point.residual)
        evidence.loss, evidence.loss_error = point.value, 0
        evidence.error = 8 * DBL_EPSILON * norm
        evidence.screen_error = self.ws.design.screen_error * norm
        evidence.noise = self.noise_at(coef)
        evidence.from_rows, evidence.curvature = True, <void*>point
        memcpy(self.last_eta, point.residual, self.ws.design.n * sizeof(double))
        for k in range(self.loss.outputs):
            blocks.standardise(
                n, self.last_eta + k * n, 0, self.inverse_roots, self.null_curvature
            )
        evidence.reach = sqrt(
            2 * self.loss.pearson(self.last_eta, point.state) / self.null_curvature
        )

    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef double* residuals[MAX_BLOCK]
        cdef Py_ssize_t row, known = (<Point>self.points[first]).n_known
        for row in range(m):
            residuals[row] = (<Point>self.points[first + row]).residual
            if known:
                memcpy(
                    out + row * stride, (<Point>self.points[first + row]).correlations,
                    known * sizeof(double),
                )
            (<Point>self.points[first + row]).n_known = 0
        first_slot = max(first_slot, known)
        if first_slot == self.ws.size:
            return 0
        return self.ws.correlate(first_slot, m, residuals, out, stride)

    cdef double intercept(self, Py_ssize_t output) noexcept nogil:
        # The intercept is then the one that makes the predictor's mean zero.
        return -self.loss.typical_offset(self.offset) if self.has_no_level() else 0

    cdef void settle_intercepts(self, double* intercepts) noexcept nogil:
        cdef Py_ssize_t k, outputs = self.loss.outputs
        cdef double mean = 0
        for k in range(outputs if self.loss.ignores_shift and outputs > 1 else 0):
            mean += intercepts[k] / outputs
        for k in range(outputs):
            intercepts[k] -= mean

    cdef void tighten(self) noexcept nogil:
        NewtonDatafit.tighten(self)
        self.stale = True

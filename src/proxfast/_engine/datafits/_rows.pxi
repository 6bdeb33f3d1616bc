# The loss over rows in memory: from coefficients to predictors, and on to a `Point`.


cdef void take_rows(Design design, const double* source, double* out) noexcept nogil:
    """Copy the design's rows of a vector, with zeros in those without weight."""
    cdef Py_ssize_t i, n = design.height
    if design.rows == NULL and design.n_weighted == n:
        memcpy(out, source, n * sizeof(double))
        return
    for i in range(n):
        out[i] = source[design.source_row(i)] if design.roots[i] else 0


cdef double evaluate_rows(void* rows, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return (<Rows>rows).evaluate_rows(start, stop)


cdef double finish_rows(void* rows, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    (<Rows>rows).finish_rows(start, stop)
    return 0


cdef class Rows(Workspace):
    """The response, the offsets and the predictors η of one problem."""

    cdef WorkingSet ws
    cdef Loss loss
    cdef double* y
    cdef double* offset
    cdef double* true_offset  # while `offset` is moderated
    cdef double largest_offset
    cdef double* inverse_roots
    cdef double* eta  # of the last point evaluated
    cdef double* last_eta  # where the running step began; between steps, spare room
    cdef double change  # how far the last trial moved a predictor, or a class's odds
    # Of the running evaluation.
    cdef double* residual
    cdef double* state
    cdef bint is_trial

    def __init__(self, WorkingSet ws, Loss loss):
        self.ws, self.loss = ws, loss

    cdef int set_response(self, const double* y) except -1 nogil:
        """Take the loss's rows of y, then a row of offsets for each output."""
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
        self.measure_offsets()
        return self.loss.bind(n, self.y, self.ws.design.weights, roots)

    # Evaluation.

    cdef int evaluate(
        self, Point point, const double* coef, double* correlations, bint is_trial
    ) except -1 nogil:
        """Fill a point and the slots' correlations, and for a trial, `change`."""
        cdef Sweep plan = Sweep(
            coef, self.eta, evaluate_rows, <void*>self, True, point.residual,
            correlations,
        )
        self.begin(point, is_trial)
        if self.loss.by_rows:
            point.value = self.ws.sweep(plan) / self.loss.null_curvature
            return 0
        self.ws.combine(coef, self.eta)
        point.value = self.evaluate_all_rows()
        return self.ws.correlate(0, 1, &plan.vector, correlations, 0)

    cdef int evaluate_null(self, Point point, const double* coef) except -1 nogil:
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
        self.begin(point, False)
        point.value = self.evaluate_all_rows()
        return True

    cdef void begin(self, Point point, bint is_trial) noexcept nogil:
        point.n_known = point.correction.size = 0
        self.residual, self.state = point.residual, point.state
        self.is_trial, self.change = is_trial, 0

    cdef double evaluate_all_rows(self) except? -1 nogil:
        """Go on from Z·b to the point, and return the loss."""
        cdef Sweep plan = Sweep(
            NULL, NULL, evaluate_rows, <void*>self, True, NULL, NULL
        )
        cdef double value = self.ws.design.take_steps(self.ws.team, plan)
        if not self.loss.by_rows:
            value = self.loss.join_rows(self.eta, self.state)
            plan.step = finish_rows
            self.ws.design.take_steps(self.ws.team, plan)
        return value / self.loss.null_curvature

    cdef double evaluate_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Turn some rows of Z·b into η, fill them in the point, and sum the loss.

        If the loss is not `by_rows`, this only begins that.
        """
        cdef Py_ssize_t k, n = self.loss.n, size = stop - start
        cdef const double* scales = self.inverse_roots + start
        cdef double* eta
        for k in range(self.loss.outputs):
            eta = self.eta + k * n + start
            if self.largest_offset:
                blocks.scale_and_shift(size, eta, scales, self.offset + k * n + start)
            else:
                blocks.standardise(size, eta, 0, scales, 1)
        if self.is_trial:
            shared_max(&self.change, self.largest_change(start, stop))
        if not self.loss.by_rows:
            self.loss.begin_rows(start, stop, self.eta, self.state)
            return 0
        cdef double value = self.loss.evaluate_rows(
            start, stop, self.eta + start, self.residual + start, self.state + start
        )
        self.finish_rows(start, stop)
        return value

    cdef void finish_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Give some rows of the point their weighted residuals."""
        cdef Py_ssize_t k
        if not self.loss.by_rows:
            self.loss.finish_rows(start, stop, self.residual, self.state)
        for k in range(self.loss.outputs):
            blocks.standardise(
                stop - start, self.residual + k * self.loss.n + start, 0,
                self.ws.design.roots + start, 1 / self.loss.null_curvature,
            )

    # Steps.

    cdef inline void swap_predictors(self) noexcept nogil:
        """Begin a step from the last point evaluated, or go back to it."""
        self.eta, self.last_eta = self.last_eta, self.eta

    cdef double largest_change(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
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

    cdef double setback_since(self, const double* origin) noexcept nogil:
        """Return the loss's `recession_test` of the move from some predictors to η."""
        by_precision.gradient_step(self.ws.design.n, self.eta, 1, origin, self.last_eta)
        return self.loss.recession_test(self.last_eta)

    # Offsets.

    cdef void measure_offsets(self) noexcept nogil:
        self.largest_offset = blocks.largest_magnitude(self.ws.design.n, self.offset)

    cdef double typical_offset(self) noexcept nogil:
        return self.loss.typical_offset(self.offset) if self.largest_offset else 0

    cdef int moderate(self, const double* coef) except -1 nogil:
        """Take offsets under which `coef` gives η, but for rows that it saturates."""
        cdef Py_ssize_t i, k, at, n = self.loss.n, size = self.ws.design.n
        cdef double level, most = MODERATE * self.loss.predictor_unit
        self.true_offset = self.doubles(self.true_offset, size)
        memcpy(self.true_offset, self.offset, size * sizeof(double))
        self.ws.combine(coef, self.last_eta)
        for i in range(n):
            # Among classes, it is the distance from the likeliest that saturates.
            level = self.eta[i] if self.loss.outputs > 1 else 0
            for k in range(1, self.loss.outputs):
                level = max(level, self.eta[k * n + i])
            for k in range(self.loss.outputs):
                at = k * n + i
                self.offset[at] = clip(self.eta[at] - level, -most, most)
                self.offset[at] -= self.last_eta[at] * self.inverse_roots[i]
        self.measure_offsets()
        return 0

    cdef void restore_offsets(self) noexcept nogil:
        memcpy(self.offset, self.true_offset, self.ws.design.n * sizeof(double))
        self.measure_offsets()

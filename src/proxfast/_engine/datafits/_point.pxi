# The loss at one set of coefficients, which is also the curvature there.


cdef class Point(Curvature):
    cdef Loss loss
    cdef Design design
    cdef const double* inverse_roots
    cdef double value, largest_safe_move
    cdef double gain, damping  # as a curvature it is gain·(H + damping·I)
    cdef double* spare
    cdef double* room  # of the row step that is running
    cdef double* residual
    cdef double* state
    # The leading slots' correlations, kept from the solve until `correlate` takes them.
    cdef double* correlations
    cdef Py_ssize_t n_known
    cdef Correction correction
    cdef double* changes

    def __init__(self, NewtonDatafit datafit):
        self.loss, self.design, self.gain = datafit.loss, datafit.ws.design, 1
        self.by_rows, self.has_diagonal = self.loss.by_rows, self.loss.has_diagonal
        self.has_coupling = self.loss.has_coupling

    cdef int reserve(self, const double* inverse_roots) except -1 nogil:
        cdef Py_ssize_t size = self.loss.n * self.loss.outputs
        self.inverse_roots = inverse_roots
        self.residual = self.doubles(
            self.residual, size + self.loss.n * self.loss.state_size
        )
        self.state = self.residual + size
        self.rank, self.projection_room = self.loss.rank, self.loss.projection_room
        return 0

    cdef int copy_state(self, Point other) except -1 nogil:
        self.reserve(other.inverse_roots)
        memcpy(self.state, other.state, 8 * self.loss.used_length(other.state))
        return 0

    cdef int copy(self, Point other) except -1 nogil:
        self.copy_state(other)
        memcpy(self.residual, other.residual, self.design.n * sizeof(double))
        self.value, self.correction = other.value, other.correction
        if other.correction.size:
            self.correction.changes = self.reserve_correction(other.correction.size)
            memcpy(self.changes, other.changes, other.correction.size * sizeof(double))
        return self.cache_correlations(other.n_known, other.correlations)

    cdef double* reserve_correction(self, Py_ssize_t size) except NULL nogil:
        self.changes = self.doubles(self.changes, 2 * size + 1)
        return self.changes

    cdef int cache_correlations(
        self, Py_ssize_t size, const double* correlations
    ) except -1 nogil:
        self.correlations, self.n_known = self.doubles(self.correlations, size), size
        if size:
            memcpy(self.correlations, correlations, size * sizeof(double))
        return 0

    cdef int damp(self, double damping) except -1 nogil:
        self.gain, self.damping = 1, damping
        if damping:
            self.spare = self.doubles(self.spare, self.design.n)
        return 0

    cdef int apply(self, double* v) except -1 nogil:
        self.apply_to_rows(v, 0, self.loss.n)
        return 0

    cdef void apply_to_rows(
        self, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t k, first, size = stop - start
        for k in range(self.loss.outputs if self.damping else 0):
            first = k * self.loss.n + start
            memcpy(self.spare + first, v + first, size * sizeof(double))
        self.loss.hessian_product(self.state, v, start, stop)
        for k in range(self.loss.outputs):
            first = k * self.loss.n + start
            if self.damping:
                by_precision.gradient_step(
                    size, v + first, -self.damping, self.spare + first, v + first
                )
            if self.gain != 1:
                by_precision.scale(size, self.gain, v + first, v + first)

    cdef void write_diagonal(self, double* out) noexcept nogil:
        cdef Py_ssize_t i, n = self.design.n
        cdef double gain = self.gain, damping = self.damping
        self.loss.write_diagonal(self.state, out)
        for i in range(n if damping or gain != 1 else 0):
            out[i] = gain * (out[i] + damping)

    cdef void write_coupling(self, double* out) noexcept nogil:
        self.loss.write_coupling(self.state, sqrt(self.gain), out)

    cdef void project(
        self, double** vectors, Py_ssize_t start, Py_ssize_t stop, double** out,
        double* room,
    ) noexcept nogil:
        self.loss.project(self.state, vectors, start, stop, sqrt(self.gain), out, room)

    cdef double bound_shift(
        self, Team team, Columns columns, const double* d, double length
    ) except -1 nogil:
        cdef Py_ssize_t n = self.design.n
        self.room = <double*>allocate_scratch(8 * (n + columns.count))
        cdef Sweep plan = Sweep(
            d, self.room, shift_rows, <void*>self, self.by_rows, self.room,
            self.room + n,
        )
        try:
            return sqrt(self.design.sweep(team, columns, plan))
        finally:
            free_scratch(self.room)

    cdef double pearson(self, Team team, double* room) except? -1 nogil:
        """Return Pearson's statistic, with room for a residual."""
        cdef Sweep plan = Sweep(
            NULL, NULL, pearson_of_rows, <void*>self, True, NULL, NULL
        )
        cdef double total
        if self.by_rows:
            self.room = room
            total = self.design.take_steps(team, plan)
        else:
            total = self.loss.pearson(NULL, self.state, 0, self.loss.n)
        return total / self.loss.null_curvature


cdef double shift_rows(void* point, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Multiply rows of a move by H, and sum their squares, if it is a safe one."""
    cdef Py_ssize_t k, size = stop - start, n = (<Point>point).loss.n
    cdef double* move = (<Point>point).room + start
    cdef double total = 0
    for k in range((<Point>point).loss.outputs):
        if not moves_within(
            size, move + k * n, (<Point>point).inverse_roots + start,
            (<Point>point).largest_safe_move,
        ):
            return INFINITY
    (<Point>point).apply_to_rows((<Point>point).room, start, stop)
    for k in range((<Point>point).loss.outputs):
        total += blocks.dot(size, move + k * n, move + k * n)
    return total


cdef double pearson_of_rows(
    void* point, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t k, first, size = stop - start
    cdef double* unweighted = (<Point>point).room
    for k in range((<Point>point).loss.outputs):
        first = k * (<Point>point).loss.n + start
        memcpy(unweighted + first, (<Point>point).residual + first, 8 * size)
        blocks.standardise(
            size, unweighted + first, 0, (<Point>point).inverse_roots + start,
            (<Point>point).loss.null_curvature,
        )
    return (<Point>point).loss.pearson(unweighted, (<Point>point).state, start, stop)


cdef bint moves_within(
    Py_ssize_t n, const double* image, const double* inverse_roots, double limit
) noexcept nogil:
    """Return whether no predictor moves further than the limit, or by NaN."""
    cdef double[512] moves, zeros
    cdef Py_ssize_t start, size
    memset(zeros, 0, min(n, 512) * sizeof(double))
    for start from 0 <= start < n by 512:
        size = min(512, n - start)
        memcpy(moves, image + start, size * sizeof(double))
        blocks.standardise(size, moves, 0, inverse_roots + start, 1)
        if not blocks.dot(size, moves, zeros) == 0 or (
            blocks.largest_magnitude(size, moves) > limit
        ):
            return False
    return True

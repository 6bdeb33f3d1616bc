from libc.math cimport sqrt

from proxfast._runtime._workspace cimport Workspace


cdef class Loss(Workspace):
    cdef Py_ssize_t n, outputs, response_rows
    cdef const double* y
    cdef const double* weights
    cdef const double* roots
    cdef double* scratch
    cdef bint by_rows  # `evaluate_rows` takes any stretch of rows, in any thread
    # Whether its Hessian is D − RᵀR for a diagonal D; the rows of R, and its scratch.
    cdef bint has_diagonal
    cdef Py_ssize_t rank, projection_room
    cdef Py_ssize_t n_hazards  # steps of a baseline hazard, which it profiles out
    cdef bint has_coupling  # as a `Curvature` may
    cdef bint ignores_shift  # adding one number to every η changes nothing
    cdef bint has_flats  # its Hessian may be singular, so it has a `model_curvature`
    cdef double level, unit  # the user's η is level + unit·η
    cdef readonly Py_ssize_t state_size
    cdef readonly double predictor_unit, largest_safe_move
    cdef double tail_length  # the move in η that cuts a receding row's loss by e
    cdef double null_curvature, magnitude
    cdef object held  # the arrays that it is bound to, if they are Python's

    cdef tuple take_rows(self, y, weights)
    cdef int bind(
        self, Py_ssize_t n, const double* y, const double* weights, const double* roots
    ) except -1 nogil
    cdef double typical_offset(self, const double* offset) noexcept nogil

    cdef void standardise(
        self, Py_ssize_t n, double* y, const double* weights, bint centred
    ) noexcept nogil
    cdef void model_curvature(
        self, const double* state, const double* earlier, double damping, double* out
    ) noexcept nogil
    cdef Py_ssize_t used_length(self, const double* state) noexcept nogil
    cdef void write_diagonal(self, const double* state, double* out) noexcept nogil
    cdef void write_coupling(
        self, const double* state, double gain, double* out
    ) noexcept nogil
    cdef void project(
        self, const double* state, double** vectors, Py_ssize_t start, Py_ssize_t stop,
        double gain, double** out, double* room,
    ) noexcept nogil
    cdef double largest_ratio(
        self, const double* earlier, const double* state
    ) noexcept nogil
    cdef void write_log_hazards(
        self, const double* state, double level, double* out
    ) noexcept nogil
    cdef double rise(self, const double* before, const double* after) noexcept nogil

    # What each must define.
    cdef int initialise(self) except -1 nogil
    cdef double guess_intercept(self, Py_ssize_t k, const double* offset) noexcept nogil
    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil
    cdef void begin_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* state
    ) noexcept nogil
    cdef double join_rows(self, const double* eta, double* state) noexcept nogil
    cdef void finish_rows(
        self, Py_ssize_t start, Py_ssize_t stop, double* residual, double* state
    ) noexcept nogil
    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil
    cdef void hessian_product(
        self, const double* state, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil
    cdef double typical_curvature(self, const double* state) noexcept nogil
    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil
    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil
    cdef double recession_test(self, const double* move) noexcept nogil


cdef class RowLoss(Loss):
    pass


cdef inline double divergence_gap(
    double value, double pearson, double s, double length
) noexcept nogil:
    """`Loss.fenchel_gap`, for a loss whose half is a Kullback–Leibler divergence.

    A divergence is at most χ², the squared length of θ − r in the metric H⁻¹. It is
    also convex in s, and at most the loss at s = 0, which is better where χ² is huge.
    """
    cdef double by_convexity = (1 - s) * value + length ** 2
    if s == 1:  # Pearson's statistic may be infinite.
        return by_convexity
    return min(by_convexity, ((1 - s) * sqrt(pearson) + length) ** 2)

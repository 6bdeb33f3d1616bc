# Huber's loss of the miss u = y − η. Its residual r is u clipped to ±delta.

from libc.math cimport copysign

from proxfast._losses._huber cimport huber_slope, huber_value

# Past this share of delta, r is put on the edge. Newton's method nears a flat stretch
# of the loss from outside, and only a θ exactly on the edge can certify that. The value
# moves by less than its rounding.
cdef double EDGE = 1 - 1e-8


cdef double huber_location(
    Py_ssize_t n, const double* y, const double* weights, double delta
) noexcept nogil:
    """Return the constant of least loss, by Newton's method within a bracket."""
    cdef double low = INFINITY, high = -INFINITY, r, pull, size, inliers, step
    cdef Py_ssize_t i
    for i in range(n):
        if weights[i] > 0:
            low, high = min(low, y[i]), max(high, y[i])
    cdef double level = min(max(blocks.dot(n, weights, y), low), high)
    while True:
        pull = size = inliers = 0
        for i in range(n):
            r = huber_slope(y[i] - level, delta)
            pull += weights[i] * r
            size += weights[i] * fabs(r)
            inliers += weights[i] * (fabs(r) < delta)
        if not fabs(pull) > sqrt(n) * DBL_EPSILON * size:
            return level
        low, high = (level, high) if pull > 0 else (low, level)
        step = pull / inliers if inliers else INFINITY
        if level + step == level:
            return level
        level = level + step if low < level + step < high else low / 2 + high / 2
        if not low < level < high:
            return level


cdef class HuberLoss(RowLoss):
    """The state is a row of curvatures, and then one of misses.

    The certificate's curvature is 1 − |r|/delta. Unlike the second derivative, it fades
    towards the edge of the dual's box, so that no move up to delta takes θ outside.
    """

    cdef double given_delta, delta

    def __init__(self, double delta):
        super().__init__(predictor_unit=delta, largest_safe_move=delta)
        self.given_delta = self.delta = delta
        self.state_size, self.has_flats = 2, True

    cdef void standardise(
        self, Py_ssize_t n, double* y, const double* weights, bint centred
    ) noexcept nogil:
        # As for least squares, the null model's residual gets a norm of one.
        cdef double delta = self.given_delta, largest = 0, squares = 0
        cdef Py_ssize_t i
        self.level = huber_location(n, y, weights, delta) if centred else 0
        for i in range(n):
            y[i] = y[i] - self.level if weights[i] > 0 else 0
            largest = max(largest, min(fabs(y[i]), delta))
        for i in range(n if largest else 0):
            squares += weights[i] * (huber_slope(y[i], delta) / largest) ** 2
        self.unit = largest * sqrt(squares) or min(delta, 1)
        for i in range(n):
            y[i] /= self.unit
        self.delta = self.largest_safe_move = min(delta / self.unit, 1e300)
        self.predictor_unit = 1

    cdef int initialise(self) except -1 nogil:
        self.null_curvature = self.magnitude = 1
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        return 0  # from `level`

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* loss = self.scratch + start
        cdef double* misses = state + self.n
        cdef const double* y = self.y + start
        cdef double u, r, delta = self.delta, edge = EDGE * delta
        cdef Py_ssize_t i, n = stop - start
        for i in range(n):
            u = y[i] - eta[i]
            r = u if fabs(u) < edge else copysign(delta, u)
            misses[i], residual[i], loss[i] = u, r, huber_value(u, r)
        for i in range(n):
            state[i] = 1 - fabs(residual[i]) / delta
        return blocks.dot(n, self.weights + start, loss)

    cdef void model_curvature(
        self, const double* state, const double* earlier, double damping, double* out
    ) noexcept nogil:
        # The primal–dual Newton method of Chan, Golub and Mulet (1999). An outlier
        # keeps a share of its reweighting curvature, delta/|u|, for as long as the
        # residual θ that the last model foresaw for it falls short of its own.
        cdef double u, before, theta, share, delta = self.delta
        cdef Py_ssize_t i, n = self.n
        for i in range(n):
            u, before = state[n + i], earlier[n + i]
            theta = huber_slope(before, delta) + earlier[i] * (u - before)
            theta = huber_slope(theta, delta)
            share = max(1 - (theta if u > 0 else -theta) / delta, damping)
            out[i] = 1 if fabs(u) <= delta else min(share * delta / fabs(u), 1)
            out[n + i] = u

    cdef double rise(self, const double* before, const double* after) noexcept nogil:
        cdef double r, old, total = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            old = huber_slope(self.y[i] - before[i], self.delta)
            r = huber_slope(self.y[i] - after[i], self.delta)
            total += self.weights[i] * (
                r * (before[i] - after[i])
                + (r - old) * (self.y[i] - before[i] - (r + old) / 2)
            )
        return total

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        return INFINITY  # An outlier has a residual, and no curvature.

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is convex in s, at most the loss at 0, and ‖H·m‖²/2 at 1, where H ≤ 1.
        return (1 - s) * value + length ** 2 / 2

    cdef double recession_test(self, const double* move) noexcept nogil:
        return blocks.largest_magnitude(self.n, move)

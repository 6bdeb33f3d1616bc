# Tweedie's loss for y ≥ 0, with a = power − 1 and b = 2 − power:
#
#     u/a + v/b − yᵇ/(a·b),    u = y·exp(−a·η),    v = exp(b·η).
#
# For d = η − log y and φ(x) = exp(x) − 1 − x, that is yᵇ·(φ(−a·d)/a + φ(b·d)/b), whose
# terms do not cancel, even for a power near 1 or 2.

# It stands for log 0, and gives 0 when multiplied by 0.
cdef double LOG_ZERO = -1e30


cdef inline double above_tangent(double x, double scale, double curve) noexcept nogil:
    """Return scale·φ(x), given the curve scale·exp(x)."""
    cdef double series = x * x * (1 / 2. + x * (1 / 6. + x * (1 / 24. + x * (
        1 / 120. + x * (1 / 720. + x * (1 / 5040. + x * (1 / 40320. + x / 362880.)))
    ))))
    cdef double near = scale * series, far = curve - scale * (1 + x)
    return near if fabs(x) < 0.1 else far


cdef class TweedieDeviance(NonNegativeLoss):
    cdef double a, b
    cdef double* log_y
    cdef double* scales  # yᵇ

    def __init__(self, double power):
        super().__init__()
        self.a, self.b = power - 1, 2 - power
        self.tail_length = 1 / self.b

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i
        self.measure_y()
        self.null_curvature = exp(self.b * log(self.mean))
        self.log_y = self.doubles(self.log_y, 2 * self.n)
        self.scales = self.log_y + self.n
        for i in range(self.n):
            self.log_y[i], self.scales[i] = LOG_ZERO, 0
            if self.y[i] > 0:
                self.log_y[i] = log(self.y[i])
                self.scales[i] = exp(self.b * self.log_y[i])
        return 0

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* loss = self.scratch + start
        cdef const double* log_y = self.log_y + start
        cdef const double* scales = self.scales + start
        cdef double* u = residual
        cdef double* v = state
        cdef double d, a = self.a, b = self.b, over_a = 1 / a, over_b = 1 / b
        cdef Py_ssize_t i, n = stop - start
        for i in range(n):
            u[i] = log_y[i] - a * eta[i] if scales[i] > 0 else 0
            v[i] = b * eta[i]
        elementary.exp(n, u)
        elementary.exp(n, v)
        for i in range(n):
            u[i] = u[i] if scales[i] > 0 else 0
        for i in range(n):
            d = eta[i] - log_y[i]
            loss[i] = fabs(
                above_tangent(-a * d, scales[i], u[i]) * over_a
                + above_tangent(b * d, scales[i], v[i]) * over_b
            )
        for i in range(n):
            residual[i], state[i] = u[i] - v[i], a * u[i] + b * v[i]
        return blocks.dot(n, self.weights + start, loss)

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is at most the divergences of u·(1 − a·t) from u and of v·(1 + b·t) from v,
        # over a and b, for t = (r − θ)/h. Neither is negative for |m| ≤ 1.
        return divergence_gap(value, pearson, s, length)

# What the losses for y ≥ 0 with the mean exp(η) have in common.


cdef class NonNegativeLoss(RowLoss):
    cdef double mean

    def __init__(self):
        super().__init__(predictor_unit=1, largest_safe_move=1)

    cdef void measure_y(self) noexcept nogil:
        """Set `mean` and `magnitude`."""
        self.mean = blocks.dot(self.n, self.weights, self.y) or 1
        memcpy(self.scratch, self.y, self.n * sizeof(double))
        blocks.standardise(self.n, self.scratch, 0, self.roots, 1)
        self.magnitude = hypot(1, norm_of(self.n, self.scratch) / self.mean)

    cdef void take_logs(self, double* out) noexcept nogil:
        """Write log y, or zero where y is not positive."""
        cdef const double* y = self.y
        cdef Py_ssize_t i, n = self.n
        for i in range(n):
            out[i] = y[i] if y[i] > 0 else 1
        if range_of(n, out).low > 1e-307:
            elementary.log(n, out)
            return
        for i in range(n):
            out[i] = log(out[i])

    cdef double log_mean_exp(self, double* x) noexcept nogil:
        """Return log Σ w·exp(x), destroying x."""
        cdef const double* weights = self.weights
        cdef Py_ssize_t i, n = self.n
        for i in range(n):
            x[i] = x[i] if weights[i] > 0 else -INFINITY
        cdef double largest = range_of(n, x).high
        for i in range(n):
            x[i] -= largest
        elementary.exp(n, x)
        return log(blocks.dot(n, weights, x)) + largest

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        # It is exact for Poisson, and for the others if the offset is constant.
        memcpy(self.scratch, offset, self.n * sizeof(double))
        return log(self.mean) - self.log_mean_exp(self.scratch)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            worst = max(worst, move[i], -move[i] * (self.y[i] > 0))
        return worst

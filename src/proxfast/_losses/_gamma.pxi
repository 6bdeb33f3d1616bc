# The gamma loss, u − 1 − log u for u = y·exp(−η), and y > 0.


cdef class GammaDeviance(NonNegativeLoss):
    cdef double* log_y

    cdef int initialise(self) except -1 nogil:
        self.measure_y()
        self.null_curvature = 1
        self.log_y = self.doubles(self.log_y, self.n)
        self.take_logs(self.log_y)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        by_precision.gradient_step(self.n, self.log_y, 1, offset, self.scratch)
        return self.log_mean_exp(self.scratch)

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* loss = self.scratch + start
        cdef const double* log_y = self.log_y + start
        cdef Py_ssize_t i, n = stop - start
        for i in range(n):
            loss[i] = min(log_y[i] - eta[i], 709)
        memcpy(state, loss, n * sizeof(double))
        elementary.exp(n, state)
        for i in range(n):
            residual[i] = state[i] - 1
            loss[i] = residual[i] - loss[i]
        return max(0, blocks.dot(n, self.weights + start, loss))

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is the divergence of 1 + θ from u, and u·(1 − m) ≥ 0 for |m| ≤ 1.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            worst = max(worst, fabs(move[i]))
        return worst

# The Poisson loss, exp(η) − y − y·(η − log y), for y ≥ 0.


cdef class PoissonDeviance(NonNegativeLoss):
    cdef double* log_y

    cdef int initialise(self) except -1 nogil:
        self.measure_y()
        self.null_curvature = self.mean
        self.log_y = self.doubles(self.log_y, self.n)
        self.take_logs(self.log_y)
        return 0

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* loss = self.scratch + start
        cdef Py_ssize_t n = stop - start
        elementary.poisson(
            n, self.y + start, self.log_y + start, eta, residual, state, loss
        )
        return max(0, blocks.dot(n, self.weights + start, loss))

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is the divergence of y − θ from the mean μ, and μ·(1 + m) ≥ 0 for |m| ≤ 1.
        return divergence_gap(value, pearson, s, length)

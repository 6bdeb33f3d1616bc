"""The Poisson loss, exp(η) − y − y·(η − log y), for y ≥ 0."""

from libc.math cimport INFINITY, exp, log, sqrt
from libc.string cimport memcpy

from proxfast._losses._loss cimport RowLoss, divergence_gap
from proxfast._native._simd cimport blocks, elementary


cdef class PoissonDeviance(RowLoss):
    cdef double* log_y

    def __init__(self):
        super().__init__(predictor_unit=1, largest_safe_move=1)

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double spread = 1
        self.log_y = self.doubles(self.log_y, self.n)
        self.null_curvature = blocks.dot(self.n, self.weights, self.y) or 1
        for i in range(self.n):
            self.log_y[i] = log(self.y[i]) if self.y[i] > 0 else 0
            spread += (self.roots[i] * self.y[i] / self.null_curvature) ** 2
        self.magnitude = sqrt(spread)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        cdef double largest = -INFINITY, exposure = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            if self.weights[i] > 0:
                largest = max(largest, offset[i])
        for i in range(self.n):
            exposure += self.weights[i] * exp(min(offset[i] - largest, 0))
        return log(self.null_curvature / exposure) - largest

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* loss = self.scratch + start
        cdef const double* y = self.y + start
        cdef const double* log_y = self.log_y + start
        cdef Py_ssize_t i, n = stop - start
        memcpy(state, eta, n * sizeof(double))
        elementary.exp(n, state)
        for i in range(n):
            residual[i] = y[i] - state[i]
        for i in range(n):
            loss[i] = y[i] * (log_y[i] - min(eta[i], 709)) - residual[i]
        return max(0, blocks.dot(n, self.weights + start, loss))

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is the divergence of y − θ from the mean μ, and μ·(1 + m) ≥ 0 for |m| ≤ 1.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            worst = max(worst, move[i], -move[i] * (self.y[i] > 0))
        return worst

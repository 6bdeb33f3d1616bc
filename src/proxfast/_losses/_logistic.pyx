"""The logistic loss, log(1 + exp(η)) − y·η, for y in {0, 1}."""

from libc.math cimport fabs, log, sqrt

from proxfast._losses._loss cimport RowLoss, divergence_gap
from proxfast._native._simd cimport blocks, elementary


cdef class BinomialDeviance(RowLoss):
    cdef double share

    def __init__(self):
        super().__init__(predictor_unit=1, largest_safe_move=1)

    cdef int initialise(self) except -1 nogil:
        self.share = blocks.dot(self.n, self.weights, self.y)
        self.share = min(max(self.share, 1e-12), 1 - 1e-12)
        self.null_curvature = self.share * (1 - self.share)
        self.magnitude = 1 / sqrt(self.null_curvature)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        cdef double typical = self.typical_offset(offset)
        return log(self.share / (1 - self.share)) - typical

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* odds = self.scratch + start  # of the less likely class
        cdef const double* y = self.y + start
        cdef double sign, likelier, against
        cdef Py_ssize_t i, n = stop - start
        for i in range(n):
            odds[i] = -fabs(eta[i])
        elementary.exp(n, odds)
        for i in range(n):
            sign, likelier = 2 * y[i] - 1, 1 / (1 + odds[i])
            against = odds[i]
            against = against if sign * eta[i] > 0 else 1
            residual[i] = sign * likelier * against
            state[i] = odds[i] * likelier * likelier
        elementary.log1p(n, odds)
        for i in range(n):
            odds[i] += max((1 - 2 * y[i]) * eta[i], 0)
        return blocks.dot(n, self.weights + start, odds)

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is the divergence of y − θ from p, and p + p·(1 − p)·m stays a probability
        # for |m| ≤ 1.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            worst = max(worst, (1 - 2 * self.y[i]) * move[i])
        return worst

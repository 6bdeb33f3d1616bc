"""The multinomial loss, log Σₖ exp(ηₖ) − η_y, for y in {0, …, classes − 1}."""

from libc.math cimport log, log1p, sqrt
from libc.string cimport memcpy, memset

from proxfast._losses._loss cimport Loss, divergence_gap
from proxfast._native._simd cimport blocks, elementary


cdef class MultinomialDeviance(Loss):
    """The state is the probabilities."""

    cdef double* shares

    def __init__(self, Py_ssize_t classes):
        super().__init__(predictor_unit=1, largest_safe_move=0.5)
        self.outputs = self.state_size = classes
        self.ignores_shift = True
        self.shares = self.doubles(NULL, classes)

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i
        memset(self.shares, 0, self.outputs * sizeof(double))
        for i in range(self.n):
            self.shares[<Py_ssize_t>self.y[i]] += self.weights[i]
        cdef double impurity = 1 - blocks.dot(self.outputs, self.shares, self.shares)
        self.null_curvature = max(impurity, 1e-12) / self.outputs
        self.magnitude = 1 / sqrt(self.null_curvature)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        offset += k * self.n
        return log(max(self.shares[k], 1e-12)) - self.typical_offset(offset)

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        cdef Py_ssize_t i, k, own, n = self.n
        cdef double* top = self.scratch
        cdef double* others = self.scratch + n
        cdef double mine, loss = 0
        memcpy(top, eta, n * sizeof(double))
        for k in range(1, self.outputs):
            for i in range(n):
                top[i] = max(top[i], eta[k * n + i])
        for k in range(self.outputs):
            for i in range(n):
                state[k * n + i] = eta[k * n + i] - top[i]
        elementary.exp(n * self.outputs, state)
        # The other classes are summed apart, so that 1 − p keeps its digits near 1.
        for i in range(n):
            own, others[i] = <Py_ssize_t>self.y[i], 0
            for k in range(self.outputs):
                others[i] += state[k * n + i] * (k != own)
            mine = state[own * n + i]
            loss += self.weights[i] * (
                log1p(others[i]) if mine == 1
                else log(mine + others[i]) + top[i] - eta[own * n + i]
            )
            top[i] = 1 / (mine + others[i])
        for k in range(self.outputs):
            for i in range(n):
                state[k * n + i] *= top[i]
                residual[k * n + i] = -state[k * n + i]
        for i in range(n):
            residual[<Py_ssize_t>self.y[i] * n + i] = others[i] * top[i]
        return loss

    cdef int hessian_product(self, const double* state, double* v) except -1 nogil:
        cdef double* mean = self.scratch
        cdef double scale = 1 / self.null_curvature
        cdef Py_ssize_t i, k, n = self.n
        memset(mean, 0, n * sizeof(double))
        for k in range(self.outputs):
            for i in range(n):
                mean[i] += state[k * n + i] * v[k * n + i]
        for k in range(self.outputs):
            for i in range(n):
                v[k * n + i] = (v[k * n + i] - mean[i]) * state[k * n + i] * scale
        return 0

    cdef double pearson(
        self, const double* residual, const double* state
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i, own
        for i in range(self.n):
            own = <Py_ssize_t>self.y[i] * self.n + i
            total += self.weights[i] * residual[own] / state[own]
        return total

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        cdef double p, total = 0
        cdef Py_ssize_t i, k
        for k in range(self.outputs):
            for i in range(self.n):
                p = state[k * self.n + i]
                total += self.weights[i] * p * (1 - p)
        return total / self.outputs / self.null_curvature

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # It is the divergence of y − θ from p, and p·(1 + m − p·m) ≥ 0 for |m| ≤ ½.
        return divergence_gap(value, pearson, s, length)

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i, k, own, n = self.n
        for k in range(self.outputs):
            for i in range(n):
                own = <Py_ssize_t>self.y[i] * n + i
                worst = max(worst, move[k * n + i] - move[own])
        return worst

"""The multinomial loss, log Σₖ exp(ηₖ) − η_y, for a class y or for shares of each."""

from libc.math cimport INFINITY, log, log1p, sqrt
from libc.string cimport memcpy, memset

from proxfast._losses._loss cimport Loss, divergence_gap
from proxfast._native._simd cimport blocks, elementary


cdef class MultinomialDeviance(Loss):
    """y is in {0, …, classes − 1}. The state is the probabilities."""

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
        return self.take_scales()

    cdef int take_scales(self) except -1 nogil:
        cdef double impurity = 1 - blocks.dot(self.outputs, self.shares, self.shares)
        self.null_curvature = max(impurity, 1e-12) / self.outputs
        self.magnitude = 1 / sqrt(self.null_curvature)
        return 0

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        offset += k * self.n
        return log(max(self.shares[k], 1e-12)) - self.typical_offset(offset)

    cdef void take_odds(self, const double* eta, double* state) noexcept nogil:
        """Put each row's largest η in the scratch, and exp(η − that) in the state."""
        cdef Py_ssize_t i, k, n = self.n
        cdef double* top = self.scratch
        memcpy(top, eta, n * sizeof(double))
        for k in range(1, self.outputs):
            for i in range(n):
                top[i] = max(top[i], eta[k * n + i])
        for k in range(self.outputs):
            for i in range(n):
                state[k * n + i] = eta[k * n + i] - top[i]
        elementary.exp(n * self.outputs, state)

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        cdef Py_ssize_t i, k, own, n = self.n
        cdef double* top = self.scratch
        cdef double* others = self.scratch + n
        cdef double mine, loss = 0
        self.take_odds(eta, state)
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


cdef class GroupedMultinomialDeviance(MultinomialDeviance):
    """y has a row for each class, with its share of the trials."""

    cdef double* entropies

    def __init__(self, Py_ssize_t classes):
        super().__init__(classes)
        self.response_rows = classes

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i, k
        cdef const double* y
        self.entropies = self.doubles(self.entropies, self.n)
        memset(self.entropies, 0, self.n * sizeof(double))
        for k in range(self.outputs):
            y = self.y + k * self.n
            self.shares[k] = blocks.dot(self.n, self.weights, y)
            for i in range(self.n):
                if 0 < y[i] < 1:
                    self.entropies[i] -= y[i] * log(y[i])
        return self.take_scales()

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        cdef Py_ssize_t i, k, at, likeliest, n = self.n
        cdef double others, own, total, loss = 0
        self.take_odds(eta, state)
        # The likeliest class is taken from the rest, so that 1 − p keeps its digits.
        for i in range(n):
            likeliest, others, own, total = i, 0, -self.entropies[i], 0
            for k in range(self.outputs):
                at = k * n + i
                own += self.y[at] * (self.scratch[i] - eta[at])
                if eta[at] > eta[likeliest]:
                    likeliest = at
            for k in range(self.outputs):
                others += state[k * n + i] * (k * n + i != likeliest)
            for k in range(self.outputs):
                at = k * n + i
                state[at] /= 1 + others
                residual[at] = self.y[at] - state[at]
                total += residual[at] * (at != likeliest)
            residual[likeliest] = -total
            loss += self.weights[i] * max(own + log1p(others), 0)
        return loss

    cdef double pearson(
        self, const double* residual, const double* state
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i, k, at
        for k in range(self.outputs):
            for i in range(self.n):
                at = k * self.n + i
                total += self.weights[i] * residual[at] * residual[at] / state[at]
        return total

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double most, least, worst = 0
        cdef Py_ssize_t i, k
        for i in range(self.n):
            most, least = -INFINITY, INFINITY
            for k in range(self.outputs):
                most = max(most, move[k * self.n + i])
                if self.y[k * self.n + i] > 0:
                    least = min(least, move[k * self.n + i])
            worst = max(worst, most - least)
        return worst

"""The multinomial loss, log Σₖ exp(ηₖ) − η_y, for a class y or for shares of each."""

from libc.math cimport INFINITY, log, log1p, sqrt
from libc.string cimport memcpy, memset

from proxfast._losses._loss cimport Loss, divergence_gap
from proxfast._native._simd cimport blocks, by_precision, elementary


cdef class MultinomialDeviance(Loss):
    """y is in {0, …, classes − 1}. The state is the probabilities."""

    cdef double* shares

    def __init__(self, Py_ssize_t classes):
        super().__init__(predictor_unit=1, largest_safe_move=0.5)
        self.outputs = self.state_size = classes
        self.ignores_shift = self.by_rows = self.has_coupling = True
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

    cdef void take_odds(
        self, Py_ssize_t size, const double* eta, double* top, double* state
    ) noexcept nogil:
        """Write some rows' largest η, and as their state exp(η − that)."""
        cdef Py_ssize_t i, k, n = self.n
        memcpy(top, eta, size * sizeof(double))
        for k in range(1, self.outputs):
            for i in range(size):
                top[i] = max(top[i], eta[k * n + i])
        for k in range(self.outputs):
            by_precision.gradient_step(size, eta + k * n, 1, top, state + k * n)
            elementary.exp(size, state + k * n)

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef Py_ssize_t i, k, own, n = self.n, size = stop - start
        cdef const double* y = self.y + start
        cdef double* loss = self.scratch + start
        cdef double* others = self.scratch + n + start
        cdef double* inverses = residual  # until the first class's are written
        cdef double mine, total, label
        self.take_odds(size, eta, loss, state)
        # The other classes are summed apart, so that 1 − p keeps its digits near 1.
        memset(others, 0, size * sizeof(double))
        for k in range(self.outputs):
            label = k
            for i in range(size):
                mine = state[k * n + i]
                others[i] += 0 if y[i] == label else mine
        for i in range(size):
            own = <Py_ssize_t>y[i] * n + i
            mine = state[own]
            total = residual[n + i] = mine + others[i]
            inverses[i] = 1 / total
            # With what the sum lost, its log is log1p where the row's class leads.
            loss[i] -= eta[own]
            loss[i] += (others[i] - (total - mine)) * inverses[i] * (mine == 1)
            others[i] *= inverses[i]
        elementary.log(size, residual + n)
        by_precision.gradient_step(size, loss, -1, residual + n, loss)
        for k in range(self.outputs - 1, -1, -1):
            blocks.standardise(size, state + k * n, 0, inverses, 1)
            by_precision.scale(size, -1, state + k * n, residual + k * n)
        for i in range(size):
            residual[<Py_ssize_t>y[i] * n + i] = others[i]
        return blocks.dot(size, self.weights + start, loss)

    cdef void hessian_product(
        self, const double* state, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        elementary.softmax_product(
            stop - start, self.outputs, self.n, state + start, 1 / self.null_curvature,
            v + start,
        )

    cdef void write_diagonal(self, const double* state, double* out) noexcept nogil:
        cdef Py_ssize_t size = self.outputs * self.n
        memcpy(out, state, size * sizeof(double))
        blocks.standardise(size, out, 1, state, -1 / self.null_curvature)

    cdef void write_coupling(
        self, const double* state, double gain, double* out
    ) noexcept nogil:
        gain /= sqrt(self.null_curvature)
        by_precision.scale(self.outputs * self.n, gain, state, out)

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i, own
        for i in range(start, stop):
            own = <Py_ssize_t>self.y[i] * self.n + i
            total += self.weights[i] * residual[own] / state[own]
        return total

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i, k, n = self.n
        cdef double* variances = self.scratch
        for k in range(self.outputs):
            for i in range(n):
                variances[i] = state[k * n + i] * (1 - state[k * n + i])
            total += blocks.dot(n, self.weights, variances)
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

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef Py_ssize_t i, k, at, likeliest, n = self.n
        cdef double others, own, total, loss = 0
        cdef const double* y = self.y + start
        cdef double* top = self.scratch + start
        self.take_odds(stop - start, eta, top, state)
        # The likeliest class is taken from the rest, so that 1 − p keeps its digits.
        for i in range(stop - start):
            likeliest, others, own, total = i, 0, -self.entropies[start + i], 0
            for k in range(self.outputs):
                at = k * n + i
                own += y[at] * (top[i] - eta[at])
                if eta[at] > eta[likeliest]:
                    likeliest = at
            for k in range(self.outputs):
                others += state[k * n + i] * (k * n + i != likeliest)
            for k in range(self.outputs):
                at = k * n + i
                state[at] /= 1 + others
                residual[at] = y[at] - state[at]
                total += residual[at] * (at != likeliest)
            residual[likeliest] = -total
            loss += self.weights[start + i] * max(own + log1p(others), 0)
        return loss

    cdef double pearson(
        self, const double* residual, const double* state, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i, k, at
        for k in range(self.outputs):
            for i in range(start, stop):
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

# The logistic loss, log(1 + exp(η)) − y·η less its infimum, for a share y in [0, 1].


cdef class BinomialDeviance(RowLoss):
    cdef double share
    cdef double* entropies  # NULL if every y is 0 or 1
    cdef double* room

    def __init__(self):
        super().__init__(predictor_unit=1, largest_safe_move=1)

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double y, mixed = 0
        for i in range(self.n):
            mixed += self.y[i] * (1 - self.y[i])
        self.entropies = NULL
        if mixed:
            self.entropies = self.room = self.doubles(self.room, self.n)
            for i in range(self.n):
                y = self.y[i]
                self.room[i] = -y * log(y) - (1 - y) * log1p(-y) if 0 < y < 1 else 0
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
        cdef double* loss = self.scratch + start
        cdef Py_ssize_t i, n = stop - start
        elementary.logistic(n, self.y + start, eta, residual, state, loss)
        if self.entropies != NULL:
            for i in range(n):
                loss[i] = max(loss[i] - self.entropies[start + i], 0)
        return blocks.dot(n, self.weights + start, loss)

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
            worst = max(worst, move[i] * (self.y[i] < 1), -move[i] * (self.y[i] > 0))
        return worst

# The negative binomial loss for y ≥ 0. With z = η − log(size), it is the logistic loss
# of y successes and `size` failures, shifted to a least value of zero:
#
#     y·log(1 + exp(−z)) + size·log(1 + exp(z)).
#
# In this form it keeps its digits whether y or the size is far the larger.


cdef class NegativeBinomialDeviance(NonNegativeLoss):
    cdef double size, log_size
    cdef double* infima

    def __init__(self, double size):
        super().__init__()
        self.size, self.log_size = size, log(size)

    cdef int initialise(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double less, more
        self.measure_y()
        self.null_curvature = 1 / (1 / self.mean + 1 / self.size)
        self.infima = self.doubles(self.infima, self.n)
        for i in range(self.n):
            less, more = min(self.y[i], self.size), max(self.y[i], self.size)
            self.infima[i] = 0 if less <= 0 else (
                (less + more) * log1p(less / more) + less * (log(more) - log(less))
            )
        return 0

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        cdef double* odds = self.scratch + start  # of the less likely outcome
        cdef const double* y = self.y + start
        cdef const double* infima = self.infima + start
        cdef double z, likelier, rarer, size = self.size, log_size = self.log_size
        cdef Py_ssize_t i, n = stop - start
        for i in range(n):
            odds[i] = -fabs(eta[i] - log_size)
        elementary.exp(n, odds)
        for i in range(n):
            likelier = 1 / (1 + odds[i])
            rarer = odds[i] * likelier
            residual[i] = (
                y[i] * (rarer if eta[i] > log_size else likelier)
                - size * (likelier if eta[i] > log_size else rarer)
            )
            state[i] = (y[i] + size) * rarer * likelier
        elementary.log1p(n, odds)
        for i in range(n):
            z = eta[i] - log_size
            odds[i] = fabs(
                (y[i] + size) * odds[i] + max(size * z, -y[i] * z) - infima[i]
            )
        return blocks.dot(n, self.weights + start, odds)

    cdef double fenchel_gap(
        self, double value, double pearson, double s, double length
    ) noexcept nogil:
        # The logistic loss's bound, with each row weighted by y + size.
        return divergence_gap(value, pearson, s, length)

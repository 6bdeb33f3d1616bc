# What the losses for y ≥ 0 with the mean exp(η) have in common.


cdef class NonNegativeLoss(RowLoss):
    cdef double mean

    def __init__(self):
        super().__init__(predictor_unit=1, largest_safe_move=1)

    cdef void measure_y(self) noexcept nogil:
        """Set `mean` and `magnitude`."""
        cdef Py_ssize_t i
        cdef double spread = 1
        self.mean = blocks.dot(self.n, self.weights, self.y) or 1
        for i in range(self.n):
            spread += (self.roots[i] * self.y[i] / self.mean) ** 2
        self.magnitude = sqrt(spread)

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        # It is exact for Poisson, and for the others if the offset is constant.
        cdef double largest = -INFINITY, exposure = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            if self.weights[i] > 0:
                largest = max(largest, offset[i])
        for i in range(self.n):
            exposure += self.weights[i] * exp(min(offset[i] - largest, 0))
        return log(self.mean / exposure) - largest

    cdef double recession_test(self, const double* move) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            worst = max(worst, move[i], -move[i] * (self.y[i] > 0))
        return worst

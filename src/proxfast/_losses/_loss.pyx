"""The interface of a loss: half the weighted mean deviance, so never negative.

Arrays run over n rows, one output after another. The defaults suit a loss whose rows
are independent and have one output: its `state` is then each row's second derivative.
"""

cimport numpy as cnp

from proxfast._native._simd cimport blocks

import numpy as np

cnp.import_array()


cdef class Loss(Workspace):
    def __init__(self):
        self.outputs = self.response_rows = self.state_size = 1

    def values(self, y, weights, eta, cnp.ndarray details=None):
        """Return the loss of each linear predictor along the first axis of eta.

        A C-ordered `details` gets each one's residuals and then its state.
        """
        cdef cnp.ndarray response = np.ascontiguousarray(y, float)
        cdef cnp.ndarray shares = weights / weights.sum(), roots = np.sqrt(shares)
        cdef cnp.ndarray predictors = np.ascontiguousarray(eta, float)
        cdef cnp.ndarray values = np.empty(len(eta))
        cdef Py_ssize_t i, n = len(weights), size = n * self.outputs
        cdef Py_ssize_t length = size + n * self.state_size
        cdef cnp.ndarray work = np.empty(length) if details is None else details
        cdef Py_ssize_t stride = 0 if details is None else length
        cdef double* own = <double*>work.data
        with nogil:
            self.bind(
                n, <double*>response.data, <double*>shares.data, <double*>roots.data
            )
            for i in range(values.shape[0]):
                (<double*>values.data)[i] = self.evaluate(
                    <double*>predictors.data + i * size, own, own + size
                )
                own += stride
        return values

    def recession_tests(self, y, moves):
        """Return the `recession_test` of each row of `moves`, for one output."""
        cdef cnp.ndarray response = np.ascontiguousarray(y, float), move
        self.n, self.y = len(y), <double*>response.data
        return [
            self.recession_test(<double*>move.data)
            for move in np.ascontiguousarray(moves, float)
        ]

    cdef int bind(
        self, Py_ssize_t n, const double* y, const double* weights, const double* roots
    ) except -1 nogil:
        """Take `response_rows` rows of y, weights that sum to one, and their roots."""
        self.n, self.y, self.weights, self.roots = n, y, weights, roots
        self.scratch = self.doubles(self.scratch, 2 * n)
        return self.initialise()

    cdef int initialise(self) except -1 nogil:
        """Set `null_curvature` and `magnitude` from y.

        The first is the null model's typical second derivative. The second bounds the
        norm of √w times the second derivatives, as a multiple of the first.
        """
        with gil:
            raise NotImplementedError

    cdef double guess_intercept(
        self, Py_ssize_t k, const double* offset
    ) noexcept nogil:
        return 0

    cdef double typical_offset(self, const double* offset) noexcept nogil:
        """Return the mean, leaving out offsets so large that they stand for log 0."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            if -1e4 < offset[i] < 1e4:
                total += self.weights[i] * offset[i]
        return total

    cdef double evaluate(
        self, const double* eta, double* residual, double* state
    ) noexcept nogil:
        """Return the loss, and write the negated derivative, per unit of weight.

        `state`, of `state_size` rows, is what the methods below need to know.
        """
        return self.evaluate_rows(0, self.n, eta, residual, state)

    cdef double evaluate_rows(
        self, Py_ssize_t start, Py_ssize_t stop, const double* eta, double* residual,
        double* state,
    ) noexcept nogil:
        """Do `evaluate` for some rows, at which the three arrays begin."""
        return 0

    cdef double recession_test(self, const double* move) noexcept nogil:
        """Return the most that a move of η goes against any row.

        If that is zero, the loss falls along the move for ever.
        """
        return 0

    cdef void hessian_product(self, const double* state, double* v) noexcept nogil:
        """v = W^(−1/2)·H·W^(−1/2)·v / null_curvature, for Hessian H and weights W."""
        blocks.standardise(self.n, v, 0, state, 1 / self.null_curvature)

    cdef double pearson(
        self, const double* residual, const double* state
    ) noexcept nogil:
        """Return Pearson's χ² per unit of weight, or a bound on it."""
        cdef Py_ssize_t i
        for i in range(self.n):
            self.scratch[i] = self.weights[i] * residual[i] / state[i]
        return blocks.dot(self.n, self.scratch, residual)

    cdef double typical_curvature(self, const double* state) noexcept nogil:
        """Return the mean diagonal entry of what `hessian_product` applies."""
        return blocks.dot(self.n, self.weights, state) / self.null_curvature

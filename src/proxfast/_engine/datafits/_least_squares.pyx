"""Least squares.

Where the design has its Gram matrix, evidence comes from that, with a bound on its
rounding, and X is not read at all. If the bound is too wide to certify a solution, the
rest of the path uses true residuals.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy

from proxfast._native._simd cimport blocks, norm_of
from proxfast._engine._certificate cimport Evidence
from proxfast._engine._counts cimport GRAM, ROWS
from proxfast._engine.datafits._datafit cimport Datafit


cdef class LeastSquares(Datafit):
    cdef double take_response(self, const double* y) except -1 nogil:
        """Set `target` and `means`, and return the target's norm."""
        self.ws.design.view_response(y, self.target, self.means)
        return norm_of(self.ws.design.n, self.target)

    cdef int set_response(self, const double* y, const double* products) except -1 nogil:
        cdef Py_ssize_t i, n = self.ws.design.n, p = self.ws.design.p
        self.target = self.doubles(self.target, n)
        self.means = self.doubles(self.means, self.ws.design.outputs)
        self.null_curvature = 1
        self.unit, self.null_loss = self.take_response(y), 0.5
        if not isfinite(self.unit) or 0 < self.unit < 1e-300:
            with gil:
                raise ValueError("y is too large or too small for float64; rescale it")
        if self.unit == 0:
            self.unit, self.null_loss = 1, 0
        for i in range(n):
            self.target[i] *= 1 / self.unit
        self.by_gram = self.ws.design.gram != NULL
        if not self.by_gram:
            return 0
        self.products = self.doubles(self.products, p)
        if products == NULL:
            return self.ws.design.correlate(
                self.ws.team, self.ws.design.every_column, 1, &self.target,
                self.products, 0,
            )
        for i in range(p):
            self.products[i] = products[i] * (1 / self.unit)
        return 0

    cdef double null_objective(self) noexcept nogil:
        # With a constant y, only bounds that exclude zero can give the problem a scale.
        return self.null_loss or self.evidence[0].loss

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        cdef Py_ssize_t i, row, size = self.ws.size, p = self.ws.design.p
        cdef Py_ssize_t padded_p = self.ws.design.padded_p
        cdef double mass
        self.screened = self.doubles(self.screened, m * padded_p)
        self.weights = self.doubles(self.weights, m * size)
        for row in range(m):
            for i in range(p, padded_p):
                self.screened[row * padded_p + i] = 0
            mass = 1
            for i in range(row * size, row * size + size):
                self.weights[i] = -coefs[i]
                mass += fabs(coefs[i])
            self.evidence[row].noise = 4 * DBL_EPSILON * mass
            self.evidence[row].curvature = <void*>self.ws.curvature
            if self.by_gram:
                self.evaluate_by_gram(row, mass)
        self.ws.counts.route |= GRAM if self.by_gram else ROWS
        if not self.by_gram:
            self.evaluate_by_rows(m, screen)
        return 0

    cdef int evaluate_by_gram(self, Py_ssize_t row, double mass) except -1 nogil:
        cdef Py_ssize_t slot, j, size = self.ws.size, p = self.ws.design.p
        cdef double* weights = self.weights + row * size
        cdef double* correlations = self.screened + row * self.ws.design.padded_p
        cdef Evidence* evidence = self.evidence + row
        self.gram_rows = self.pointers(self.gram_rows, size)
        for slot in range(size):
            self.gram_rows[slot] = self.ws.design.gram + self.ws.features[slot] * p
        memcpy(correlations, self.products, p * sizeof(double))
        blocks.add_combination(p, size, self.gram_rows, weights, correlations)
        evidence.loss = self.null_loss
        for slot in range(size):
            j = self.ws.features[slot]
            evidence.loss += 0.5 * weights[slot] * (self.products[j] + correlations[j])
        evidence.loss = max(evidence.loss, 0)
        evidence.error = (self.ws.design.gram_error + size * DBL_EPSILON) * mass
        evidence.screen_error = evidence.error
        evidence.loss_error = evidence.error * mass
        evidence.reach = sqrt(2 * (evidence.loss + evidence.loss_error))
        evidence.from_rows = False
        return 0

    cdef int evaluate_by_rows(self, Py_ssize_t m, bint screen) except -1 nogil:
        cdef Py_ssize_t row, n = self.ws.design.n
        cdef Evidence* evidence
        cdef double norm
        for row in range(m):
            self.residuals[row] = self.doubles(self.residuals[row], n)
            memcpy(self.residuals[row], self.target, n * sizeof(double))
        self.ws.accumulate(m, self.weights, self.residuals)
        for row in range(m):
            evidence, norm = self.evidence + row, norm_of(n, self.residuals[row])
            evidence.loss, evidence.loss_error = 0.5 * norm * norm, 0
            evidence.error = 8 * DBL_EPSILON * norm
            evidence.screen_error = self.ws.design.screen_error * norm
            evidence.reach, evidence.from_rows = norm, True
        if screen:
            self.ws.screen(m, self.residuals, self.screened)
        return 0

    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        if self.ws.design.summed or not self.evidence[first].from_rows:
            return Datafit.correlate(self, first_slot, first, m, out, stride)
        return self.ws.correlate(first_slot, m, self.residuals + first, out, stride)

    cdef void tighten(self) noexcept nogil:
        self.by_gram = False

    cdef double intercept(self, Py_ssize_t output) noexcept nogil:
        return self.means[output]

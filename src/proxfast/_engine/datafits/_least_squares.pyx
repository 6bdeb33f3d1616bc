"""Least squares.

Where the design has its Gram matrix, evaluations come from that, with a bound on its
rounding, and X is not read at all. If the bound is too wide to certify a solution, the
rest of the path uses true residuals.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy

from proxfast._engine._counts cimport GRAM, ROWS
from proxfast._engine._rounding cimport PRODUCT_ERROR, RESIDUAL_ERROR
from proxfast._engine._tuning cimport CHEAP_PASS, COSTLY_LEEWAY, PAUSE_SLACK
from proxfast._engine.datafits._datafit cimport Datafit, Evaluation
from proxfast._engine.inner._solver cimport InnerSolver, Outcome
from proxfast._native._simd cimport blocks, norm_of


cdef class LeastSquares(Datafit):
    def __init__(self, model, penalty, tol):
        super().__init__(model, penalty)
        self.tol = tol

    cdef double take_response(self, const double* y) except -1 nogil:
        """Set `target` and `means`, and return the target's norm."""
        self.ws.design.view_response(y, self.target, self.means)
        return norm_of(self.ws.design.n, self.target)

    cdef int set_response(
        self, const double* y, const double* products
    ) except -1 nogil:
        cdef Py_ssize_t i, n = self.ws.design.n, p = self.ws.design.p
        self.target = self.doubles(self.target, n)
        self.means = self.doubles(self.means, 2 * self.ws.design.outputs)
        self.null_curvature, self.loose_tol = 1, min(self.tol, 1e-4)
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
        return self.null_loss or self.evaluations[0].loss

    cdef int minimise(
        self, InnerSolver inner, Py_ssize_t point, double noise, Py_ssize_t max_steps,
        Outcome* out,
    ) except -1 nogil:
        cdef double allowed, looseness = 0
        if self.penalty.has_ridge() and self.ws.product_cost(False) > CHEAP_PASS:
            allowed = self.loose_tol * self.penalty.value(self.ws.size, self.ws.coef)
            looseness = 0.45 * min(
                self.penalty.slack_for_ridge(allowed), COSTLY_LEEWAY * self.loose_tol
            )
        cdef bint may_pause = self.pause_cost == 0
        inner.solve(noise, PAUSE_SLACK if may_pause else looseness, max_steps, out)
        self.paused = may_pause and out.finished
        return 0

    cdef double fenchel_gap(
        self, const Evaluation* evaluation, double s, double length
    ) except? -1 nogil:
        """Bound ‖r − θ‖²/2 by the triangle inequality, and by convexity in s."""
        cdef double by_triangle = (1 - s) * sqrt(evaluation.pearson) + length
        return 0.5 * min(by_triangle ** 2, (1 - s) * evaluation.pearson + length ** 2)

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        cdef Py_ssize_t i, point, size = self.ws.size, p = self.ws.design.p
        cdef Py_ssize_t padded_p = self.ws.design.padded_p
        cdef double mass
        self.screened = self.doubles(self.screened, m * padded_p)
        self.weights = self.doubles(self.weights, m * size)
        for point in range(m):
            for i in range(p, padded_p):
                self.screened[point * padded_p + i] = 0
            mass = 1
            for i in range(point * size, point * size + size):
                self.weights[i] = -coefs[i]
                mass += fabs(coefs[i])
            self.evaluations[point].noise = RESIDUAL_ERROR * mass
            self.evaluations[point].curvature = <void*>self.model.curvature
            if self.by_gram:
                self.evaluate_by_gram(point, mass)
        self.ws.counts.route |= GRAM if self.by_gram else ROWS
        if not self.by_gram:
            self.evaluate_by_rows(m, screen)
        return 0

    cdef int evaluate_by_gram(self, Py_ssize_t point, double mass) except -1 nogil:
        cdef Py_ssize_t slot, j, size = self.ws.size, p = self.ws.design.p
        cdef double* weights = self.weights + point * size
        cdef double* correlations = self.screened_at(point)
        cdef Evaluation* evaluation = self.evaluations + point
        self.gram_rows = self.pointers(self.gram_rows, size)
        for slot in range(size):
            self.gram_rows[slot] = self.ws.design.gram + self.ws.features[slot] * p
        memcpy(correlations, self.products, p * sizeof(double))
        blocks.add_combination(p, size, self.gram_rows, weights, correlations)
        evaluation.loss = self.null_loss
        for slot in range(size):
            j = self.ws.features[slot]
            evaluation.loss += weights[slot] * (self.products[j] + correlations[j]) / 2
        evaluation.loss = max(evaluation.loss, 0)
        evaluation.error = (self.ws.design.gram_error + size * DBL_EPSILON) * mass
        evaluation.screen_error = evaluation.error
        evaluation.loss_error = evaluation.error * mass
        evaluation.pearson = 2 * (evaluation.loss + evaluation.loss_error)
        evaluation.from_rows = False
        return 0

    cdef int evaluate_by_rows(self, Py_ssize_t m, bint screen) except -1 nogil:
        cdef Py_ssize_t point, n = self.ws.design.n
        cdef Evaluation* evaluation
        cdef double norm
        for point in range(m):
            self.residuals[point] = self.doubles(self.residuals[point], n)
            memcpy(self.residuals[point], self.target, n * sizeof(double))
        self.ws.accumulate(m, self.weights, self.residuals)
        for point in range(m):
            evaluation = self.evaluations + point
            norm = norm_of(n, self.residuals[point])
            evaluation.loss, evaluation.loss_error = 0.5 * norm * norm, 0
            evaluation.error = PRODUCT_ERROR * norm
            evaluation.screen_error = self.ws.design.screen_error * norm
            evaluation.pearson, evaluation.from_rows = norm * norm, True
        if screen:
            self.ws.screen(m, self.residuals, self.screened)
        return 0

    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        if not self.evaluations[first].from_rows:
            return Datafit.correlate(self, first_slot, first, m, out, stride)
        return self.ws.correlate(first_slot, m, self.residuals + first, out, stride)

    cdef void tighten(self) noexcept nogil:
        self.by_gram, self.loose_tol = False, 0

    cdef double intercept(self, Py_ssize_t output, double* rest) noexcept nogil:
        rest[0] += self.means[2 * output + 1]
        return self.means[2 * output]

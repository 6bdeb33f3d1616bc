"""What the engine asks of a loss."""


cdef class Datafit(Workspace):
    """Coefficients are divided by `unit`, and the objective by null_curvature·unit²."""

    def __init__(self, WorkingSet ws):
        self.ws = ws

    cdef int set_response(self, const double* y, const double* products) except -1 nogil:
        """Take a response, one entry per row of the data. Set the scales.

        `products` is Zᵀy, if it is known already.
        """
        with gil:
            raise NotImplementedError

    cdef double guess_intercept(self, Py_ssize_t output) noexcept nogil:
        """Return where an intercept that is solved for should start."""
        return 0

    cdef double null_objective(self) noexcept nogil:
        """Return the scale of the gap's floor, just after evaluating the null model."""
        return self.evidence[0].loss

    cdef Py_ssize_t minimise(
        self, InnerSolver inner, Py_ssize_t row, double noise, Py_ssize_t max_steps
    ) except -1 nogil:
        """Solve the working set at its alpha, for a row of the next block.

        Return the steps taken. Set `separated` if there is no finite solution.
        """
        return inner.solve(noise, max_steps)

    cdef int polish(self, InnerSolver inner, Block block) except -1 nogil:
        """Improve a block's rows together, if `minimise` left them unfinished."""
        return 0

    cdef int evaluate(
        self, Py_ssize_t m, const double* coefs, bint screen
    ) except -1 nogil:
        """Fill `evidence` for m rows of coefficients, one entry per slot.

        If `screen`, also fill m rows of `screened`, `padded_p` apart, with every
        feature's correlation: the loss's gradient, negated.
        """
        with gil:
            raise NotImplementedError

    cdef int correlate(
        self, Py_ssize_t first_slot, Py_ssize_t first, Py_ssize_t m, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """Write exact correlations, from a slot on, for m of the rows evaluated.

        By default those that were screened are exact.
        """
        cdef Py_ssize_t row, slot
        cdef const double* correlations
        for row in range(m):
            correlations = self.screened + (first + row) * self.ws.design.padded_p
            for slot in range(first_slot, self.ws.size):
                out[row * stride + slot] = correlations[self.ws.features[slot]]
        return 0

    cdef void settle_intercepts(self, double* intercepts) noexcept nogil:
        """Choose among intercepts that fit equally well."""

    cdef void tighten(self) noexcept nogil:
        """Give up any shortcut that costs accuracy."""

    cdef double intercept(self, Py_ssize_t output) noexcept nogil:
        """Return the part of an intercept that centring the response removed."""
        return 0

"""What the engine asks of a loss."""


cdef class Family(Workspace):
    """A response and its loss, divided by `unit` and its square."""

    def __init__(self, WorkingSet ws):
        self.ws = ws

    cdef int respond(self, const double* y, const double* products) except -1 nogil:
        """Take a response, one entry per row of the data. Set `unit` and `null_loss`.

        `products` is Zᵀy, if it is known already.
        """
        with gil:
            raise NotImplementedError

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
        """Write exact correlations, from a slot on, for m of the rows evaluated."""
        with gil:
            raise NotImplementedError

    cdef void try_harder(self) noexcept nogil:
        """Give up any shortcut that costs accuracy."""

    cdef double intercept(self, double centre_of_fit) noexcept nogil:
        """Return the intercept, given the weighted mean of Xβ."""
        return 0

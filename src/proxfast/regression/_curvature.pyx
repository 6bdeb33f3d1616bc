"""The Hessian H of a loss at one point, acting on combinations of Z's columns.

Least squares has none: there H is the identity.
"""


cdef class Curvature(Workspace):
    """`typical` is about the size of H's diagonal entries."""

    cdef void apply(self, double* v) noexcept nogil:
        """v = H·v."""

    cdef double largest_change(self, const double* v) noexcept nogil:
        """Return the most that v changes any row's linear predictor."""
        return 0

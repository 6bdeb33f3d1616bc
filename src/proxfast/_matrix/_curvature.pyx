"""The Hessian H of a loss at one point, acting on combinations of Z's columns.

Least squares has none: there H is the identity.
"""


cdef class Curvature(Workspace):
    """`typical` is about the size of H's diagonal entries."""

    cdef void apply(self, double* v) noexcept nogil:
        """v = H·v."""

    cdef double bound_shift(
        self, Design design, Team team, Columns columns, const double* d, double energy
    ) except -1 nogil:
        """Return a bound on ‖H·Z·d‖, or infinity if Z·d may move a predictor past ¼.

        `energy` is at least √(dᵀZᵀHZd).
        """
        return 0

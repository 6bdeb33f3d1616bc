from proxfast._engine._working_set cimport SlotData
from proxfast._matrix._design cimport Curvature


cdef class QuadraticModel(SlotData):
    cdef Curvature curvature
    cdef double least_diagonal  # see `Factor`
    # Per slot.
    cdef double* anchor
    cdef double* anchor_correlation
    cdef double* last_move  # of an iterative solve, which the next one starts along
    # The leading slots that have an anchor correlation, and that have Gram entries.
    cdef Py_ssize_t n_anchored, n_gram
    cdef bint has_grown  # whether those entries were found at different times
    cdef Py_ssize_t gram_stride
    cdef double* gram
    cdef double** gram_rows
    cdef double* image
    cdef double* product

    cdef void set_anchor(self, const double* correlation) noexcept nogil
    cdef int complete_gram(self) except -1 nogil
    cdef void forget_gram(self) noexcept nogil
    cdef void scale_gram(self, double gain) noexcept nogil
    cdef int fuses(self) except -1 nogil
    cdef bint finds_diagonal(self) noexcept nogil
    cdef int find_diagonal(self, Curvature curvature, double* out) except -1 nogil
    cdef int estimate_diagonal(self, double* out) except -1 nogil
    cdef int multiply(
        self, const double* move, bint by_gram, double* out
    ) except -1 nogil
    cdef int subtract_product(
        self, const double* move, bint by_gram, double* out
    ) except -1 nogil

    cdef inline bint is_exact(self) noexcept nogil:
        """Return whether the loss is itself quadratic, so that G never changes."""
        return self.curvature is None

    cdef inline double typical_curvature(self) noexcept nogil:
        return 1 if self.is_exact() else self.curvature.typical

from proxfast._matrix._design cimport Columns, Design, Sweep
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace
from proxfast._engine._counts cimport Counts
from proxfast._matrix._curvature cimport Curvature
from proxfast._engine.penalties._penalty cimport Penalty, Term


cdef class WorkingSet(Workspace):
    cdef Design design
    cdef Penalty penalty
    cdef Team team
    cdef Curvature curvature
    cdef Counts counts
    cdef double unit, null_curvature, alpha
    cdef double least_diagonal  # see `Factor`
    cdef bint grouped
    cdef Py_ssize_t budget, size, capacity
    cdef int* slot_of
    # Per slot.
    cdef Py_ssize_t* features
    cdef Term* terms
    cdef double* coef
    cdef double* anchor
    cdef double* anchor_correlation
    cdef double* trend
    cdef double** loaded
    # If `grouped`: each term's lam and ridge again, close together for the loops over
    # groups, and by a group's first slot its end. `set_alpha` fills them.
    cdef double* lam
    cdef double* ridge
    cdef Py_ssize_t* ends
    # The leading slots that have an anchor correlation, were offered a loaded column,
    # and have Gram entries.
    cdef Py_ssize_t n_anchored, n_offered, n_gram
    cdef Py_ssize_t n_loaded, gram_stride
    cdef double* gram
    cdef Py_ssize_t* kept

    cdef void clear(self, double unit, double null_curvature) noexcept nogil
    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil
    cdef void keep_only(self, const Py_ssize_t* wanted) noexcept nogil
    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef Py_ssize_t support_size(self) noexcept nogil
    cdef double penalty_at(self, Py_ssize_t size, const double* coef) noexcept nogil
    cdef void find_violations(
        self, const double* coef, const double* correlation, double* out
    ) noexcept nogil
    cdef double excess(
        self, const double* violations, double slack, double noise
    ) noexcept nogil
    cdef int load_columns(self) except -1 nogil
    cdef int correlate(
        self, Py_ssize_t first, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil
    cdef int accumulate(
        self, Py_ssize_t m, const double* weights, double** vectors
    ) except -1 nogil
    cdef double sweep(self, Sweep plan) except? -1 nogil
    cdef int screen(self, Py_ssize_t m, double** vectors, double* out) except -1 nogil
    cdef int complete_gram(self) except -1 nogil
    cdef int gram_rows(
        self, Columns columns, Curvature curvature, Py_ssize_t start, double* out,
        Py_ssize_t stride,
    ) except -1 nogil

    cdef inline Columns columns(self) noexcept nogil:
        return Columns(self.size, self.features, self.loaded)

    cdef inline double typical_curvature(self) noexcept nogil:
        return 1 if self.curvature is None else self.curvature.typical

    cdef inline Py_ssize_t run_end(self, Py_ssize_t slot) noexcept nogil:
        """Return where the group ends that starts at a slot."""
        slot += 1
        while slot < self.size and self.terms[slot].follows:
            slot += 1
        return slot

    cdef inline Py_ssize_t shared_end(self, Py_ssize_t slot) noexcept nogil:
        """Return the same, but as if a group without an L1 term were none."""
        return self.ends[slot] if self.grouped else slot + 1

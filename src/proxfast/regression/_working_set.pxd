from proxfast._matrix._design cimport Columns, Design
from proxfast._team cimport Team
from proxfast._workspace cimport Workspace
from proxfast.regression._penalty cimport Penalty, Term


cdef class WorkingSet(Workspace):
    cdef Design design
    cdef Penalty penalty
    cdef Team team
    cdef double unit, alpha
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
    # The leading slots that have an anchor correlation, were offered a loaded column,
    # and have Gram entries.
    cdef Py_ssize_t n_anchored, n_offered, n_gram
    cdef Py_ssize_t n_loaded, gram_stride
    cdef double* gram
    cdef Py_ssize_t* kept

    cdef void clear(self, double unit) noexcept nogil
    cdef Py_ssize_t admit(self, Py_ssize_t feature) except -1 nogil
    cdef void keep_only(self, const Py_ssize_t* wanted) noexcept nogil
    cdef void set_alpha(self, double alpha) noexcept nogil
    cdef Py_ssize_t support_size(self) noexcept nogil
    cdef int load_columns(self) except -1 nogil
    cdef int complete_gram(self) except -1 nogil
    cdef int gram_rows(
        self, Columns columns, Py_ssize_t start, double* out, Py_ssize_t stride
    ) except -1 nogil

    cdef inline Columns columns(self) noexcept nogil:
        return Columns(self.size, self.features, self.loaded)

from proxfast._engine._counts cimport Counts
from proxfast._matrix._design cimport Columns, Design, Sweep
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace


cdef class WorkingSet(Workspace):
    cdef Design design
    cdef Team team
    cdef Counts counts  # since the last solution
    cdef double passes  # over the slots' columns, ever, with any that are sure to come
    cdef Py_ssize_t budget, size, capacity
    cdef int* slot_of  # by feature, or −1
    # Per slot.
    cdef Py_ssize_t* features
    cdef double* coef
    cdef double** loaded
    cdef Py_ssize_t* kept
    # The leading slots that were offered a loaded column, and those that have one.
    cdef Py_ssize_t n_offered, n_loaded
    # Each `SlotData`, borrowed: they own the working set.
    cdef void** followers
    cdef Py_ssize_t n_followers

    cdef Py_ssize_t add(self, Py_ssize_t feature) except -1 nogil
    cdef void keep_only(self, const Py_ssize_t* wanted) noexcept nogil
    cdef Py_ssize_t support_size(self) noexcept nogil
    cdef bint reads_all_of_x(self) noexcept nogil
    cdef int load_columns(self) except -1 nogil
    cdef int correlate(
        self, Py_ssize_t first, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil
    cdef int accumulate(
        self, Py_ssize_t m, const double* weights, double** vectors
    ) except -1 nogil
    cdef int combine(self, const double* weights, double* out) except -1 nogil
    cdef double sweep(self, Sweep plan) except? -1 nogil
    cdef int screen(self, Py_ssize_t m, double** vectors, double* out) except -1 nogil

    cdef inline Columns columns(self) noexcept nogil:
        return Columns(self.size, self.features, self.loaded)

    cdef inline double product_cost(self, bint in_bulk) noexcept nogil:
        return self.design.cost(self.columns(), in_bulk)


cdef class SlotData(Workspace):
    cdef WorkingSet ws

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil
    cdef void add(self, Py_ssize_t slot) noexcept nogil
    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil


cdef inline Py_ssize_t survivors(
    const Py_ssize_t* kept, Py_ssize_t size, Py_ssize_t leading
) noexcept nogil:
    """Return how many of the former leading slots are among those kept."""
    while size and kept[size - 1] >= leading:
        size -= 1
    return size

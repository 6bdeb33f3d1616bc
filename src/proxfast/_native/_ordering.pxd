from libc.stdint cimport uint64_t


cdef struct Entry:
    uint64_t key
    Py_ssize_t index


cdef union Bits:
    double real
    uint64_t integer


cdef double kth_largest(Py_ssize_t n, double* values, Py_ssize_t k) noexcept nogil
cdef Py_ssize_t sort_magnitudes(
    Py_ssize_t n, const double* x, double floor, Entry* entries
) noexcept nogil
cdef void make_monotone(
    Py_ssize_t n, const double* v, double sign, double* work, double* out
) noexcept nogil
cdef void sorted_l1_prox(
    Py_ssize_t n, const double* v, const double* weights, double t, Entry* entries,
    double* levels, double* out,
) noexcept nogil


cdef inline double magnitude_of(Entry entry) noexcept nogil:
    cdef Bits bits
    bits.integer = ~entry.key
    return bits.real

from libc.stdint cimport uint64_t


cdef struct Entry:
    uint64_t key
    Py_ssize_t index


cdef union Bits:
    double real
    uint64_t integer


cdef double kth_largest(Py_ssize_t n, double* values, Py_ssize_t k) noexcept nogil
cdef void sort_by_key(Py_ssize_t n, Entry* entries) noexcept nogil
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


cdef inline uint64_t key_of(double x) noexcept nogil:
    """Return an integer that orders as x does."""
    cdef Bits bits
    bits.real = x + 0.0  # −0 becomes 0
    return bits.integer ^ (-(bits.integer >> 63) | <uint64_t>1 << 63)

"""Huber's function, for the family's loss and the catalogue's kernel alike."""


cdef inline double huber_slope(double u, double delta) noexcept nogil:
    u = u if u > -delta else -delta
    return u if u < delta else delta


cdef inline double huber_value(double u, double slope) noexcept nogil:
    return slope * (u - slope / 2)

"""Let Ctrl-C reach loops that run without the GIL."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic


cdef inline bint is_due(double* next_time) noexcept nogil:
    """Return True once in 50 ms. `next_time` is the caller's, and starts at zero."""
    cdef double now = monotonic()
    cdef bint started = next_time[0] != 0
    if now < next_time[0]:
        return False
    next_time[0] = now + 0.05
    return started


cdef inline int poll_signals(double* next_time) except -1 nogil:
    """Run pending signal handlers, taking the GIL only when that is due."""
    if is_due(next_time):
        with gil:
            PyErr_CheckSignals()
    return 0

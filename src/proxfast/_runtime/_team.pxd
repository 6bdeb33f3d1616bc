from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

ctypedef int (*Task)(void* context, Py_ssize_t index, int worker) except -1 nogil


cdef struct Seat:
    PyThread_type_lock alarm
    int64_t asleep
    int64_t unclaimed  # of its own share of the tasks
    char[104] padding  # so that no two share a cache line


cdef class Team:
    cdef readonly int size
    cdef public object report
    cdef object worker_context
    cdef long owner
    cdef double next_poll
    cdef list threads
    cdef object error
    cdef Seat* seats
    cdef bint busy
    cdef Task task
    cdef void* context
    cdef int64_t count, unfinished, cancelled, closed, progress

    cdef int width(self) noexcept nogil
    cdef int run(self, Task task, void* context, Py_ssize_t count) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef void advance(self, Py_ssize_t units) noexcept nogil
    cdef Py_ssize_t first_of(self, int worker) noexcept nogil
    cdef void work(self, int worker) noexcept nogil
    cdef void wake(self) noexcept nogil
    cdef void attempt(self, Py_ssize_t index, int worker) noexcept nogil

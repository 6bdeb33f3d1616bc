from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.penalties._penalty cimport Penalty
from proxfast._runtime._workspace cimport Workspace


cdef class Preconditioner(Workspace):
    cdef void forget_curvature(self) noexcept nogil
    cdef void begin_solve(self) noexcept nogil
    cdef bint pays(self) noexcept nogil
    cdef int improve(
        self, const double* violation, const double* smooth, const double* diagonal,
        const double* stiffness, double* step,
    ) except -1 nogil
    cdef const double* make_up_for(
        self, const double* cut, const double* smooth, double gain
    ) noexcept nogil


cdef class Descent(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef Preconditioner preconditioner
    cdef bint finished, by_gram, by_factor
    cdef bint by_slot  # whether an image is G·d
    cdef Py_ssize_t image_size
    cdef double* image
    cdef double* trial_image
    cdef double* curved
    # Per slot.
    cdef double* correlation
    cdef double* violation
    cdef double* last_violation
    cdef double* smooth
    cdef double* direction
    cdef double* move
    cdef double* proposal
    cdef double* scratch
    cdef double* diagonal  # an estimate of G's

    cdef Py_ssize_t solve(
        self, double slack, double noise, Py_ssize_t max_steps
    ) except -1 nogil
    cdef int prepare(self, bint is_new) except -1 nogil
    cdef const double* preconditioned(self, const double* v) except NULL nogil
    cdef int mark_smooth(self) except -1 nogil
    cdef int precondition(self) except -1 nogil
    cdef double penalty_curvature(self) noexcept nogil
    cdef double propose(self, double length, double* retreat) noexcept nogil

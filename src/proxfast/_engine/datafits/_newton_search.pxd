from proxfast._losses._loss cimport Loss
from proxfast._engine.datafits._datafit cimport Datafit
from proxfast._engine.inner._solver cimport InnerSolver


cdef struct Step:
    double size  # its L1 norm
    double ceiling  # the objective that it must not exceed
    bint free  # whether hardly any of it is held by a penalty or a bound


cdef class NewtonDatafit(Datafit):
    cdef Loss loss
    cdef double largest_offset, slack

    cdef void take_scales(self, double largest_offset) noexcept nogil
    cdef double noise_at(self, const double* coef) noexcept nogil
    cdef double slack_at(
        self, InnerSolver inner, const double* coef, double loss
    ) noexcept nogil
    cdef Step describe_step(
        self, const double* start, const double* end, double before, double noise
    ) noexcept nogil
    cdef bint may_separate(self, Step step, double change, double gain) noexcept nogil

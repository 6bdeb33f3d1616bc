from proxfast._engine._factor cimport Factor
from proxfast._engine._model cimport QuadraticModel
from proxfast._engine._working_set cimport WorkingSet
from proxfast._engine.datafits._datafit cimport Datafit, Evaluation
from proxfast._engine.penalties._penalty cimport Penalty
from proxfast._engine.penalties._terms cimport Interval
from proxfast._runtime._workspace cimport Workspace


cdef struct Gap:
    double relative, objective, loss
    double scale  # that it is relative to


cdef class Certificate(Workspace):
    cdef WorkingSet ws
    cdef QuadraticModel model
    cdef Penalty penalty
    cdef Datafit datafit
    cdef Factor factor
    cdef double tol, floor, allowance, hoped_for
    # The point that is being certified, and the dual point's correlations.
    cdef const double* coef
    cdef const double* correlation
    cdef const Evaluation* evaluation
    cdef double* centre
    cdef double* radius
    # The projection: its targets, its slots and their columns, and its length.
    cdef Interval* slopes
    cdef Py_ssize_t n_tight
    cdef Py_ssize_t* slots
    cdef Py_ssize_t* features
    cdef double** loaded
    cdef double* gram
    cdef double* step
    cdef double length
    # The penalty's free direction, by slot, and whether θ is orthogonal to its column.
    cdef double* direction
    cdef double* image
    cdef bint is_convex
    cdef bint is_balanced

    cdef void reset(self) noexcept nogil
    cdef int is_exact_fit(
        self, Py_ssize_t size, const double* coef, const Evaluation* evaluation
    ) except -1 nogil
    cdef int measure(
        self, const double* coef, const double* correlation,
        const Evaluation* evaluation, Py_ssize_t refinements, Gap* out,
    ) except -1 nogil

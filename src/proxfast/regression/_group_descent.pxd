from proxfast.regression._descent cimport Descent
from proxfast.regression._factor cimport Factor


cdef class GroupDescent(Descent):
    cdef Factor factor
    cdef double* hessian
    cdef Py_ssize_t* members

    cdef int newton_direction(self) except -1 nogil

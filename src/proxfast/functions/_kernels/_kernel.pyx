"""A function as compiled loops see it: bound to one shape and one precision.

A kernel owns its workspace and serves one solve, which is why threads can share the
function that made it.
"""

cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memcpy, memset

from proxfast._native._simd cimport vector_ops

import math

import numpy as np

from proxfast._inputs._arrays import number_array

cnp.import_array()


cdef class Kernel(Workspace):
    """The compiled interface.

    Arrays are C-ordered, and `out` may be the input. `size` counts real numbers: a
    complex array is pairs of them. `gradient` and `prox` also store the value, at x
    and at the new point, unless `value` is NULL.

    A kernel that `screens_input` learns from its own pass whether v is finite. If
    not, its prox sets `met_non_finite` and leaves those entries as they are.
    """

    def __init__(self, tuple shape, cnp.dtype dtype not None):
        self.shape = shape
        self.dtype = dtype
        self.ops = vector_ops(dtype.type_num in (cnp.NPY_FLOAT, cnp.NPY_CFLOAT))
        self.parts = 2 if cnp.PyDataType_ISCOMPLEX(dtype) else 1
        self.size = self.parts
        for length in shape:
            self.size *= <Py_ssize_t>length
        self.owned = []

    cdef void* allocate(self, Py_ssize_t size) except NULL nogil:
        """Return zeros in the kernel's precision, which live as long as it does."""
        size *= self.ops.itemsize
        return memset(self.grow(NULL, size), 0, size)

    cdef const void* hold(self, array) except? NULL:
        """Return the data of an array that must outlive the call, or NULL for None."""
        if array is None:
            return NULL
        self.owned.append(array)
        return cnp.PyArray_DATA(<cnp.ndarray?>array)

    cdef void copy(self, const void* x, void* out) noexcept nogil:
        if x != out:
            memcpy(out, x, self.size * self.ops.itemsize)

    cdef double value_within(self, const void* x, double slack) except? -1 nogil:
        """Return the value at an x that rounding has moved by up to `slack`.

        A rule's arithmetic must not push a projection out of its own set.
        """
        cdef double value
        self.slack = slack
        self.value(x, &value)
        self.slack = 0
        return value

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = NAN
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int next_prox(
        self, const void* v, const void* shift, double step, void* out
    ) except -1 nogil:
        """Write the prox of a v that is shift + (the last prox's input − its output).

        ADMM's inputs have this form with a sparse shift, which can save a kernel
        from reading all of v.
        """
        return self.prox(v, step, out, NULL)

    cdef double follow(self, double residual) noexcept nogil:
        """Hear a solver's residual, and return the least that it may claim.

        An iterative prox need be no more exact than the iterate that it serves, so it
        sets its next tolerance by the residual; zero asks for its own. It returns the
        relative gap of its last call, or zero if that met its own tolerance. A kernel
        that holds others passes this on.
        """
        return 0

    def value_at(self, cnp.ndarray x not None):
        """Return the value."""
        cdef double value
        with nogil:
            self.value(cnp.PyArray_DATA(x), &value)
        return value

    def gradient_into(
        self, cnp.ndarray x not None, cnp.ndarray out not None, bint with_value=False
    ):
        """Write the gradient. Return the value if asked, and else zero."""
        cdef double value = 0
        cdef double* wanted = &value if with_value else NULL
        with nogil:
            self.gradient(cnp.PyArray_DATA(x), cnp.PyArray_DATA(out), wanted)
        return value

    def prox_into(
        self, cnp.ndarray v not None, double step, cnp.ndarray out not None,
        bint with_value=False,
    ):
        """Write the proximal point. Return its value if asked, and else zero."""
        cdef double value = 0
        cdef double* wanted = &value if with_value else NULL
        with nogil:
            self.prox(cnp.PyArray_DATA(v), step, cnp.PyArray_DATA(out), wanted)
        return value


cdef class PythonKernel(Kernel):
    """Calls a function's Python methods, on copies that it may keep or change."""

    cdef object function
    cdef bint has_value

    def __init__(self, function, tuple shape, dtype):
        super().__init__(shape, dtype)
        self.function = function
        self.has_value = function.has_value

    cdef cnp.ndarray copy_of(self, const void* x):
        cdef cnp.ndarray array = np.empty(self.shape, self.dtype)
        self.copy(x, cnp.PyArray_DATA(array))
        return array

    cdef store(self, result, str method, void* out):
        name = f"what {type(self.function).__name__}.{method} returned"
        if result is None:
            raise TypeError(f"{name} is None, not an array")
        result = number_array(result, name, real=self.parts == 1)
        if result.shape != self.shape:
            raise ValueError(f"{name} has shape {result.shape}, not {self.shape}")
        cdef cnp.ndarray array = np.ascontiguousarray(result, self.dtype)
        self.copy(cnp.PyArray_DATA(array), out)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        with gil:
            result = math.nan
            if self.has_value:
                result = self.function.value(self.copy_of(x))
            try:
                value[0] = result
            except TypeError:
                raise TypeError(
                    f"what {type(self.function).__name__}.value returned is "
                    f"{result!r}, not a real number"
                ) from None
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        if value != NULL:
            self.value(x, value)
        with gil:
            self.store(self.function.gradient(self.copy_of(x)), "gradient", out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        with gil:
            self.store(self.function.prox(self.copy_of(v), step), "prox", out)
        if value != NULL:
            self.value(out, value)
        return 0


include "_operator.pxi"

"""One call of a function from Python: check the arguments, and run a new kernel.

This is compiled because on a thousand entries the checks would cost more than the prox.
Arguments that are already clean skip the input gate.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, isfinite

from proxfast.functions._kernels._kernel cimport Kernel

from proxfast._inputs import _arrays, _scalars

cnp.import_array()

cdef object FLOAT64 = _arrays.FLOAT64


cdef cnp.ndarray checked_point(function, x, str name):
    if (
        cnp.PyArray_CheckExact(x)
        and cnp.PyArray_TYPE(x) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY_RO(x)
        and (function.dtype is None or function.dtype is FLOAT64)
    ):
        shape = function.shape
        if shape is None or (type(shape) is tuple and shape == x.shape):
            return x
    return function._point(x, name)


cdef Kernel kernel_for(make_kernel, point):
    return make_kernel(point.shape, point.dtype)


cdef require_finite(Kernel kernel, cnp.ndarray point, str name):
    cdef const void* data = cnp.PyArray_DATA(point)
    cdef double norm
    with nogil:
        norm = kernel.ops.distance(kernel.size, data, NULL)
    if not isfinite(norm):
        _arrays.require_finite(point, name)


cdef cnp.ndarray writable(out, cnp.ndarray point, source):
    """Return `out` if a kernel can write straight into it, and else a new array."""
    if out is point and cnp.PyArray_ISWRITEABLE(point):
        return out
    if out is not None and cnp.PyArray_ISCARRAY(_arrays.output(out, point, source)):
        return out
    return cnp.PyArray_SimpleNew(point.ndim, point.shape, cnp.PyArray_TYPE(point))


cdef delivered(target, out):
    if out is None or out is target:
        return target
    out[...] = target
    return out


def value(function, make_kernel, x):
    """Return f(x)."""
    if not function.has_value:
        raise function._lacks("value")
    cdef cnp.ndarray point = checked_point(function, x, "x")
    cdef Kernel kernel = kernel_for(make_kernel, point)
    require_finite(kernel, point, "x")
    return kernel.value_at(point)


def gradient(function, make_kernel, x, out, bint with_value):
    """Return f(x), or zero unless `with_value`, and ∇f(x)."""
    if not function.has_gradient:
        raise function._lacks("gradient")
    if with_value and not function.has_value:
        raise function._lacks("value")
    cdef cnp.ndarray point = checked_point(function, x, "x")
    cdef Kernel kernel = kernel_for(make_kernel, point)
    require_finite(kernel, point, "x")
    target = writable(out, point, x)
    return kernel.gradient_into(point, target, with_value), delivered(target, out)


def prox(function, make_kernel, v, step, out, bint with_value):
    """Return the value at the proximal point, or zero unless `with_value`, and it."""
    if not function.has_prox:
        raise function._lacks("prox")
    if with_value and not function.has_value:
        raise function._lacks("value")
    if not (type(step) is float and 0 < <double>step < INFINITY):
        step = _scalars.number(step, "step", positive=True)
    cdef cnp.ndarray point = checked_point(function, v, "v")
    cdef Kernel kernel = kernel_for(make_kernel, point)
    target = writable(out, point, v)
    if not kernel.screens_input:
        require_finite(kernel, point, "v")
    result = kernel.prox_into(point, step, target, with_value)
    if kernel.met_non_finite:
        _arrays.require_finite(point, "v")
        raise ValueError("v is too large: its norm overflows")
    return result, delivered(target, out)

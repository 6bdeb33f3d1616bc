"""The signatures of the leaf kernels, as tables of function pointers.

A table hides which build its kernels came from, and for `VectorOps` their precision
too, so that the code above is written once for float32 and float64.
"""

ctypedef fused real:
    float
    double

ctypedef double (*Shrink)(
    Py_ssize_t n, const void* v, double t, const void* weights, void* out
) noexcept nogil
ctypedef double (*Reduce)(Py_ssize_t n, const void* a, const void* b) noexcept nogil
ctypedef void (*Combine)(
    Py_ssize_t n, const void* a, double factor, const void* b, void* out
) noexcept nogil
ctypedef void (*Scale)(
    Py_ssize_t n, double factor, const void* x, void* out
) noexcept nogil
ctypedef double (*Turn)(
    Py_ssize_t n, const void* z, const void* x, const void* previous
) noexcept nogil
ctypedef void (*DualUpdate)(
    Py_ssize_t n, const void* x, const void* z, void* u
) noexcept nogil

# The formulas stand beside the kernels, in _core.pyx.
cdef struct VectorOps:
    bint single
    Py_ssize_t itemsize
    double eps
    Shrink soft_threshold
    Reduce norm_l1
    Reduce distance
    Combine gradient_step
    Combine momentum
    Scale scale
    Turn momentum_opposition
    DualUpdate admm_dual_update

# Kernels that sum functions of disjoint parts of x.

from libc.string cimport memcpy

from proxfast._runtime._interrupt cimport poll_signals
from proxfast.functions._kernels._kernel cimport Kernel


cdef enum Ability:
    VALUE
    GRADIENT
    PROX


cdef inline double ask(
    Kernel kernel, Ability ability, const void* x, double amount, void* out,
    bint with_value,
) except? -1 nogil:
    """Run one method, and return the value if wanted. `amount` is slack or a step."""
    cdef double value = 0
    if ability == VALUE:
        return kernel.value_within(x, amount)
    if ability == GRADIENT:
        kernel.gradient(x, out, &value if with_value else NULL)
    else:
        kernel.prox(x, amount, out, &value if with_value else NULL)
    return value


cdef class SeparableKernel(Kernel):
    cdef double each(
        self, Ability ability, const char* x, double amount, char* out, bint with_value
    ) except? -1 nogil:
        """`ask` every part, and return the sum. For a value, `out` is x and is kept."""
        return 0

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.each(VALUE, <char*>x, self.slack, <char*>x, True)
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        cdef double total = self.each(GRADIENT, <char*>x, 0, <char*>out, value != NULL)
        if value != NULL:
            value[0] = total
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double total = self.each(PROX, <char*>v, step, <char*>out, value != NULL)
        if value != NULL:
            value[0] = total
        return 0


cdef class BlocksKernel(SeparableKernel):
    """A kernel for each of the consecutive blocks of x."""

    cdef void** kernels
    cdef Py_ssize_t count

    def __init__(self, shape, dtype, list kernels):
        SeparableKernel.__init__(self, shape, dtype)
        self.owned += kernels
        self.count = len(kernels)
        self.kernels = <void**>self.pointers(NULL, self.count)
        for i, kernel in enumerate(kernels):
            self.kernels[i] = <void*><Kernel?>kernel

    cdef double follow(self, double residual) noexcept nogil:
        cdef double gap = 0
        cdef Py_ssize_t i
        for i in range(self.count):
            gap = max(gap, (<Kernel>self.kernels[i]).follow(residual))
        return gap

    cdef double each(
        self, Ability ability, const char* x, double amount, char* out, bint with_value
    ) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t i, at = 0
        for i in range(self.count):
            total += ask(
                <Kernel>self.kernels[i], ability, x + at, amount, out + at, with_value
            )
            at += (<Kernel>self.kernels[i]).size * self.ops.itemsize
        return total


cdef enum:
    TILE = 16  # slices gathered at once, so that whole cache lines are read


cdef inline void copy_grid(
    Py_ssize_t item, Py_ssize_t length, Py_ssize_t count, const char* source,
    Py_ssize_t source_along, Py_ssize_t source_across, char* target,
    Py_ssize_t target_along, Py_ssize_t target_across,
) noexcept nogil:
    """Copy `count` slices of `length` items of 4, 8 or 16 bytes, with these strides."""
    cdef Py_ssize_t i, j
    cdef const char* origin
    cdef char* end
    for i in range(length):
        for j in range(count):
            origin = source + i * source_along + j * source_across
            end = target + i * target_along + j * target_across
            if item == 8:
                memcpy(end, origin, 8)
            elif item == 4:
                memcpy(end, origin, 4)
            else:
                memcpy(end, origin, 16)


cdef class SlicesKernel(SeparableKernel):
    """One kernel for each slice along the middle axis of x, outer × length × inner."""

    cdef Kernel kernel
    cdef Py_ssize_t outer, inner
    cdef char* tile

    def __init__(self, tuple shape, dtype, Kernel kernel not None, Py_ssize_t axis):
        Kernel.__init__(self, shape, dtype)
        self.kernel, self.outer, self.inner = kernel, 1, 1
        for i in range(axis):
            self.outer *= <Py_ssize_t>shape[i]
        for i in range(axis + 1, len(shape)):
            self.inner *= <Py_ssize_t>shape[i]
        if self.inner > 1:
            self.tile = <char*>self.allocate(min(self.inner, TILE) * kernel.size)
        self.screens_input = kernel.screens_input

    cdef double follow(self, double residual) noexcept nogil:
        # The kernel remembers only the last slice's gap, so none may be rough.
        return self.kernel.follow(0)

    cdef double each(
        self, Ability ability, const char* x, double amount, char* out, bint with_value
    ) except? -1 nogil:
        cdef Py_ssize_t item = self.parts * self.ops.itemsize, step = self.inner * item
        cdef Py_ssize_t length = self.kernel.size // self.parts, span = length * item
        cdef Py_ssize_t block, first, count, j, at, unpolled = 0
        cdef char* tile = self.tile
        cdef double total = 0, next_poll = 0
        self.met_non_finite = False
        for block in range(self.outer):
            for first from 0 <= first < self.inner by TILE:
                unpolled += length
                if unpolled > 4096:
                    unpolled = poll_signals(&next_poll)
                at = block * length * step + first * item
                if self.inner == 1:
                    total += ask(
                        self.kernel, ability, x + at, amount, out + at, with_value
                    )
                    self.met_non_finite |= self.kernel.met_non_finite
                    continue
                count = min(TILE, self.inner - first)
                copy_grid(item, length, count, x + at, step, item, tile, item, span)
                for j in range(count):
                    total += ask(
                        self.kernel, ability, tile + j * span, amount, tile + j * span,
                        with_value,
                    )
                    self.met_non_finite |= self.kernel.met_non_finite
                if ability != VALUE:
                    copy_grid(
                        item, length, count, tile, item, span, out + at, step, item
                    )
        return total

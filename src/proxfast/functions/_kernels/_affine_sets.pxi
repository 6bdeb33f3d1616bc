# Kernels that project on half-spaces and on the solutions of linear equations.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from proxfast._linear_maps._maps cimport LinearMap
from proxfast._native._simd cimport by_precision, norm_of
from proxfast._runtime._interrupt cimport poll_signals
from proxfast.functions._kernels._kernel cimport SetKernel

# A defect that Aᵀ shrinks this much is outside the range of A.
cdef double UNREACHABLE = 1e-11


cdef class FlatKernel(SetKernel):
    """A set that one subtraction reaches.

    That leaves rounding the size of v, so where most of v goes it is done again.
    """

    cdef double move(self, const double* v, double* out) except? -1 nogil:
        """Write the projection, and return how far it is."""
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double before, moved = self.move(v, out)
        while moved > 0.9 * self.norm > 0:
            before, self.norm = self.norm, norm_of(self.size, out)
            if self.norm > before / 2:
                break
            if self.norm <= 4 * DBL_EPSILON * before:
                memset(out, 0, self.size * sizeof(double))
                self.norm = 0
            moved = self.move(out, out)
        return 0


cdef class PlaneKernel(FlatKernel):
    """normal·x = offset for a unit normal, or ≤ if it is `one_sided`."""

    cdef const double* normal
    cdef double offset
    cdef bint one_sided

    def __init__(self, shape, dtype, normal, double offset, bint one_sided):
        FlatKernel.__init__(self, shape, dtype)
        self.normal = <double*>self.hold(normal)
        self.offset, self.one_sided = offset, one_sided

    cdef double move(self, const double* v, double* out) except? -1 nogil:
        cdef double excess = by_precision.dot(self.size, self.normal, v) - self.offset
        if self.one_sided:
            excess = max(excess, 0)
        by_precision.gradient_step(self.size, v, excess, self.normal, out)
        return fabs(excess)


cdef class AffineSetKernel(FlatKernel):
    """A·x = b, by conjugate gradients on the normal equations.

    `scale` is ‖A‖₂. Rows that are `orthonormal` need one step and no check.
    """

    cdef LinearMap A
    cdef const double* b
    cdef double scale
    cdef bint orthonormal
    cdef Py_ssize_t k, length

    def __init__(
        self, shape, dtype, LinearMap A not None, b, double scale, bint orthonormal
    ):
        FlatKernel.__init__(self, shape, dtype)
        self.A, self.b = A, <double*>self.hold(b)
        self.scale, self.orthonormal = scale, orthonormal
        self.k = self.size // A.columns
        self.length = A.rows * self.k

    cdef double move(self, const double* v, double* out) except? -1 nogil:
        cdef Py_ssize_t n = self.size, m = self.length
        cdef double* defect = self.scratch(2 * m + 3 * n)
        cdef double* correction = defect + m
        self.A.apply(False, self.k, v, defect)
        by_precision.gradient_step(m, defect, 1, self.b, defect)
        if self.orthonormal:
            self.A.apply(True, self.k, defect, correction)
        else:
            self.find_correction(defect, correction, correction + n)
        by_precision.gradient_step(n, v, 1, correction, out)
        return norm_of(n, correction)

    cdef int find_correction(
        self, double* defect, double* correction, double* work
    ) except -1 nogil:
        """Write the shortest solution of A·correction = defect."""
        cdef Py_ssize_t n = self.size, m = self.length
        cdef Py_ssize_t steps_left = 1000 + 100 * min(self.A.rows, self.A.columns)
        cdef double* direction = work
        cdef double* pulled = work + n
        cdef double* image = work + 2 * n
        cdef double step, slope, last = INFINITY, next_poll = 0
        cdef double left = norm_of(m, defect) / self.scale, size = self.norm
        memset(correction, 0, 2 * n * sizeof(double))
        # A point that may be a rounded projection is left alone.
        if not left > self.tolerance() / 2:
            return 0
        while left > 4 * DBL_EPSILON * size and steps_left:
            poll_signals(&next_poll)
            self.A.apply(True, self.k, defect, pulled)
            slope = norm_of(n, pulled)
            if slope / self.scale < UNREACHABLE * self.scale * left:
                break
            by_precision.gradient_step(
                n, pulled, -(slope / last) ** 2, direction, direction
            )
            self.A.apply(False, self.k, direction, image)
            step = (slope / norm_of(m, image)) ** 2
            by_precision.gradient_step(n, correction, -step, direction, correction)
            by_precision.gradient_step(m, defect, step, image, defect)
            last, left = slope, norm_of(m, defect) / self.scale
            size, steps_left = self.norm + norm_of(n, correction), steps_left - 1
        if not left <= (2 * self.ops.eps + 16 * DBL_EPSILON * sqrt(n)) * size:
            with gil:
                raise ValueError(
                    "could not solve A @ x = b: it has no solution, or A is too "
                    "ill-conditioned for conjugate gradients and should be dense"
                )
        return 0

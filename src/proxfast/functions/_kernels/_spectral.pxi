# Kernels that apply a function of a vector to a matrix's spectrum (Lewis, 1995).

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcmp, memcpy, memset

from proxfast._native._blas cimport (
    add_gram,
    matmul,
    mirror_lower,
    symmetric_eigen,
    thin_svd,
)
from proxfast._native._simd cimport by_precision
from proxfast.functions._kernels._kernel cimport Kernel, OperatorKernel


cdef class SpectralKernel(OperatorKernel):
    """Factor, let a float64 kernel change the spectrum, and multiply back."""

    cdef Kernel inner
    cdef int rows, columns, rank
    cdef double* matrix
    cdef double* spectrum
    cdef double* changed
    cdef int* integer_work

    def __init__(self, shape, dtype, Kernel inner not None):
        OperatorKernel.__init__(self, shape, dtype)
        self.inner, self.rank = inner, inner.size
        self.rows, self.columns = shape
        self.matrix = self.doubles(NULL, self.size)
        self.spectrum = self.doubles(NULL, 2 * self.rank)
        self.changed = self.spectrum + self.rank
        self.integer_work = <int*>self.grow(NULL, 8 * self.rank * sizeof(int))

    cdef int load(self, const double* x) except -1 nogil:
        """Copy x to `matrix`, and return whether it is in the domain."""
        memcpy(self.matrix, x, self.size * sizeof(double))
        return True

    cdef int lapack(self, bint vectors, double* work, int work_size) except? -1 nogil:
        return 0

    cdef void rebuild(self, double* out) noexcept nogil:
        """Write the matrix with the same vectors and the `changed` spectrum."""

    cdef int factor(self, bint vectors) except -1 nogil:
        cdef double needed
        self.lapack(vectors, &needed, -1)
        if self.lapack(vectors, self.scratch(<Py_ssize_t>needed), <int>needed):
            with gil:
                raise ValueError("LAPACK's decomposition did not converge")
        return 0

    cdef double evaluate(self, const double* x) except? -1 nogil:
        if not self.load(x):
            return INFINITY
        self.factor(False)
        return self.inner.value_within(self.spectrum, self.tolerance())

    cdef int differentiate(self, const double* x, double* out) except -1 nogil:
        self.load(x)
        self.factor(True)
        self.inner.gradient(self.spectrum, self.changed, NULL)
        self.rebuild(out)
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        self.load(v)
        self.factor(True)
        self.inner.prox(self.spectrum, t, self.changed, NULL)
        if memcmp(self.spectrum, self.changed, self.rank * sizeof(double)):
            self.rebuild(out)
        else:  # A matrix that is in its set comes back unrounded.
            self.load(v)
            memcpy(out, self.matrix, self.size * sizeof(double))
        return 0

    cdef double evaluate_solution(self, const double* x) except? -1 nogil:
        return self.inner.value_within(self.changed, 0)


cdef class SingularValueKernel(SpectralKernel):
    cdef double* U
    cdef double* Vt

    cdef int lapack(self, bint vectors, double* work, int work_size) except? -1 nogil:
        if vectors:
            self.U = self.doubles(self.U, <Py_ssize_t>self.rows * self.rank)
            self.Vt = self.doubles(self.Vt, <Py_ssize_t>self.rank * self.columns)
        return thin_svd(
            self.rows, self.columns, self.matrix, self.U if vectors else NULL,
            self.spectrum, self.Vt, work, work_size, self.integer_work,
        )

    cdef void rebuild(self, double* out) noexcept nogil:
        cdef Py_ssize_t i, j, kept = self.rank
        while kept > 1 and self.changed[kept - 1] == 0:
            kept -= 1
        for i in range(self.rows):
            for j in range(kept):
                self.matrix[i * kept + j] = self.U[i * self.rank + j] * self.changed[j]
        matmul(False, self.rows, kept, self.matrix, self.columns, self.Vt, out)


cdef class EigenvalueKernel(SpectralKernel):
    """The domain is the symmetric matrices, so a prox starts from (v + vᵀ)/2."""

    cdef int load(self, const double* x) except -1 nogil:
        cdef Py_ssize_t i, j, n = self.rank
        for i in range(n):
            for j in range(i + 1):
                self.matrix[i * n + j] = x[i * n + j] / 2 + x[j * n + i] / 2
        mirror_lower(n, self.matrix)
        # The inverse of a symmetric matrix may come with this much asymmetry.
        cdef double tolerance = 1e-8 * self.norm + self.tolerance()
        return by_precision.distance(self.size, x, self.matrix) <= tolerance

    cdef int lapack(self, bint vectors, double* work, int work_size) except? -1 nogil:
        return symmetric_eigen(
            vectors, self.rank, self.matrix, self.spectrum, work, work_size,
            self.integer_work,
        )

    cdef void rebuild(self, double* out) noexcept nogil:
        memset(out, 0, self.size * sizeof(double))
        if self.add_part(-1, out):
            by_precision.scale(self.size, -1, out, out)
        self.add_part(1, out)
        mirror_lower(self.rank, out)

    cdef Py_ssize_t add_part(self, double sign, double* out) noexcept nogil:
        """Add Σ sign·λ·q·qᵀ over the λ of this sign, and return their number."""
        cdef Py_ssize_t i, n = self.rank, count = 0
        cdef double* scaled = self.room  # LAPACK's workspace, which has 2·n² entries
        for i in range(n):
            if not sign * self.changed[i] <= 0:
                by_precision.scale(
                    n, sqrt(sign * self.changed[i]), self.matrix + i * n,
                    scaled + count * n,
                )
                count += 1
        if count:
            add_gram(True, n, count, scaled, n, out)
        return count

# Kernels that apply a function of a vector to a matrix's spectrum (Lewis, 1995).

cimport numpy as cnp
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

import scipy.linalg

cnp.import_array()

# A Gram matrix gives a singular value σ to within eps·‖X‖²/σ. So it serves only if all
# those below this share of ‖X‖ go to zero, and only from a side at which it saves time.
cdef double GRAM_FLOOR = 1.0 / 256
cdef int GRAM_LEAST_SIDE = 32


cdef int require_convergence(int status) except -1 nogil:
    if status:
        with gil:
            raise ValueError("LAPACK's decomposition did not converge")
    return 0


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

    cdef int rebuild(self, double* out) except -1 nogil:
        """Write the matrix with the same vectors and the `changed` spectrum."""
        return 0

    cdef int factor(self, bint vectors) except -1 nogil:
        cdef double needed
        self.lapack(vectors, &needed, -1)
        return require_convergence(
            self.lapack(vectors, self.scratch(<Py_ssize_t>needed), <int>needed)
        )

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
    """Tries a `PartialSvd` if it has one, then the Gram matrix, and then the SVD."""

    cdef readonly object partial
    cdef readonly Py_ssize_t factorisations
    cdef bint has_partial
    cdef double* U
    cdef double* Vt

    def __init__(self, shape, dtype, Kernel inner, partial):
        SpectralKernel.__init__(self, shape, dtype, inner)
        self.partial, self.has_partial = partial, partial is not None

    cdef transposed(self, const double* x):
        """Return a view of xᵀ, which lies by columns as SciPy's BLAS wants."""
        cdef cnp.npy_intp[2] shape = [self.rows, self.columns]
        cdef int kind = cnp.NPY_DOUBLE if self.parts == 1 else cnp.NPY_CDOUBLE
        return cnp.PyArray_SimpleNewFromData(2, shape, kind, <void*>x).T

    cdef bint store(self, values, double* target) except -1:
        """Copy a spectrum, and return whether there was one."""
        if values is not None:
            memcpy(target, cnp.PyArray_DATA(values), self.rank * sizeof(double))
        return values is not None

    cdef bint can_square(self) noexcept nogil:
        return self.norm == 0 or 1e-100 < self.norm < 1e100

    cdef int kept(self) noexcept nogil:
        """Return the length of `changed` without its last zeros, but at least one."""
        cdef int count = self.rank
        while count > 1 and self.changed[count - 1] == 0:
            count -= 1
        return count

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef bint found = False
        if self.has_partial and self.can_square():
            with gil:
                values = self.partial.values(self.transposed(x), self.norm)
                found = self.store(values, self.spectrum)
        if found:
            return self.inner.value_within(self.spectrum, self.tolerance())
        self.factorisations += 1
        return SpectralKernel.evaluate(self, x)

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef bint found = False
        if self.has_partial and self.can_square():
            with gil:
                values = self.partial.prox(
                    self.transposed(v), self.norm, t, self.transposed(out)
                )
                found = self.store(values, self.changed)
        if not found:
            self.factorisations += 1
            if not self.by_gram(v, t, out):
                SpectralKernel.solve(self, v, t, out)
        if self.has_partial:
            with gil:
                self.partial.rank = self.kept()
        return 0

    cdef int by_gram(self, const double* v, double t, double* out) except -1 nogil:
        """Write the prox from the smaller Gram matrix, and return whether it could."""
        cdef int i, kept, n = self.rank, length = max(self.rows, self.columns)
        cdef double floor = GRAM_FLOOR * self.norm
        cdef bint tall = self.rows > self.columns
        if self.parts == 2 or n < GRAM_LEAST_SIDE or not (floor and self.can_square()):
            return False
        # A trial spectrum shows whether small values go to zero at all.
        for i in range(n):
            self.spectrum[i] = floor if i else self.norm
        self.inner.prox(self.spectrum, t, self.changed, NULL)
        if self.changed[n - 1]:
            return False
        self.gram_vectors(v, tall, length)
        for i in range(n):
            self.spectrum[i] = sqrt(max(self.changed[n - 1 - i], floor * floor))
        self.inner.prox(self.spectrum, t, self.changed, NULL)
        kept = self.kept()
        if self.changed[kept - 1] and self.spectrum[kept - 1] <= 1.01 * floor:
            return False
        if not memcmp(self.spectrum, self.changed, n * sizeof(double)):
            return False
        # The prox is v·Qᵀ·D·Q or Qᵀ·D·Q·v, with the kept vectors in the rows of Q.
        cdef double* Q = self.matrix + <Py_ssize_t>(n - kept) * n
        self.U = self.doubles(self.U, <Py_ssize_t>self.rows * kept)
        self.Vt = self.doubles(self.Vt, <Py_ssize_t>kept * self.columns)
        cdef Py_ssize_t j, k
        cdef double share
        cdef double* scaled = self.Vt if tall else self.U
        for k in range(kept):
            share = self.changed[kept - 1 - k] / self.spectrum[kept - 1 - k]
            for j in range(n):
                scaled[j * kept + k] = share * Q[k * n + j]
        if tall:
            matmul(False, self.rows, n, v, kept, scaled, self.U)
            matmul(False, self.rows, kept, self.U, n, Q, out)
        else:
            matmul(False, kept, n, Q, self.columns, v, self.Vt)
            matmul(False, n, kept, scaled, self.columns, self.Vt, out)
        return True

    cdef int gram_vectors(self, const double* v, bint tall, int length) except -1 nogil:
        """Leave the rising squares in `changed`, and their vectors in `matrix`."""
        cdef int n = self.rank
        cdef double needed
        memset(self.matrix, 0, <Py_ssize_t>n * n * sizeof(double))
        add_gram(tall, n, length, v, self.columns, self.matrix)
        mirror_lower(n, self.matrix)
        symmetric_eigen(
            True, n, self.matrix, self.changed, &needed, -1, self.integer_work
        )
        return require_convergence(
            symmetric_eigen(
                True, n, self.matrix, self.changed, self.scratch(<Py_ssize_t>needed),
                <int>needed, self.integer_work,
            )
        )

    cdef int lapack(self, bint vectors, double* work, int work_size) except? -1 nogil:
        if vectors:
            self.U = self.doubles(self.U, <Py_ssize_t>self.rows * self.rank)
            self.Vt = self.doubles(self.Vt, <Py_ssize_t>self.rank * self.columns)
        return thin_svd(
            self.rows, self.columns, self.matrix, self.U if vectors else NULL,
            self.spectrum, self.Vt, work, work_size, self.integer_work,
        )

    cdef int rebuild(self, double* out) except -1 nogil:
        cdef Py_ssize_t i, j, kept = self.kept()
        for i in range(self.rows):
            for j in range(kept):
                self.matrix[i * kept + j] = self.U[i * self.rank + j] * self.changed[j]
        matmul(False, self.rows, kept, self.matrix, self.columns, self.Vt, out)
        return 0


cdef class ComplexSingularValueKernel(SingularValueKernel):
    cdef object left, right

    cdef int factor(self, bint vectors) except -1 nogil:
        with gil:
            values = scipy.linalg.svd(
                self.transposed(self.matrix), full_matrices=False, compute_uv=vectors,
                overwrite_a=True, check_finite=False,
            )
            if vectors:
                self.left, values, self.right = values
            self.store(values, self.spectrum)
        return 0

    cdef int rebuild(self, double* out) except -1 nogil:
        cdef int kept = self.kept()
        with gil:
            scaled = self.left[:, :kept] * [self.changed[i] for i in range(kept)]
            scipy.linalg.blas.zgemm(
                1, scaled, self.right[:kept], 0, self.transposed(out), overwrite_c=True
            )
        return 0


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

    cdef int rebuild(self, double* out) except -1 nogil:
        memset(out, 0, self.size * sizeof(double))
        if self.add_part(-1, out):
            by_precision.scale(self.size, -1, out, out)
        self.add_part(1, out)
        mirror_lower(self.rank, out)
        return 0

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

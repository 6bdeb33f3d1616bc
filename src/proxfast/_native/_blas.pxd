"""The one place that knows BLAS and LAPACK conventions.

Matrices here are row-major. BLAS sees each as its transpose, so operands swap.
Dimensions are narrowed to int; the input gate has checked that they fit.
"""

from scipy.linalg.cython_blas cimport (
    daxpy,
    ddot,
    dgemm,
    dgemv,
    dsymv,
    dsyrk,
    saxpy,
    sdot,
    sgemm,
    sgemv,
    ssymv,
    ssyrk,
)
from scipy.linalg.cython_lapack cimport dgesdd, dstevx, dsyevd

from proxfast._native._tables cimport real


cdef inline double dot(bint single, int n, const void* a, const void* b) noexcept nogil:
    """Return a @ b."""
    cdef int unit = 1
    if single:
        return sdot(&n, <float*>a, &unit, <float*>b, &unit)
    return ddot(&n, <double*>a, &unit, <double*>b, &unit)


cdef inline void axpy(int n, real factor, const real* x, real* out) noexcept nogil:
    """out += factor * x."""
    cdef int unit = 1
    if real is float:
        saxpy(&n, &factor, <float*>x, &unit, out, &unit)
    else:
        daxpy(&n, &factor, <double*>x, &unit, out, &unit)


cdef inline void matmul(
    bint transpose, int rows, int columns, const real* A, int k, const real* B,
    real* out,
) noexcept nogil:
    """out = (A.T if transpose else A) @ B, where A is rows × columns and B k wide."""
    cdef int unit = 1
    cdef int height = columns if transpose else rows
    cdef int inner = rows if transpose else columns
    cdef real one = 1, zero = 0
    cdef char* as_vector = "N" if transpose else "T"
    cdef char* as_matrix = "T" if transpose else "N"
    if real is float:
        gemv, gemm = sgemv, sgemm
    else:
        gemv, gemm = dgemv, dgemm
    if k == 1:
        gemv(
            as_vector, &columns, &rows, &one, <real*>A, &columns, <real*>B, &unit,
            &zero, out, &unit,
        )
    else:
        gemm(
            "N", as_matrix, &k, &height, &inner, &one, <real*>B, &k, <real*>A,
            &columns, &zero, out, &k,
        )


cdef inline void add_gram(
    bint transpose, int size, int inner, const real* A, int stride, real* out
) noexcept nogil:
    """Add A.T @ A if transpose, else A @ A.T, to the lower triangle of out.

    out is size × size, and the rows of A are `stride` apart.
    """
    cdef real one = 1
    cdef char* trans = "N" if transpose else "T"
    if real is float:
        ssyrk("U", trans, &size, &inner, &one, <float*>A, &stride, &one, out, &size)
    else:
        dsyrk("U", trans, &size, &inner, &one, <double*>A, &stride, &one, out, &size)


cdef inline void add_symmetric_product(
    int size, real factor, const real* A, const real* x, real* out
) noexcept nogil:
    """out += factor * A @ x, reading only the lower triangle of A."""
    cdef int unit = 1
    cdef real one = 1
    if real is float:
        symv = ssymv
    else:
        symv = dsymv
    symv("U", &size, &factor, <real*>A, &size, <real*>x, &unit, &one, out, &unit)


cdef inline void mirror_lower(Py_ssize_t size, real* A) noexcept nogil:
    """Copy the lower triangle of a square matrix onto the upper one."""
    cdef Py_ssize_t band, i, j
    for band in range(0, size, 16):
        for j in range(min(band + 16, size)):
            for i in range(max(band, j + 1), min(band + 16, size)):
                A[j * size + i] = A[i * size + j]


cdef inline double top_tridiagonal_eigenpair(
    int n, const double* diagonal, const double* off_diagonal, double* vector,
    double* work, int* integer_work,
) noexcept nogil:
    """Return the largest eigenvalue. The workspaces hold 8·n and 6·n entries."""
    cdef double unused = 0, default_tolerance = 0
    cdef int i, found, info
    # LAPACK may rescale its input.
    for i in range(n):
        work[n + i], work[2 * n + i] = diagonal[i], off_diagonal[i]
    dstevx(
        "V", "I", &n, work + n, work + 2 * n, &unused, &unused, &n, &n,
        &default_tolerance, &found, work, vector, &n, work + 3 * n,
        integer_work + n, integer_work, &info,
    )
    return work[0]


cdef inline int thin_svd(
    int rows, int columns, double* A, double* U, double* values, double* Vt,
    double* work, int work_size, int* integer_work,
) noexcept nogil:
    """Factor A = U @ diag(values) @ Vt, destroying A, and return LAPACK's status.

    A NULL U asks for the values alone, and a `work_size` of −1 for the size that it
    should be, in work[0]. `integer_work` holds 8·min(rows, columns) entries.
    """
    cdef int info, rank = min(rows, columns)
    cdef char* job = "N" if U == NULL else "S"
    dgesdd(
        job, &columns, &rows, A, &columns, values, Vt, &columns, U, &rank, work,
        &work_size, integer_work, &info,
    )
    return info


cdef inline int symmetric_eigen(
    bint vectors, int size, double* A, double* values, double* work, int work_size,
    int* integer_work,
) noexcept nogil:
    """Write the rising eigenvalues, and if asked their vectors over the rows of A.

    The rest is as in `thin_svd`, with 8·size entries in `integer_work`.
    """
    cdef int info, integer_size = 8 * size
    cdef char* job = "V" if vectors else "N"
    dsyevd(
        job, "L", &size, A, &size, values, work, &work_size, integer_work,
        &integer_size, &info,
    )
    return info

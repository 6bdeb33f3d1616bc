"""A matrix as a linear map: products with it and its transpose, in its precision.

Maps hold no workspace, so any number of threads can share one.
"""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from proxfast._native._blas cimport add_gram, axpy, matmul, mirror_lower
from proxfast._native._simd cimport vector_ops
from proxfast._native._tables cimport real
from proxfast._runtime._interrupt cimport poll_signals

import numpy as np

from proxfast._inputs._arrays import real_dtype

cnp.import_array()

cdef enum:
    SUPPORT_BLOCK = 512


cdef class LinearMap:
    def __init__(self, shape, dtype):
        self.rows, self.columns = shape
        self.dtype = dtype
        self.ops = vector_ops(dtype == np.float32)

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        """out = (A.T if transpose else A) @ B, where B is row-major and k wide."""
        with gil:
            raise NotImplementedError

    def product(self, cnp.ndarray B not None, bint transpose=False):
        """Return the product with a C-ordered vector or matrix of the map's dtype."""
        height = self.columns if transpose else self.rows
        cdef cnp.ndarray out = np.empty((height, *np.shape(B)[1:]), self.dtype)
        cdef Py_ssize_t k = out.size // height
        with nogil:
            self.apply(transpose, k, cnp.PyArray_DATA(B), cnp.PyArray_DATA(out))
        return out


cdef void multiply_support(
    bint by_columns, Py_ssize_t height, Py_ssize_t width, const real* A,
    const real* x, real* out,
) noexcept nogil:
    """out = A[:, x != 0] @ x[x != 0]."""
    cdef Py_ssize_t[SUPPORT_BLOCK] support
    cdef Py_ssize_t i, s, size, j = 0
    cdef real total
    memset(out, 0, height * sizeof(real))
    while j < width:
        size = 0
        while j < width and size < SUPPORT_BLOCK:
            support[size] = j
            size += x[j] != 0
            j += 1
        if by_columns:
            for s in range(size):
                axpy(height, x[support[s]], A + support[s] * height, out)
            continue
        for i in range(height):
            total = 0
            for s in range(size):
                total += A[i * width + support[s]] * x[support[s]]
            out[i] += total


cdef void multiply_dense(
    bint by_columns, Py_ssize_t height, Py_ssize_t width, const real* A, Py_ssize_t k,
    const real* B, real* out,
) noexcept nogil:
    """out = A @ B, reading only the columns that count when B is a sparse vector."""
    cdef Py_ssize_t j, nonzeros = 0
    if k == 1:
        for j in range(width):
            nonzeros += B[j] != 0
        # Across rows, each entry read costs a cache line.
        if nonzeros * (3 if by_columns else 24) < width:
            multiply_support(by_columns, height, width, A, B, out)
            return
    if by_columns:
        matmul(True, width, height, A, k, B, out)
    else:
        matmul(False, height, width, A, k, B, out)


cdef int fill_gram(
    bint outer_is_long, Py_ssize_t size, Py_ssize_t length, const real* A, real* out
) except -1 nogil:
    # In slices of about 4 Gflop, between which Ctrl-C is heard.
    cdef Py_ssize_t start = 0, width = max(256, <Py_ssize_t>(4e9 / size / size))
    cdef double next_poll = 0
    while start < length:
        poll_signals(&next_poll)
        width = min(width, length - start)
        if outer_is_long:
            add_gram(True, size, width, A + start * size, size, out)
        else:
            add_gram(False, size, width, A + start, length, out)
        start += width
    mirror_lower(size, out)
    return 0


cdef class DenseMap(LinearMap):
    """A contiguous array in either order."""

    def __init__(self, cnp.ndarray array not None):
        super().__init__(np.shape(array), array.dtype)
        self.array = array
        self.data = cnp.PyArray_DATA(array)
        self.by_columns = cnp.PyArray_IS_F_CONTIGUOUS(array)

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        cdef Py_ssize_t height = self.columns if transpose else self.rows
        cdef Py_ssize_t width = self.rows if transpose else self.columns
        cdef bint by_columns = self.by_columns != transpose
        if self.ops.single:
            multiply_dense(
                by_columns, height, width, <float*>self.data, k, <float*>B, <float*>out
            )
        else:
            multiply_dense(
                by_columns, height, width, <double*>self.data, k, <double*>B,
                <double*>out,
            )
        return 0

    def smaller_gram(self):
        """Return A.T @ A if A is tall or square, and A @ A.T if it is wide."""
        cdef Py_ssize_t size = min(self.rows, self.columns)
        cdef Py_ssize_t length = max(self.rows, self.columns)
        cdef bint outer_is_long = (self.rows >= self.columns) != self.by_columns
        cdef cnp.ndarray gram = np.zeros((size, size), self.dtype, order="F")
        cdef void* out = cnp.PyArray_DATA(gram)
        with nogil:
            if self.ops.single:
                fill_gram(outer_is_long, size, length, <float*>self.data, <float*>out)
            else:
                fill_gram(outer_is_long, size, length, <double*>self.data, <double*>out)
        return DenseMap(gram)


cdef void multiply_sparse(
    SparseMap A, const real* values, bint transpose, Py_ssize_t k, const real* B,
    real* out,
) noexcept nogil:
    cdef Py_ssize_t j, entry, c
    cdef double total
    cdef real factor
    if not transpose:
        memset(out, 0, A.rows * k * sizeof(real))
    for j in range(A.columns):
        for c in range(k):
            if transpose:
                total = 0
                for entry in range(A.starts[j], A.starts[j + 1]):
                    total += values[entry] * B[A.indices[entry] * k + c]
                out[j * k + c] = <real>total
            elif B[j * k + c] != 0:
                factor = B[j * k + c]
                for entry in range(A.starts[j], A.starts[j + 1]):
                    out[A.indices[entry] * k + c] += factor * values[entry]


cdef class SparseMap(LinearMap):
    """A CSC matrix with 32-bit row indices."""

    cdef tuple arrays
    cdef const void* values
    cdef const int* indices
    cdef const Py_ssize_t* starts

    def __init__(self, matrix, dtype):
        super().__init__(matrix.shape, dtype)
        values = matrix.data.astype(dtype, copy=False)
        self.arrays = values, matrix.indices, matrix.indptr.astype(np.intp)
        self.values = cnp.PyArray_DATA(self.arrays[0])
        self.indices = <int*>cnp.PyArray_DATA(self.arrays[1])
        self.starts = <Py_ssize_t*>cnp.PyArray_DATA(self.arrays[2])

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        if self.ops.single:
            multiply_sparse(
                self, <float*>self.values, transpose, k, <float*>B, <float*>out
            )
        else:
            multiply_sparse(
                self, <double*>self.values, transpose, k, <double*>B, <double*>out
            )
        return 0


cdef class OperatorMap(LinearMap):
    """A SciPy or PyLops operator, called with the GIL.

    With a complex dtype it maps pairs of real numbers, so its sides count double.
    """

    cdef object operator, entry_dtype

    def __init__(self, operator, dtype):
        parts = 2 if dtype.kind == "c" else 1
        super().__init__([parts * side for side in operator.shape], real_dtype(dtype))
        self.operator, self.entry_dtype = operator, dtype

    cdef int apply(
        self, bint transpose, Py_ssize_t k, const void* B, void* out
    ) except -1 nogil:
        with gil:
            self.call(transpose, k, B, out)
        return 0

    cdef call(self, bint transpose, Py_ssize_t k, const void* B, void* out):
        height, width = self.operator.shape[::-1 if transpose else 1]
        cdef cnp.ndarray block = np.empty((width, k), self.entry_dtype)
        memcpy(cnp.PyArray_DATA(block), B, block.nbytes)
        multiply = self.operator.rmatvec if transpose else self.operator.matvec
        # Column by column: SciPy's default matmat hands matvec an n × 1 array, which
        # operators written for vectors broadcast wrongly.
        operands = np.ascontiguousarray(block.T)
        block = np.empty((height, k), self.entry_dtype)
        for column in range(k):
            try:
                image = multiply(operands[column])
            except NotImplementedError as error:
                raise TypeError("X must define both matvec and rmatvec") from error
            if np.iscomplexobj(image) and self.entry_dtype.kind != "c":
                raise TypeError(
                    f"an operator of dtype {self.operator.dtype} returned complex "
                    "numbers; give it a complex dtype"
                )
            np.copyto(block[:, column], image)
        memcpy(out, cnp.PyArray_DATA(block), block.nbytes)


include "_differences.pxi"
include "_gram_columns.pxi"
include "_lanczos.pxi"

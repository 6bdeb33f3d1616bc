# The largest eigenvalue of AᵀA, by Lanczos iteration.

cimport numpy as cnp
from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport uint64_t

from proxfast._native._blas cimport dot, top_tridiagonal_eigenpair
from proxfast._native._tables cimport VectorOps
from proxfast._runtime._interrupt cimport poll_signals

import numpy as np


cdef enum:
    MAX_STEPS = 500
    STEPS_PER_TEST = 8
    ROUGH_STEPS = 20

# What ROUGH_STEPS can fall short by. An eigenvalue that stands this far above the rest
# has its share of the start multiplied by a million in that many steps.
cdef double ROUGH_MARGIN = 1.04


cdef void fill_noise(bint single, Py_ssize_t n, void* out) noexcept nogil:
    # Knuth's 64-bit congruential generator: the same start, so the same L, each time.
    cdef uint64_t state = 1
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        value = (state >> 40) / 8388608.0 - 1
        if single:
            (<float*>out)[i] = <float>value
        else:
            (<double*>out)[i] = value


def largest_eigenvalue(LinearMap A not None, bint is_gram, bint rough=False):
    """Return the top eigenvalue of A if it is a Gram matrix, and else of AᵀA.

    The estimate approaches from below. Its error is about the square of the Ritz
    residual, so iteration stops when that is √eps. The basis is not reorthogonalised:
    lost orthogonality repeats eigenvalues but does not move the largest.

    Where the top of the spectrum is crowded, as for a blur or a gradient, that takes
    hundreds of steps. A `rough` estimate stops early, and errs upwards instead.
    """
    cdef const VectorOps* ops = A.ops
    cdef Py_ssize_t n = A.columns
    cdef cnp.ndarray storage = np.zeros(3 * n + A.rows, A.dtype)
    cdef char* basis = <char*>cnp.PyArray_DATA(storage)
    cdef char* previous = basis + n * ops.itemsize
    cdef char* image = previous + n * ops.itemsize
    cdef char* between = image + n * ops.itemsize
    cdef double[MAX_STEPS] diagonal, off_diagonal, ritz_vector
    cdef double[8 * MAX_STEPS] work
    cdef int[6 * MAX_STEPS] integer_work
    cdef double alpha, beta = 0, top = 0, next_poll = 0, accuracy = sqrt(ops.eps)
    cdef int steps
    cdef bint is_last

    with nogil:
        fill_noise(ops.single, n, basis)
        ops.scale(n, 1 / ops.distance(n, basis, NULL), basis, basis)
        for steps in range(1, MAX_STEPS + 1):
            poll_signals(&next_poll)
            if is_gram:
                A.apply(False, 1, basis, image)
            else:
                A.apply(False, 1, basis, between)
                A.apply(True, 1, between, image)
            ops.gradient_step(n, image, beta, previous, image)
            alpha = dot(ops.single, n, basis, image)
            ops.gradient_step(n, image, alpha, basis, image)
            beta = ops.distance(n, image, NULL)
            if not isfinite(beta):
                top = beta
                break
            diagonal[steps - 1], off_diagonal[steps - 1] = alpha, beta
            top = max(top, alpha)
            is_last = rough and steps == ROUGH_STEPS
            if (
                is_last or steps % STEPS_PER_TEST == 0 or steps == n
                or beta <= accuracy * top
            ):
                top = top_tridiagonal_eigenpair(
                    steps, diagonal, off_diagonal, ritz_vector, work, integer_work
                )
                if beta * fabs(ritz_vector[steps - 1]) <= accuracy * top:
                    break
                if is_last:
                    top *= ROUGH_MARGIN
                    break
            ops.scale(n, 1 / beta, image, previous)
            basis, previous = previous, basis
    return top

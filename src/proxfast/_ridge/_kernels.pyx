"""The compiled steps of ridge regression, which release the GIL."""

cimport numpy as cnp
from scipy.linalg.cython_lapack cimport dorgtr, dsytrd

from proxfast._matrix._design cimport add_gram_of_lines

import numpy as np

cnp.import_array()

include "_dual_descent.pxi"

cdef enum:
    SIDE_BY_SIDE = 8  # solves, since each step of one waits on its last


def add_row_products(const double[:, ::1] rows, double[:, ::1] total):
    """Add rows @ rows.T to the lower triangle of `total`, and spoil the rest."""
    with nogil:
        add_gram_of_lines(
            rows.shape[0], rows.shape[1], &rows[0, 0], rows.shape[1], &total[0, 0]
        )


def tridiagonalise(M):
    """Return Qᵀ, and the diagonal and the subdiagonal of T, for M = Q·T·Qᵀ."""
    cdef int info, size = len(M), room = 64 * size
    turn, bands = np.array(M, float, order="C"), np.zeros((3, size))
    cdef double[:, ::1] A = turn, T = bands
    cdef double[::1] work = np.empty(room)
    with nogil:
        dsytrd(
            "L", &size, &A[0, 0], &size, &T[0, 0], &T[1, 0], &T[2, 0], &work[0], &room,
            &info,
        )
        dorgtr("L", &size, &A[0, 0], &size, &T[2, 0], &work[0], &room, &info)
    return turn, bands[0], bands[1]


def solve_tridiagonal(
    const double[::1] diagonal, const double[::1] below, const double[::1] shifts,
    double[:, ::1] sides,
):
    """Solve (T + shift·I)·x = side in place, for each shift and its row of sides."""
    cdef Py_ssize_t first, i, k, m, size = diagonal.shape[0]
    cdef double[:, ::1] ratios = np.empty((size, SIDE_BY_SIDE))
    cdef double inverse
    with nogil:
        for first from 0 <= first < sides.shape[0] by SIDE_BY_SIDE:
            m = min(SIDE_BY_SIDE, sides.shape[0] - first)
            for i in range(size):
                for k in range(m):
                    inverse = diagonal[i] + shifts[first + k]
                    if i:
                        inverse -= below[i - 1] * ratios[i - 1, k]
                        sides[first + k, i] -= below[i - 1] * sides[first + k, i - 1]
                    inverse = 1 / inverse
                    ratios[i, k] = below[i] * inverse
                    sides[first + k, i] *= inverse
            for i in range(size - 2, -1, -1):
                for k in range(m):
                    sides[first + k, i] -= ratios[i, k] * sides[first + k, i + 1]

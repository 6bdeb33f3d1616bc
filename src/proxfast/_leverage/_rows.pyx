"""Loops over the rows, for one alpha after another."""

from libc.string cimport memcpy, memset

from proxfast._losses._loss cimport RowLoss
from proxfast._matrix._design cimport add_lower_dots
from proxfast._native._blas cimport mirror_lower
from proxfast._native._simd cimport blocks, by_precision

import numpy as np

cdef enum:
    # Rows and terms that are multiplied at once.
    STRETCH = 96
    TERMS = 12

ROWS_AT_ONCE = STRETCH


def gram(const double[:, ::1] Z, const double[::1] weights):
    """Return Z·diag(weights)·Zᵀ."""
    cdef Py_ssize_t c, count = Z.shape[0]
    cdef double[:, ::1] out = np.zeros((count, count))
    cdef Py_ssize_t[::1] room = np.empty(count + 1, np.intp)
    cdef double** lines = <double**>&room[0]
    if count == 0:
        return np.asarray(out)
    with nogil:
        for c in range(count):
            lines[c] = <double*>&Z[c, 0]
        add_lower_dots(Z.shape[1], count, lines, &weights[0], 0, &out[0, 0], count)
        mirror_lower(count, &out[0, 0])
    return np.asarray(out)


def trimmed_product(const double[:, ::1] A, const double[:, ::1] Z, double[:, ::1] out):
    """out = A·Z, skipping the zeros in which stretches of A's rows end."""
    cdef Py_ssize_t a, c, v, m, row, first, count = A.shape[0], n = Z.shape[1]
    cdef Py_ssize_t[::1] lengths = np.zeros(count // TERMS + 1, np.intp)
    cdef Py_ssize_t[::1] addresses = np.empty(Z.shape[0] + 1, np.intp)
    cdef double** lines = <double**>&addresses[0]
    cdef double* products[TERMS]
    with nogil:
        for a in range(count):
            for c in range(lengths[a // TERMS], A.shape[1]):
                if A[a, c] != 0:
                    lengths[a // TERMS] = c + 1
        for row from 0 <= row < n by STRETCH:
            for c in range(Z.shape[0]):
                lines[c] = <double*>&Z[c, row]
            for first from 0 <= first < count by TERMS:
                m = min(TERMS, count - first)
                for v in range(m):
                    products[v] = &out[first + v, row]
                    memset(products[v], 0, min(STRETCH, n - row) * sizeof(double))
                if lengths[first // TERMS]:
                    blocks.add_combinations(
                        min(STRETCH, n - row), lengths[first // TERMS], lines, m,
                        &A[first, 0], A.shape[1], products,
                    )


def transposed(
    const double[:, :] X, const Py_ssize_t[::1] features, const double[::1] shifts,
    double[:, ::1] out,
):
    """out = (X[:, features] − shifts)ᵀ."""
    cdef Py_ssize_t row, c, i, j, n = X.shape[0]
    with nogil:
        for row from 0 <= row < n by 64:
            for c in range(features.shape[0]):
                j = features[c]
                for i in range(row, min(row + 64, n)):
                    out[c, i] = X[i, j] - shifts[c]


def times_terms(
    const double[:, ::1] A, const double[:, ::1] terms, const Py_ssize_t[::1] lengths,
    const double[::1] signs,
):
    """Return A·Σ sign·term·termᵀ, over as many terms as there are signs.

    No term has an entry beyond its length, and the lengths never fall.
    """
    cdef double[:, ::1] out = np.zeros((A.shape[0], A.shape[1]))
    cdef double[TERMS * TERMS] products
    cdef double* lines[TERMS]
    cdef double* given[TERMS]
    cdef double* results[TERMS]
    cdef Py_ssize_t a, c, v, m, first, count, length
    with nogil:
        for first from 0 <= first < signs.shape[0] by TERMS:
            count = min(TERMS, signs.shape[0] - first)
            length = lengths[first + count - 1]
            for c in range(count):
                lines[c] = <double*>&terms[first + c, 0]
            for a from 0 <= a < A.shape[0] by TERMS:
                m = min(TERMS, A.shape[0] - a)
                for v in range(m):
                    given[v], results[v] = <double*>&A[a + v, 0], &out[a + v, 0]
                memset(products, 0, sizeof(products))
                blocks.add_dots(length, count, lines, m, given, products, TERMS)
                for v in range(m):
                    for c in range(count):
                        products[v * TERMS + c] *= signs[first + c]
                blocks.add_combinations(
                    length, count, lines, m, products, TERMS, results
                )
    return np.asarray(out)


def variances(
    const double[:, ::1] terms, const Py_ssize_t[::1] lengths, const double[::1] signs,
    const Py_ssize_t[::1] ends, const double[:, ::1] Z, Py_ssize_t start,
    Py_ssize_t stop, double[:, ::1] out,
):
    """Write Σ sign·(term·z)², over the terms up to each end, for some columns z of Z.

    No term has an entry beyond its length, and the lengths never fall.
    """
    cdef double[TERMS * STRETCH] room
    cdef double[STRETCH] total
    cdef double* products[TERMS]
    cdef Py_ssize_t[::1] addresses = np.empty(Z.shape[0] + 1, np.intp)
    cdef double** lines = <double**>&addresses[0]
    cdef Py_ssize_t c, v, m, row, size, first, done, count = ends[ends.shape[0] - 1]
    with nogil:
        for v in range(TERMS):
            products[v] = &room[v * STRETCH]
        for row from start <= row < stop by STRETCH:
            size, done = min(STRETCH, stop - row), 0
            for c in range(Z.shape[0]):
                lines[c] = <double*>&Z[c, row]
            memset(total, 0, sizeof(total))
            for first from 0 <= first < count by TERMS:
                m = min(TERMS, count - first)
                memset(room, 0, sizeof(room))
                blocks.add_combinations(
                    size, lengths[first + m - 1], lines, m, &terms[first, 0],
                    terms.shape[1], products,
                )
                for v in range(m):
                    while ends[done] == first + v:
                        memcpy(&out[done, row], total, size * sizeof(double))
                        done += 1
                    blocks.standardise(size, products[v], 0, products[v], 1)
                    by_precision.gradient_step(
                        size, total, -signs[first + v], products[v], total
                    )
            for done in range(done, ends.shape[0]):
                memcpy(&out[done, row], total, size * sizeof(double))


def deviances(RowLoss loss not None, y, const double[:, ::1] eta):
    """Return each row's own deviance, for η of alphas × rows."""
    cdef Py_ssize_t a, i, n = eta.shape[1]
    cdef Py_ssize_t size
    cdef double[:, ::1] out = np.empty((len(eta), n))
    cdef double[:, ::1] room = np.empty((1 + loss.state_size, n))
    loss.take_rows(y, np.ones(n))
    with nogil:
        for a in range(eta.shape[0]):
            for i from 0 <= i < n by 512:
                size = min(512, n - i)
                loss.evaluate_rows(i, i + size, &eta[a, i], &room[0, i], &room[1, i])
            for i in range(n):
                out[a, i] = 2 * max(loss.scratch[i], 0)
    return np.asarray(out)


include "_step.pxi"

"""The weighted means and covariances of X and y, gathered in one pass.

Moments of separate rows merge without cancellation (Chan, Golub and LeVeque, 1979),
so stretches of rows go to threads, and folds add up to training sets.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memset

from proxfast._blas cimport add_gram, mirror_lower
from proxfast._matrix._dense cimport DenseDesign
from proxfast._matrix._design cimport Columns, share
from proxfast._simd cimport blocks
from proxfast._team cimport Team
from proxfast._workspace cimport Workspace

from functools import partial

import numpy as np

cnp.import_array()


cdef class Moments(Workspace):
    """Of p columns and, last, the response. `scatter` is a lower triangle."""

    cdef Py_ssize_t size
    cdef double weight
    cdef double* shift
    cdef double* mean
    cdef double* scatter
    # The longest chain of additions behind an entry, which bounds its rounding.
    cdef Py_ssize_t additions

    def __init__(self, Py_ssize_t p):
        self.size = p + 1
        self.shift = self.doubles(NULL, 2 * self.size)
        self.mean = self.shift + self.size
        self.scatter = self.doubles(NULL, self.size * self.size)
        memset(self.shift, 0, 2 * self.size * sizeof(double))
        memset(self.scatter, 0, self.size * self.size * sizeof(double))

    @staticmethod
    def of(DenseDesign Z not None, cnp.ndarray y, Team team not None):
        """Return the moments of a design that is not yet prepared. y may be None."""
        cdef Py_ssize_t parts = min(
            Z.n // (4 * chunk_rows(Z.p)), 4 * team.width(), Z.budget // (16 * Z.p * Z.p)
        )
        if parts < 2 and Z.n >= 512 and 24 * Z.p * Z.p <= Z.budget:
            parts = 2
        Z.read_shifts(Z.every_column)
        if parts < 2 or team.width() == 1:
            return of_stretch(Z, y, team, 1, 0, 0)
        first, *rest = team.map(partial(of_stretch, Z, y, team, parts), parts)
        for other in rest:
            first.add(other)
        return first

    def add(self, Moments other not None):
        """Take in the moments of other rows."""
        cdef Py_ssize_t i, j, size = self.size
        cdef double total = self.weight + other.weight
        if other.weight == 0:
            return
        cdef double kept = self.weight / total, gained = other.weight / total
        cdef double* apart = self.doubles(NULL, size)
        with nogil:
            for j in range(size):
                if kept == 0:
                    self.shift[j] = other.shift[j]
                apart[j] = other.shift[j] - self.shift[j] + other.mean[j] - self.mean[j]
                self.mean[j] += gained * apart[j]
            for i in range(size):
                for j in range(i + 1):
                    self.scatter[i * size + j] = (
                        kept * self.scatter[i * size + j]
                        + gained * other.scatter[i * size + j]
                        + kept * gained * apart[i] * apart[j]
                    )
        self.release(apart)
        self.weight = total
        self.additions = max(self.additions, other.additions) + 4

    def mean_squares(self, cnp.ndarray coef not None, intercept):
        """Return the mean of (y − intercept − X·b)² for each row b of `coef`.

        Return None if rounding could reach the eighth digit, as on a near-perfect fit.
        """
        cdef Py_ssize_t size = self.size
        lower = borrow(self.scatter, size * size).reshape(size, size)
        centre = borrow(self.shift, size) + borrow(self.mean, size)
        weights = np.vstack([-coef.T, np.ones(len(coef))])
        variances = lower.diagonal()
        with np.errstate(all="ignore"):
            halves = np.einsum("jm,jm->m", weights, lower @ weights)
            squares = 2 * halves - variances @ weights ** 2
            squares += (centre @ weights - intercept) ** 2
            reach = (np.sqrt(variances) @ np.abs(weights)) ** 2
        rounding = (self.additions + size) * DBL_EPSILON * reach
        trusted = self.in_range() and (rounding < 1e-8 * squares).all()
        return squares if trusted else None

    cdef bint in_range(self) noexcept:
        cdef Py_ssize_t j
        cdef double variance
        for j in range(self.size):
            variance = self.scatter[j * self.size + j]
            if not (1e-250 < variance < 1e250 or variance == self.mean[j] == 0):
                return False
        return True

    def install(self, DenseDesign Z not None):
        """Prepare the design of these rows, with its Gram matrix, and return Zᵀy.

        Do neither, and return None, if squares have left float64's range.
        """
        cdef Py_ssize_t i, j, p = Z.p, size = self.size
        if not self.in_range():
            return None
        cdef cnp.ndarray products = np.empty(p)
        cdef double* scale = self.doubles(NULL, 2 * size)
        cdef double* level = scale + size  # the mean that stays in Z
        cdef double* row
        with nogil:
            for j in range(p):
                row = self.scatter + j * size
                Z.record(j, self.shift[j], self.mean[j], sqrt(row[j]))
            for j in range(size):
                scale[j] = Z.inverse_norm(j) if j < p else 1
                level[j] = 0 if Z.centred else (self.shift[j] + self.mean[j]) * scale[j]
            Z.gram = Z.doubles(NULL, p * p)
            for i in range(size):
                row = Z.gram + i * p if i < p else <double*>products.data
                for j in range(min(i + 1, p)):
                    row[j] = (
                        self.scatter[i * size + j] * scale[i] * scale[j]
                        + level[i] * level[j]
                    )
            mirror_lower(p, Z.gram)
        self.release(scale)
        Z.gram_error = (self.additions + 16) * DBL_EPSILON
        Z.screen_cost = 4.0 * p * p
        Z.budget -= 8 * p * p
        Z.prepared = True
        return products


cdef borrow(double* data, cnp.npy_intp size):
    return cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_DOUBLE, data)


cdef inline Py_ssize_t chunk_rows(Py_ssize_t p) noexcept nogil:
    return min(max(65536 // p // 8 * 8, 256), 1024) - 1


def of_stretch(DenseDesign Z, cnp.ndarray y, Team team, parts, part, worker):
    cdef Moments moments = Moments(Z.p)
    cdef const double* response = NULL if y is None else <double*>y.data
    cdef Py_ssize_t start, stop
    start, stop = share(Z.n, 1, part, parts)
    with nogil:
        gather(moments, Z, response, team, start, stop)
    return moments


cdef int gather(
    Moments moments, DenseDesign Z, const double* y, Team team, Py_ssize_t start,
    Py_ssize_t stop,
) except -1 nogil:
    cdef Py_ssize_t p = Z.p, size = p + 1, height = min(chunk_rows(p), stop - start)
    cdef Py_ssize_t i, j, rows, stride = (height + 8) // 8 * 8 | 8
    cdef double* chunk = moments.doubles(NULL, size * stride)
    cdef double** columns = moments.pointers(NULL, size)
    cdef double seen = 0, weight, mean, link
    for j in range(size):
        columns[j] = chunk + j * stride
        if j < p:
            moments.shift[j] = Z.shift[j]
        elif y != NULL:
            moments.shift[j] = y[Z.source_row(Z.heaviest)]
    moments.additions = height
    while start < stop:
        team.poll()
        rows = min(height, stop - start)
        Z.read(Columns(p, Z.every_column.features, columns), start, rows)
        for i in range(rows):
            columns[p][i] = (
                0 if y == NULL else y[Z.source_row(start + i)] - moments.shift[p]
            )
        weight = blocks.dot(rows, Z.roots + start, Z.roots + start)
        link = sqrt(seen * weight / (seen + weight))
        seen += weight
        for j in range(size):
            mean = blocks.dot(rows, Z.weights + start, columns[j]) / weight
            blocks.standardise(rows, columns[j], mean, Z.roots + start, 1)
            # One more row carries the distance from the rows before.
            columns[j][rows] = link * (mean - moments.mean[j])
            moments.mean[j] += weight / seen * (mean - moments.mean[j])
        add_gram(False, size, rows + 1, chunk, stride, moments.scatter)
        moments.additions += 4
        start += rows
    for i in range(size):
        for j in range(i + 1):
            moments.scatter[i * size + j] *= 1 / seen
    moments.weight = seen * Z.total_weight
    moments.release(chunk)
    return 0

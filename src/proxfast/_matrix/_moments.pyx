"""The weighted means and covariances of X and y, gathered in one pass.

Moments of separate rows merge without cancellation (Chan, Golub and LeVeque, 1979),
so stretches of rows go to threads, and folds add up to training sets.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from proxfast._matrix._dense cimport DenseDesign
from proxfast._matrix._design cimport (
    Columns,
    Design,
    add_gram_of_lines,
    add_gram_of_rows,
    part_of,
    share,
)
from proxfast._native._blas cimport mirror_lower
from proxfast._native._simd cimport blocks, by_precision
from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace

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

    @property
    def features(self):
        """The number of columns of X."""
        return self.size - 1

    def __reduce__(self):
        lower = borrow(self.scatter, self.size ** 2)[triangle(self.size)]
        centres = borrow(self.shift, 2 * self.size).copy()
        return Moments, (self.size - 1,), (self.weight, self.additions, centres, lower)

    def __setstate__(self, state):
        self.weight, self.additions, centres, lower = state
        borrow(self.shift, 2 * self.size)[:] = centres
        borrow(self.scatter, self.size ** 2)[triangle(self.size)] = lower

    def __sizeof__(self):
        return 8 * self.size * (self.size + 2)

    def statistics(self):
        """Return the shifts, means and deviations, as `Design.statistics` does."""
        variances = borrow(self.scatter, self.size ** 2)[:: self.size + 1]
        centres = borrow(self.shift, 2 * self.size).reshape(2, -1)
        return np.vstack([centres, np.sqrt(variances)])

    def covariances(self):
        """Return the covariance matrix, and its rounding as a share of the norms."""
        cdef cnp.ndarray matrix = borrow(self.scatter, self.size ** 2).copy()
        mirror_lower(self.size, <double*>matrix.data)
        return matrix.reshape(self.size, -1), (self.additions + 16) * DBL_EPSILON

    @staticmethod
    def of(list designs not None, cnp.ndarray y, Team team not None):
        """Return the moments of designs that are not yet prepared. y may be None.

        Designs on interleaved rows of one array, as folds are, share a pass over it.
        """
        cdef DenseDesign Z
        cdef Py_ssize_t parts, rows = 0, count = len(designs)
        for Z in designs:
            Z.read_shifts(Z.every_column)
            rows += Z.n
        # With several parts each, a thread that shares its core can take fewer.
        parts = min(
            team.width() * (4 if count == 1 else 1),
            max(rows // (4 * chunk_rows(Z.p)), min(rows // 256, 2)),
            Z.budget // (8 * count * (Z.p + 1) * (Z.p + chunk_rows(Z.p))),
        )
        if parts < team.width() and count > 1:
            return team.map(lambda i, _: Moments.of([designs[i]], y, team)[0], count)
        if parts < 2 or team.width() == 1:
            return of_part(designs, y, team, 1, 0, 0)
        first, *rest = team.map(partial(of_part, designs, y, team, parts), parts)
        for others in rest:
            for moments, other in zip(first, others):
                moments.add(other)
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

    def install(self, Design Z not None):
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
        cdef double* gram
        with nogil:
            for j in range(p):
                row = self.scatter + j * size
                Z.record(j, self.shift[j], self.mean[j], sqrt(row[j]))
            for j in range(size):
                scale[j] = Z.inverse_norm(j) if j < p else 1
                level[j] = 0 if Z.centred else (self.shift[j] + self.mean[j]) * scale[j]
            gram = Z.reserve_gram((self.additions + 16) * DBL_EPSILON)
            for i in range(size):
                row = gram + i * p if i < p else <double*>products.data
                for j in range(min(i + 1, p)):
                    row[j] = (
                        self.scatter[i * size + j] * scale[i] * scale[j]
                        + level[i] * level[j]
                    )
            mirror_lower(p, gram)
        self.release(scale)
        return products


cdef triangle(size):
    return np.tri(size, dtype=bool).ravel()


cdef borrow(double* data, cnp.npy_intp size):
    return cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_DOUBLE, data)


cdef inline Py_ssize_t chunk_rows(Py_ssize_t p) noexcept nogil:
    return min(max(65536 // p // 8 * 8, 256), 1024) - 1


# Some rows of one design, on their way into its moments.
cdef struct Chunk:
    void* design
    void* moments
    Py_ssize_t start, rows
    double weight
    double** lines  # its columns, or its rows
    Py_ssize_t* sources


def of_part(list designs, cnp.ndarray y, Team team, parts, part, worker):
    """Return the moments of one part of each design's rows."""
    cdef DenseDesign Z = designs[0]
    cdef Moments moments
    cdef double* line
    cdef const double* response = NULL if y is None else <double*>y.data
    cdef Py_ssize_t k, j, index, count = len(designs), p = Z.p
    cdef Py_ssize_t longest = max([design.n for design in designs]) // parts + 1
    cdef Py_ssize_t height = min(chunk_rows(p), longest)
    cdef Py_ssize_t rounds = (longest + height - 1) // height
    cdef Py_ssize_t first = part * rounds, total = parts * rounds
    cdef Py_ssize_t stride = (height + 8) // 8 * 8 | 8
    # Long, contiguous rows stay rows, which saves transposing them.
    cdef bint by_rows = p >= 32 and not Z.layout.by_columns
    cdef Py_ssize_t lines = p + 1
    if by_rows:
        lines, stride = height + 1, (p + 8) // 8 * 8 | 8
    cdef Workspace scratch = Workspace()
    cdef Chunk* chunks = <Chunk*>scratch.grow(NULL, count * sizeof(Chunk))
    # Rows are absorbed as soon as they are read, so all designs share one buffer.
    cdef Py_ssize_t spacing = 0 if by_rows else lines
    cdef double* buffer = scratch.doubles(
        NULL, ((count - 1) * spacing + lines) * stride
    )
    results = [Moments(p) for _ in designs]
    for k in range(count):
        Z, moments = designs[k], results[k]
        memcpy(moments.shift, Z.shift, p * sizeof(double))
        if response != NULL:
            moments.shift[p] = response[Z.source_row(Z.heaviest)]
        chunks[k].design, chunks[k].moments = <void*>Z, <void*>moments
        chunks[k].lines = scratch.pointers(NULL, lines)
        chunks[k].sources = scratch.indices(NULL, height)
        for j in range(lines):
            chunks[k].lines[j] = buffer + (k * spacing + j) * stride
    # By columns, each stretch of X is read for all designs while it is in the cache.
    cdef Py_ssize_t width = 2 if Z.layout.by_columns and count > 1 else p + 1
    with nogil:
        for index in range(first, first + rounds):
            for k in range(count):
                locate(chunks + k, index, total)
            for j from 0 <= j <= p by width:
                for k in range(0 if by_rows else count):
                    fill_columns(chunks + k, response, j, min(j + width, p + 1))
            for k in range(count):
                team.poll()
                if by_rows:
                    fill_rows(chunks + k, response)
                absorb(chunks + k, by_rows, stride)
    for Z, moments in zip(designs, results):
        for j in range(p + 1 if moments.weight > 0 else 0):
            line = moments.scatter + j * (p + 1)
            by_precision.scale(j + 1, 1 / moments.weight, line, line)
            memset(line + j + 1, 0, (p - j) * sizeof(double))
        moments.weight *= Z.total_weight
        # A kernel may add a chunk to the scatter in pieces, of 128 rows at least.
        moments.additions = height + (4 + height // 128) * rounds
    return results


cdef void locate(Chunk* chunk, Py_ssize_t index, Py_ssize_t total) noexcept nogil:
    cdef Py_ssize_t stop
    chunk.start, stop = share((<DenseDesign>chunk.design).n, 1, index, total)
    chunk.rows = stop - chunk.start
    cdef const double* roots = (<DenseDesign>chunk.design).roots + chunk.start
    chunk.weight = blocks.dot(chunk.rows, roots, roots)


cdef void fill_columns(
    Chunk* chunk, const double* y, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Read some columns, of which the last of all is y, and centre them."""
    cdef Py_ssize_t i, j, row, p = (<DenseDesign>chunk.design).p
    cdef const double* weights = (<DenseDesign>chunk.design).weights + chunk.start
    cdef const double* roots = (<DenseDesign>chunk.design).roots + chunk.start
    cdef double* means = (<Moments>chunk.moments).mean
    cdef double seen = (<Moments>chunk.moments).weight, mean
    cdef double gain = chunk.weight / (seen + chunk.weight)
    cdef Columns group = part_of((<DenseDesign>chunk.design).every_column, first, stop)
    if chunk.rows == 0:
        return
    group.loaded = chunk.lines + first
    (<DenseDesign>chunk.design).read(group, chunk.start, chunk.rows)
    for i in range(chunk.rows if stop > p else 0):
        row = (<DenseDesign>chunk.design).source_row(chunk.start + i)
        chunk.lines[p][i] = (
            0 if y == NULL else y[row] - (<Moments>chunk.moments).shift[p]
        )
    for j in range(first, stop):
        mean = blocks.dot(chunk.rows, weights, chunk.lines[j]) / chunk.weight
        blocks.standardise(chunk.rows, chunk.lines[j], mean, roots, 1)
        # One more row carries the distance from the rows before.
        chunk.lines[j][chunk.rows] = sqrt(seen * gain) * (mean - means[j])
        means[j] += gain * (mean - means[j])


cdef void fill_rows(Chunk* chunk, const double* y) noexcept nogil:
    """Do the same for all columns, of a chunk that is held by rows."""
    cdef Py_ssize_t i, j, p = (<DenseDesign>chunk.design).p, rows = chunk.rows
    cdef const double* weights = (<DenseDesign>chunk.design).weights + chunk.start
    cdef const double* roots = (<DenseDesign>chunk.design).roots + chunk.start
    cdef double* means = (<Moments>chunk.moments).mean
    cdef double* mean = chunk.lines[rows]
    cdef double seen = (<Moments>chunk.moments).weight, apart
    cdef double gain = chunk.weight / (seen + chunk.weight)
    if rows == 0:
        return
    for i in range(rows):
        chunk.sources[i] = (<DenseDesign>chunk.design).source_row(chunk.start + i)
    (<DenseDesign>chunk.design).read_rows(Columns(rows, chunk.sources, chunk.lines))
    for i in range(rows):
        chunk.lines[i][p] = 0 if y == NULL else y[chunk.sources[i]]
        by_precision.gradient_step(
            p + 1, chunk.lines[i], 1, (<Moments>chunk.moments).shift, chunk.lines[i]
        )
    memset(mean, 0, (p + 1) * sizeof(double))
    blocks.add_combination(p + 1, rows, chunk.lines, weights, mean)
    by_precision.scale(p + 1, 1 / chunk.weight, mean, mean)
    for i in range(rows):
        by_precision.gradient_step(p + 1, chunk.lines[i], 1, mean, chunk.lines[i])
        by_precision.scale(p + 1, roots[i], chunk.lines[i], chunk.lines[i])
    for j in range(p + 1):
        apart = mean[j] - means[j]
        mean[j], means[j] = sqrt(seen * gain) * apart, means[j] + gain * apart


cdef int absorb(Chunk* chunk, bint by_rows, Py_ssize_t stride) except -1 nogil:
    """Add the chunk to a scatter that is not yet divided by its weight."""
    cdef Py_ssize_t size = (<Moments>chunk.moments).size
    cdef double* scatter = (<Moments>chunk.moments).scatter
    if chunk.rows == 0:
        return 0
    if by_rows:
        add_gram_of_rows(size, chunk.rows + 1, chunk.lines[0], stride, scatter)
    else:
        add_gram_of_lines(size, chunk.rows + 1, chunk.lines[0], stride, scatter)
    (<Moments>chunk.moments).weight = (<Moments>chunk.moments).weight + chunk.weight
    return 0

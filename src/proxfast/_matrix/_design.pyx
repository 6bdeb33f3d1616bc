"""The design matrix as regression sees it: weighted, centred, with unit columns.

With weights w that sum to one, column j is

    z = √w·((x − shift) − mean) / norm,

or zero if the norm is. Unless the mean is small, the shift is one of the column's own
entries, so a huge mean costs no digits and a constant column is exactly zero. Without
centring, shift and mean are zero. Z is never formed: subclasses give block operations
on it. Once prepared, a design is only read, and threads may share it.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, hypot, isfinite, sqrt
from libc.string cimport memcpy, memset

from proxfast._native._simd cimport blocks
from proxfast._native._tables cimport INTERLEAVE, PANEL
from proxfast._runtime._workspace cimport allocate_scratch, free_scratch

import numpy as np

cnp.import_array()

cdef enum:
    STEP_ROWS = 512  # of a sweep's step at once, so that its arrays stay in the cache
    STEP_PARTS = 8
    GRAM_GROUP = 48  # new columns that are multiplied at once
    # Allocators recycle scratch up to this size. Larger is mapped, and zeroed, anew.
    RECYCLED_BYTES = 16000000


cdef struct Steps:
    Sweep plan
    Py_ssize_t n, parts
    double totals[STEP_PARTS]


class NonFiniteColumn(ValueError):
    """The column, whose index is the argument, is not finite, or is out of range."""


cdef class Curvature(Workspace):
    """The Hessian H of a loss at one point. For least squares it is None: the identity.

    `typical` is about the size of H's diagonal entries.
    """

    cdef int apply(self, double* v) except -1 nogil:
        """v = H·v, for a combination of Z's columns."""
        with gil:
            raise NotImplementedError

    cdef void apply_to_rows(
        self, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """If it is `by_rows`, do `apply` to some rows of every output."""

    cdef void write_diagonal(self, double* out) noexcept nogil:
        """If it `has_diagonal`, write D. With several outputs, write H's diagonal."""

    cdef void write_coupling(self, double* out) noexcept nogil:
        """If it `has_coupling`, write u."""

    cdef void project(
        self, double** vectors, Py_ssize_t start, Py_ssize_t stop, double** out,
        double* room,
    ) noexcept nogil:
        """Given a `rank`, write R·v for INTERLEAVE vectors, in `projection_room`.

        They hold the rows from `start` to `stop`. Give all the rows in order. The call
        that reaches the last row writes `out`.
        """

    cdef double bound_shift(
        self, Team team, Columns columns, const double* d, double length
    ) except -1 nogil:
        """Return a bound on ‖H·Z·d‖, or infinity if Z·d moves a predictor too far.

        `length` is at least √(dᵀZᵀHZd).
        """
        with gil:
            raise NotImplementedError


cdef class Design(Workspace):
    """The interface, and the weights and column statistics that all designs have.

    `budget` is the workspace allowed, in bytes.
    """

    def __init__(self, Py_ssize_t p, bint centred, budget):
        cdef Py_ssize_t j
        self.p, self.padded_p = p, (p + PANEL - 1) // PANEL * PANEL
        self.centred, self.budget = centred, budget
        self.outputs, self.block, self.features = 1, self.padded_p, p
        self.shift = self.doubles(NULL, 5 * p)
        self.mean, self.deviation = self.shift + p, self.shift + 2 * p
        self.norm, self.resolution = self.shift + 3 * p, self.shift + 4 * p
        cdef Py_ssize_t* features = self.indices(NULL, p)
        for j in range(p):
            features[j], self.resolution[j] = j, 0
        self.every_column = Columns(p, features, NULL)

    def set_resolution(self, resolution):
        """Say when a column is constant, by one number or one for each feature."""
        cdef Py_ssize_t j
        cdef double common
        if isinstance(resolution, float):
            common = resolution
            for j in range(self.features):
                self.resolution[j] = common
            return
        cdef cnp.ndarray values = np.ascontiguousarray(resolution, float)
        cdef Py_ssize_t step = len(values) > 1
        for j in range(self.features):
            self.resolution[j] = (<double*>values.data)[j * step]

    cdef int use_rows(self, Py_ssize_t n, object weights, object rows) except -1:
        """Take a weight for each of the data's n rows, and those to use, or None."""
        self.n = self.source_height = n
        if rows is not None:
            self.rows = <Py_ssize_t*>cnp.PyArray_DATA(<cnp.ndarray?>rows)
            self.n, self.owned = len(rows), rows
        self.height = self.n
        self.weights = self.doubles(NULL, self.n)
        self.roots = self.doubles(NULL, self.n)
        if weights is None:
            self.weigh_equally()
        else:
            self.weigh(<double*>cnp.PyArray_DATA(<cnp.ndarray?>weights))
        return 0

    cdef int share_rows(self, Design other, Py_ssize_t n, object rows) except -1:
        """Do `use_rows` with the weights of a design that this one keeps alive."""
        self.n = self.height = other.n
        self.source_height, self.owned = n, rows
        if rows is not None:
            self.rows = <Py_ssize_t*>cnp.PyArray_DATA(<cnp.ndarray?>rows)
        self.weights, self.roots = other.weights, other.roots
        self.heaviest, self.n_weighted = other.heaviest, other.n_weighted
        self.total_weight = other.total_weight
        return 0

    cdef void weigh_equally(self) noexcept:
        cdef double weight = 1.0 / self.n, root = sqrt(weight)
        cdef Py_ssize_t i
        for i in range(self.n):
            self.weights[i], self.roots[i] = weight, root
        self.total_weight = self.n_weighted = self.n

    cdef void weigh(self, const double* given) noexcept:
        cdef double* weights = self.weights
        cdef double* roots = self.roots
        cdef double total, largest = 0
        cdef Py_ssize_t i, n = self.n, heaviest = 0, count = 0
        for i in range(n):
            weights[i] = given[self.source_row(i)]
            count += weights[i] > 0
            if weights[i] > largest:
                heaviest, largest = i, weights[i]
        # Centring relies on the weights summing to one.
        total = compensated_total(n, weights)
        for i in range(n):
            weights[i] /= total
            roots[i] = sqrt(weights[i])
        self.total_weight, self.heaviest, self.n_weighted = total, heaviest, count

    cdef int prepare(self, Team team) except -1 nogil:
        """Measure the columns. `Moments.install` does instead, and adds `gram`."""
        with gil:
            raise NotImplementedError

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        """Write the columns to `columns.loaded`, `height` entries each."""
        with gil:
            raise NotImplementedError

    cdef void read_standardised(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil:
        """If it `reads_stretches`, do `load` for some rows, in this thread."""

    cdef bint keeps(self, Py_ssize_t j) noexcept nogil:
        """Return whether operations on a column gain from its being loaded."""
        return self.worth_loading

    cdef bint reads_whole_rows(self, Py_ssize_t count) noexcept nogil:
        """Return whether a pass over so many unloaded columns reads all of X."""
        return False

    cdef bint pays_to_load(
        self, Py_ssize_t count, Py_ssize_t room, double passes
    ) noexcept nogil:
        """Return whether to load `count` columns, with room for some, after passes."""
        return True

    cdef int expand(self, Team team, Columns columns, double** vectors) except -1 nogil:
        """Write the columns of Z, loaded or not, to vectors of n entries."""
        cdef Py_ssize_t c
        for c in range(columns.count):
            if columns.loaded[c] == NULL:
                columns.loaded = vectors
                return self.load(team, columns)
        for c in range(columns.count):
            memcpy(vectors[c], columns.loaded[c], self.n * sizeof(double))
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """out[v·stride + c] = column c @ vectors[v]."""
        with gil:
            raise NotImplementedError

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        """vectors[v] += Σ weights[v·stride + c]·column c."""
        with gil:
            raise NotImplementedError

    cdef double sweep(self, Team team, Columns columns, Sweep plan) except? -1 nogil:
        """Combine the columns, take the plan's step and `correlate`. Return its sum."""
        if plan.by_rows and self.fuses(columns):
            return self.fused_sweep(team, columns, 1, plan)
        memset(plan.combination, 0, self.n * sizeof(double))
        self.accumulate(team, columns, 1, plan.weights, 0, &plan.combination)
        cdef double total = self.take_steps(team, plan)
        self.correlate(team, columns, 1, &plan.vector, plan.correlations, 0)
        return total

    cdef double take_steps(self, Team team, Sweep plan) except? -1 nogil:
        """Take a sweep's step on all the rows, and return its sum."""
        if not plan.by_rows:
            return plan.step(plan.context, 0, self.height)
        cdef Steps job
        cdef Py_ssize_t part
        cdef double total = 0
        job.plan, job.n = plan, self.height
        job.parts = min(max(self.n // (8 * STEP_ROWS) * 2, 1), STEP_PARTS)
        team.run(step_part, &job, job.parts)
        for part in range(job.parts):
            total += job.totals[part]
        return total

    cdef bint fuses(self, Columns columns) noexcept nogil:
        """Return whether it has a `fused_sweep` for these columns."""
        return False

    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil:
        """Do all of a `sweep` to each stretch of rows while that is in the cache.

        The plan's arrays hold m outputs in turn. Column p is the intercept's: √w.
        """
        with gil:
            raise NotImplementedError

    cdef int screen(
        self, Team team, Py_ssize_t m, double** vectors, double* out, Py_ssize_t stride
    ) except -1 nogil:
        """`correlate` every column, to within `screen_error`·‖vector‖.

        It may write up to `padded_p` entries of each row.
        """
        return self.correlate(team, self.every_column, m, vectors, out, stride)

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        """Return the time to multiply the columns by a vector, in gemm multiply-adds.

        The vector is alone, or one of many.
        """
        return (1.0 if in_bulk else 4.0) * self.n * columns.count

    cdef double gram_products(self, Columns columns) noexcept nogil:
        """Return the time of `gram_block`, in products with the columns."""
        return columns.count

    cdef int gram_block(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        """Fill the rows and columns from `start` on of the columns' ZᵀHZ.

        By default it is copied from `gram`, or a few columns at a time are expanded, in
        a share of `budget` bytes, and correlated with the others.
        """
        cdef Py_ssize_t row, column, stop
        cdef Py_ssize_t group = min(max(budget // (64 * self.n), 1), GRAM_GROUP)
        group = min(group, max(RECYCLED_BYTES // (8 * self.n), INTERLEAVE))
        cdef const double* source
        if self.gram == NULL and gram_by_sums(
            self, team, GramBlock(columns, NULL, start, 1, out, stride, budget),
            curvature,
        ):
            return 0
        if not self.worth_loading:
            group = min(group, INTERLEAVE)
        while start < columns.count:
            stop = min(start + group, columns.count)
            if self.gram == NULL:
                multiply_columns(
                    self, team, columns, curvature, start, stop, out + start * stride,
                    stride,
                )
            else:
                for row in range(start, stop):
                    source = self.gram + columns.features[row] * self.p
                    for column in range(row + 1):
                        out[row * stride + column] = source[columns.features[column]]
            for column in range(stop):
                for row in range(max(start, column + 1), stop):
                    out[column * stride + row] = out[row * stride + column]
            start = stop
        return 0

    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil:
        """Fill a block in one pass if that is faster, and return whether it was.

        It may fill the entries before `start` too. Column p, if it is asked for, is the
        intercept's: √w.
        """
        return False

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        """Write zᵀDz for the columns that few rows fill, and leave the others' entry.

        Only for those can it be far from D's mean.
        """
        return 0

    cdef int feature_gram(
        self, Team team, double* out, Py_ssize_t budget
    ) except -1 nogil:
        """Write ZᵀZ for all the features, of one output."""
        cdef Columns columns = self.every_column
        columns.loaded = <double**>allocate_scratch(8 * self.p)
        memset(columns.loaded, 0, 8 * self.p)
        try:
            return self.gram_block(team, columns, None, 0, out, self.p, budget)
        finally:
            free_scratch(columns.loaded)

    cdef double* reserve_gram(self, double error) except NULL nogil:
        """Return room for ZᵀZ, whose entries the caller fills in to within `error`."""
        self.gram, self.gram_error = self.doubles(NULL, self.p * self.p), error
        self.budget -= 8 * self.p * self.p
        self.screen_cost = 4.0 * self.p * self.p
        self.prepared = self.works_by_gram = True
        return self.gram

    def tabulate(self, Team team not None):
        """Prepare the design with its Gram matrix, as `Moments.install` would."""
        cdef double* gram = self.doubles(NULL, self.p * self.p)
        with nogil:
            self.prepare(team)
            self.feature_gram(team, gram, self.budget)
            # Centring a column after its sums multiplies their rounding.
            memcpy(
                self.reserve_gram((1 + HEAVY_MEAN ** 2) * self.n * DBL_EPSILON), gram,
                self.p * self.p * sizeof(double),
            )
            self.release(gram)

    def gram_of(self, features, Team team not None):
        """Return ZᵀZ for some columns, as an engine would compute it."""
        cdef cnp.ndarray listed = np.ascontiguousarray(features, np.intp)
        cdef Py_ssize_t count = len(listed)
        cdef cnp.ndarray out = np.empty((count, count))
        cdef cnp.ndarray unloaded = np.zeros(count, np.intp)
        with nogil:
            self.gram_block(
                team, Columns(count, <Py_ssize_t*>listed.data, <double**>unloaded.data),
                None, 0, <double*>out.data, count, self.budget,
            )
        return out

    def statistics(self, Team team not None):
        """Measure the columns, and return their shifts, means and deviations."""
        cdef cnp.ndarray out = np.empty((3, self.p))
        with nogil:
            self.prepare(team)
        memcpy(out.data, self.shift, out.nbytes)
        return out

    def deviations(self):
        """Return the weighted deviation of each feature, once it is prepared."""
        return copy_of(self.deviation, self.features)

    def norms(self):
        """Return what each feature is divided by, or zero, once it is prepared."""
        return copy_of(self.norm, self.features)

    cdef int measure(self, Py_ssize_t j, double shift, const double* x) except -1 nogil:
        """Record the statistics of the column shift + x."""
        cdef double square, largest = 0, spread = 0
        cdef double mean = blocks.mean_and_square(self.n, x, self.weights, &square)
        cdef Py_ssize_t i
        if has_accurate_variance(mean, square):
            return self.record(j, shift, mean, sqrt(square - mean * mean))
        # The squares are out of range, or the shift was an outlier.
        for i in range(self.n):
            largest = max(largest, fabs((x[i] - mean) * self.roots[i]))
        for i in range(self.n if largest > 0 else 0):
            spread += ((x[i] - mean) * self.roots[i] / largest) ** 2
        return self.record(j, shift, mean, largest * sqrt(spread))

    cdef void view_response(
        self, const double* y, double* out, double* means
    ) noexcept nogil:
        """Write y centred and weighted as the columns are.

        Its mean is stored as two terms, whose sum could lose digits.
        """
        cdef double shift = y[self.source_row(self.heaviest)] if self.centred else 0
        cdef Py_ssize_t i
        for i in range(self.n):
            out[i] = y[self.source_row(i)] - shift
        cdef double mean = blocks.dot(self.n, self.weights, out) if self.centred else 0
        blocks.standardise(self.n, out, mean, self.roots, 1)
        means[0], means[1] = shift, mean

    def products(self, cnp.ndarray responses not None, Team team not None):
        """Return Zᵀy for each row y, of at most MAX_VECTORS, in one pass."""
        cdef Py_ssize_t v, m = responses.shape[0], length = responses.shape[1]
        cdef cnp.ndarray viewed = np.empty((m, self.n)), out = np.empty((m, self.p))
        cdef double* vectors[MAX_VECTORS]
        cdef double[2] mean
        with nogil:
            for v in range(m):
                vectors[v] = <double*>viewed.data + v * self.n
                self.view_response(
                    <double*>responses.data + v * length, vectors[v], mean
                )
            self.correlate(
                team, self.every_column, m, vectors, <double*>out.data, self.p
            )
        return out

    cdef int record(
        self, Py_ssize_t j, double shift, double mean, double deviation
    ) except -1 nogil:
        """Store the statistics of a column whose mean is shift + mean."""
        if not isfinite(shift + mean + deviation):
            with gil:
                raise NonFiniteColumn(j)
        if deviation <= self.resolution[j] * fabs(shift + mean):
            deviation = 0
        self.deviation[j] = deviation
        if self.centred:
            self.shift[j], self.mean[j], self.norm[j] = shift, mean, deviation
        else:
            self.shift[j] = self.mean[j] = 0
            mean += shift
            self.norm[j] = (
                sqrt(deviation * deviation + mean * mean)
                if 1e-140 < deviation + fabs(mean) < 1e140 else hypot(deviation, mean)
            )
        if 0 < self.norm[j] < 1e-300:
            with gil:
                raise NonFiniteColumn(j)
        return 0


cdef double compensated_total(Py_ssize_t n, const double* x) noexcept:
    """Return Kahan's sum, over lanes so that it vectorises."""
    cdef double[8] sums = [0] * 8, lost = [0] * 8
    cdef double term, total
    cdef Py_ssize_t i, k, whole = n - n % 8
    for i from 0 <= i < whole by 8:
        for k in range(8):
            term = x[i + k] - lost[k]
            total = sums[k] + term
            sums[k], lost[k] = total, (total - sums[k]) - term
    for i in range(1, 8 + n - whole):
        term = (sums[i] if i < 8 else x[whole + i - 8]) - lost[0]
        total = sums[0] + term
        sums[0], lost[0] = total, (total - sums[0]) - term + (lost[i] if i < 8 else 0)
    return sums[0] - lost[0]


cdef cnp.ndarray copy_of(const double* values, cnp.npy_intp size):
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    memcpy(out.data, values, size * sizeof(double))
    return out


cdef int step_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Steps* job = <Steps*>context
    cdef Py_ssize_t start, stop
    cdef double total = 0
    start, stop = share(job.n, 8, part, job.parts)
    while start < stop:
        total += job.plan.step(job.plan.context, start, min(start + STEP_ROWS, stop))
        start += STEP_ROWS
    job.totals[part] = total
    return 0


include "_gram_blocks.pxi"
include "_gram_patches.pxi"

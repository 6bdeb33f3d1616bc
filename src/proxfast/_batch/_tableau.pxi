# The lasso's solution as a linear function of its level λ, on one support.
#
# The features have *positions*, the support A first. With G[A, A] = L·Lᵀ, the tableau
# is T = [−L⁻¹ | L⁻¹·G[A, rest]]. One vector, x = base + λ·slope, holds the coefficients
# of A and then the correlations of the rest. A feature joins by adding one row to T and
# a multiple of it to x, so that no triangular system is ever solved.

cdef enum:
    STAGED = 6  # rows that are prepared in one pass over T
    BAND = 32  # rows of the triangle that are taken to have one length

# A column with a smaller squared pivot is taken to depend on the support.
cdef double LEAST_PIVOT = 1e-10


cdef class Tableau(Workspace):
    """x stays valid while −down·λ ≤ x ≤ up·λ, which for A fixes only the signs."""

    cdef const double* gram
    cdef const double* limits  # by feature
    cdef Py_ssize_t p, width, size
    # By position.
    cdef Py_ssize_t* features
    cdef double* base
    cdef double* slope
    cdef double* up
    cdef double* down
    # The rows of T, and after them what those of some outsiders would be, times their
    # pivots. A row is `width` long.
    cdef double** rows
    cdef Py_ssize_t n_rows, n_staged
    cdef Py_ssize_t staged[STAGED]  # their positions
    cdef double** tails
    cdef double* scratch

    cdef int attach(self, Design design, const double* limits) except -1 nogil:
        self.gram, self.limits = design.gram, limits
        self.p, self.width = design.p, design.padded_p
        self.features = self.indices(NULL, self.width)
        self.base = self.doubles(NULL, 4 * self.width)
        self.slope, self.up = self.base + self.width, self.base + 2 * self.width
        self.down = self.base + 3 * self.width
        self.rows = self.pointers(NULL, 2 * (self.p + STAGED))
        self.tails = self.rows + self.p + STAGED
        self.scratch = self.doubles(NULL, STAGED * self.width)
        return 0

    cdef void reset(self, const double* products) noexcept nogil:
        """Begin with no support, where the correlations are Zᵀy."""
        cdef Py_ssize_t j
        self.size = self.n_staged = 0
        for j in range(self.width):
            self.features[j], self.slope[j] = j, 0
            self.base[j] = products[j] if j < self.p else 0
            self.up[j] = self.down[j] = self.limits[j]

    cdef inline double crossing(self, Py_ssize_t i, double x) noexcept nogil:
        """Return the level at which an entry reaches the limit that x has passed."""
        cdef double limit = self.up[i] if x > 0 else -self.down[i]
        return self.base[i] / (limit - self.slope[i])

    cdef Py_ssize_t staged_at(self, Py_ssize_t position) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(self.n_staged):
            if self.staged[v] == position:
                return v
        return -1

    cdef int stage(self, const Ranked* outsiders, Py_ssize_t count) except -1 nogil:
        """Prepare the rows of some outsiders, in place of those that were staged."""
        cdef Py_ssize_t r, v, i, k = self.size, split = k - k % 8
        cdef double* tails[STAGED]
        cdef const double* source
        cdef double* row
        while self.n_rows < k + count:
            self.rows[self.n_rows] = self.doubles(NULL, self.width)
            self.n_rows += 1
        for v in range(count):
            i = self.staged[v] = outsiders[v].item
            row, source = self.rows[k + v], self.gram + self.features[i] * self.p
            tails[v] = row + split
            for r in range(k):
                self.scratch[v * self.width + r] = -self.rows[r][i]
            memset(row, 0, self.width * sizeof(double))
            for i in range(k, self.p):
                row[i] = source[self.features[i]]
        for r in range(k):
            self.tails[r] = self.rows[r] + split
        blocks.add_combinations(
            self.width - split, k, self.tails, count, self.scratch, self.width, tails
        )
        for r from 0 <= r < k by BAND:
            blocks.add_combinations(
                min(r + BAND, split), min(BAND, k - r), self.rows + r, count,
                self.scratch + r, self.width, self.rows + k,
            )
        self.n_staged = count
        return 0

    cdef void join(self, Py_ssize_t v, double sign) noexcept nogil:
        """Add a staged outsider to the support, or bar it if it depends on that."""
        cdef Py_ssize_t r, k = self.size, i = self.staged[v], n = self.width
        cdef double* row = self.rows[k + v]
        if not row[i] > LEAST_PIVOT:
            self.up[i] = self.down[i] = INFINITY
            return
        cdef double scale = 1 / sqrt(row[i]), base = self.base[i]
        cdef double slope = self.slope[i] - sign * self.up[i]
        self.rows[k + v], self.rows[k] = self.rows[k], row
        self.staged[v], self.n_staged = self.staged[0], self.n_staged - 1
        for v in range(self.n_staged):
            self.staged[v] = i if self.staged[v + 1] == k else self.staged[v + 1]
        for r in range(k + 1 + self.n_staged):
            self.rows[r][i], self.rows[r][k] = self.rows[r][k], 0
        self.features[i], self.features[k] = self.features[k], self.features[i]
        self.move_entry(k, i)
        self.base[k] = self.slope[k] = 0
        self.up[k] = INFINITY if sign > 0 else 0
        self.down[k] = 0 if sign > 0 else INFINITY
        row[k], self.size = -1, k + 1
        by_precision.scale(n, scale, row, row)
        by_precision.gradient_step(n, self.base, base * scale, row, self.base)
        by_precision.gradient_step(n, self.slope, slope * scale, row, self.slope)
        for r in range(k + 1, k + 1 + self.n_staged):
            scale = row[self.staged[r - k - 1]]
            by_precision.gradient_step(n, self.rows[r], scale, row, self.rows[r])

    cdef inline void move_entry(self, Py_ssize_t old, Py_ssize_t new) noexcept nogil:
        self.base[new], self.slope[new] = self.base[old], self.slope[old]
        self.up[new], self.down[new] = self.up[old], self.down[old]

    cdef void leave(self, Py_ssize_t i) noexcept nogil:
        """Take a position out of the support, by undoing a `join`."""
        cdef Py_ssize_t r, k = self.size - 1, j = self.features[i], n = self.width
        cdef double* last = self.rotate_out(i)
        cdef double base = self.base[i] / last[i], slope = self.slope[i] / last[i]
        cdef double limit = self.limits[j] if self.up[i] else -self.limits[j]
        by_precision.gradient_step(n, self.base, base, last, self.base)
        by_precision.gradient_step(n, self.slope, slope, last, self.slope)
        for r in range(i, k):
            self.features[r] = self.features[r + 1]
            self.move_entry(r + 1, r)
            memmove(self.rows[r] + i, self.rows[r] + i + 1, (k - i) * sizeof(double))
        self.features[k], self.size, self.n_staged = j, k, 0
        self.base[k], self.slope[k] = base / last[i], limit + slope / last[i]
        self.up[k] = self.down[k] = self.limits[j]
        for r in range(k):
            self.scratch[r] = -self.gram[j * self.p + self.features[r]]
        memset(last, 0, k * sizeof(double))
        for r from 0 <= r < k by BAND:
            blocks.add_dots(
                min(r + BAND, k), min(BAND, k - r), self.rows + r, 1, &self.scratch,
                last + r, 0,
            )
        for r in range(k):
            self.rows[r][k] = last[r]

    cdef double* rotate_out(self, Py_ssize_t i) noexcept nogil:
        """Rotate a position's column into the last row of T, and return that."""
        cdef Py_ssize_t r, n = self.width
        cdef double cosine, sine, length
        cdef double* row
        cdef double* carried = self.rows[i]
        for r in range(i + 1, self.size):
            row = self.rows[r]
            length = sqrt(carried[i] * carried[i] + row[i] * row[i])
            cosine, sine = carried[i] / length, row[i] / length
            blocks.rotate_pair(n, carried, row, cosine, sine)
            self.rows[r - 1] = row
        self.rows[self.size - 1] = carried
        return carried

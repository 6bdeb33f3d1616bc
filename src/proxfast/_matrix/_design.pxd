from proxfast._runtime._team cimport Team
from proxfast._runtime._workspace cimport Workspace

cdef enum:
    MAX_VECTORS = 64  # in one block operation

cpdef enum:
    # Where a column's mean is this many deviations, centring it after a product or a
    # sum of squares would cancel digits.
    HEAVY_MEAN = 4


# Some columns of a design.
cdef struct Columns:
    Py_ssize_t count
    Py_ssize_t* features
    double** loaded  # per column: what `load` wrote, or NULL; or NULL for none


# One block operation, split into `parts` tasks.
cdef struct Job:
    void* design
    Py_ssize_t parts
    Columns columns
    Py_ssize_t m
    double** vectors
    double* numbers
    Py_ssize_t stride


# Turns some rows of a combination of columns into rows of a vector to correlate with
# them, and returns a number to be summed.
ctypedef double (*RowStep)(
    void* context, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil


cdef struct Sweep:
    const double* weights
    double* combination
    RowStep step
    void* context
    bint by_rows  # whether `step` takes any stretch of rows, in any thread
    double* vector  # as `step` leaves it
    double* correlations


cdef class Curvature(Workspace):
    cdef double typical
    cdef bint by_rows  # whether `apply_to_rows` takes any stretch, in any thread
    # Whether H = D − RᵀR for a diagonal D, and then the rows of R, which may be none.
    cdef bint has_diagonal
    cdef Py_ssize_t rank, projection_room
    cdef bint has_coupling  # whether a row has −uₖ·uₗ between outputs k and l
    cdef Py_ssize_t thinning  # above one, ZᵀHZ may be estimated from one row in so many

    cdef int apply(self, double* v) except -1 nogil
    cdef void apply_to_rows(
        self, double* v, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil
    cdef void write_diagonal(self, double* out) noexcept nogil
    cdef void write_coupling(self, double* out) noexcept nogil
    cdef void project(
        self, double** vectors, Py_ssize_t start, Py_ssize_t stop, double** out,
        double* room,
    ) noexcept nogil
    cdef double bound_shift(
        self, Team team, Columns columns, const double* d, double length
    ) except -1 nogil


# The rows and columns from `start` on of ZᵀDZ, for some columns and a diagonal D.
cdef struct GramBlock:
    Columns columns
    const double* diagonal  # or NULL for the identity
    Py_ssize_t start, thinning
    double* out
    Py_ssize_t stride, budget


cdef class Design(Workspace):
    cdef readonly Py_ssize_t n, p, n_weighted
    # With several outputs, n is `outputs` times `height`, and column k·block + j is
    # output k's copy of one of the `features`. The data have `source_height` rows.
    cdef readonly Py_ssize_t outputs, block, features, height, source_height
    cdef readonly bint centred, prepared
    cdef readonly double total_weight
    # A column whose deviation is within this share of its mean counts as constant.
    cdef double* resolution
    cdef object owned
    cdef Py_ssize_t padded_p, heaviest
    cdef readonly Py_ssize_t budget
    cdef Columns every_column
    cdef const Py_ssize_t* rows
    cdef double* weights
    cdef double* roots
    cdef double* shift
    cdef double* mean
    cdef double* deviation
    cdef double* norm
    # A bound on each feature's |z|/√w, if it `allows_corrections` and has them cheaply.
    cdef double* extent
    cdef double* gram  # of all of Z, or NULL
    cdef double gram_error, screen_error, screen_cost
    cdef bint worth_loading, has_sketch, has_factors, reads_stretches
    cdef bint interleaves  # whether it is sparse, and takes INTERLEAVE vectors at once
    # Whether Gram blocks cost less than products with the columns, and whether it is
    # cheapest to keep every feature in the working set.
    cdef public bint works_by_gram, holds_all
    # Whether passes cost so much that Newton's method may end on a `Correction`.
    cdef public bint allows_corrections

    cdef int prepare(self, Team team) except -1 nogil
    cdef int load(self, Team team, Columns columns) except -1 nogil
    cdef void read_standardised(
        self, Columns columns, Py_ssize_t start, Py_ssize_t size
    ) noexcept nogil
    cdef bint keeps(self, Py_ssize_t j) noexcept nogil
    cdef bint reads_whole_rows(self, Py_ssize_t count) noexcept nogil
    cdef bint pays_to_load(
        self, Py_ssize_t count, Py_ssize_t room, double passes
    ) noexcept nogil
    cdef int expand(self, Team team, Columns columns, double** vectors) except -1 nogil
    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil
    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil
    cdef double sweep(self, Team team, Columns columns, Sweep plan) except? -1 nogil
    cdef double take_steps(self, Team team, Sweep plan) except? -1 nogil
    cdef bint fuses(self, Columns columns) noexcept nogil
    cdef double fused_sweep(
        self, Team team, Columns columns, Py_ssize_t m, Sweep plan
    ) except? -1 nogil
    cdef int screen(
        self, Team team, Py_ssize_t m, double** vectors, double* out, Py_ssize_t stride
    ) except -1 nogil
    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil
    cdef double gram_products(self, Columns columns) noexcept nogil
    cdef int gram_block(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil
    cdef int sum_gram(self, Team team, GramBlock block) except -1 nogil
    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil
    cdef int feature_gram(
        self, Team team, double* out, Py_ssize_t budget
    ) except -1 nogil

    cdef double* reserve_gram(self, double error) except NULL nogil
    cdef int use_rows(self, Py_ssize_t n, object weights, object rows) except -1
    cdef int share_rows(self, Design other, Py_ssize_t n, object rows) except -1
    cdef void weigh_equally(self) noexcept
    cdef void weigh(self, const double* given) noexcept
    cdef int measure(self, Py_ssize_t j, double shift, const double* x) except -1 nogil
    cdef void view_response(
        self, const double* y, double* out, double* means
    ) noexcept nogil
    cdef int record(
        self, Py_ssize_t j, double shift, double mean, double deviation
    ) except -1 nogil

    cdef inline double inverse_norm(self, Py_ssize_t j) noexcept nogil:
        return 1 / self.norm[j] if self.norm[j] > 0 else 0

    cdef inline double centre(self, Py_ssize_t j) noexcept nogil:
        return self.shift[j] + self.mean[j]

    cdef inline Py_ssize_t source_row(self, Py_ssize_t i) noexcept nogil:
        return i if self.rows == NULL else self.rows[i]


cdef int add_gram_of_lines(
    Py_ssize_t count, Py_ssize_t n, const double* lines, Py_ssize_t stride, double* out
) except -1 nogil
cdef void add_gram_of_rows(
    Py_ssize_t count, Py_ssize_t n, const double* rows, Py_ssize_t stride, double* out
) noexcept nogil
cdef int add_lower_dots(
    Py_ssize_t n, Py_ssize_t count, double** columns, const double* scales,
    Py_ssize_t start, double* out, Py_ssize_t stride,
) except -1 nogil


cdef inline Columns part_of(
    Columns columns, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    columns.count = min(stop, columns.count) - start
    columns.features += start
    if columns.loaded != NULL:
        columns.loaded += start
    return columns


cdef inline Py_ssize_t count_loaded(Columns columns) noexcept nogil:
    cdef Py_ssize_t c, count = 0
    for c in range(0 if columns.loaded == NULL else columns.count):
        count += columns.loaded[c] != NULL
    return count


cdef inline bint are_loaded(Columns columns, Py_ssize_t intercept) noexcept nogil:
    """Return whether all the columns are loaded, but for the intercept's."""
    cdef Py_ssize_t c
    for c in range(columns.count):
        if columns.features[c] != intercept and (
            columns.loaded == NULL or columns.loaded[c] == NULL
        ):
            return False
    return True


cdef inline bint has_accurate_variance(double mean, double square) noexcept nogil:
    """Return whether square − mean² is within range, and keeps its digits."""
    return 1e-280 < square < 1e280 and mean * mean < 0.99 * square


cdef inline Py_ssize_t tasks_for(Team team, double cost) noexcept nogil:
    """Return into how many tasks to split work of so many multiply-adds."""
    if team.width() == 1 and cost < 1e8:
        return 1
    return <Py_ssize_t>max(1, min(cost / 4e5, 4 * team.width()), cost / 1e8)


cdef inline (Py_ssize_t, Py_ssize_t) share(
    Py_ssize_t total, Py_ssize_t grain, Py_ssize_t part, Py_ssize_t parts
) noexcept nogil:
    """Return the range of a part. It starts at a multiple of `grain`."""
    cdef Py_ssize_t grains = (total + grain - 1) // grain
    return (
        min(total, grains * part // parts * grain),
        min(total, grains * (part + 1) // parts * grain),
    )

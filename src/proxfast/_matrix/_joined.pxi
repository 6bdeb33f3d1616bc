# The design of several designs side by side, with their columns in any order.

cimport numpy as cnp
from libc.float cimport DBL_EPSILON

from proxfast._matrix._design cimport share

from proxfast._matrix._design import NonFiniteColumn

cnp.import_array()

cdef enum:
    STEP_ROWS = 2048  # at once, so that a step's arrays stay in the cache
    STEP_PARTS = 8
    MOST_EXPANDED = 16


cdef struct Steps:
    Sweep plan
    Py_ssize_t n
    double totals[STEP_PARTS]


cdef class JoinedDesign(Design):
    """`parts` are designs on the same rows, each with the columns that it has here.

    `factors` has all the other columns under their own numbers, or is None.
    """

    cdef list designs
    cdef void** parts
    cdef Py_ssize_t n_parts
    # By column: its part, and its number there.
    cdef Py_ssize_t* part_of
    cdef Py_ssize_t* index

    def __init__(self, shape, Design factors, parts, weights, rows, centred, budget):
        cdef Py_ssize_t j, k
        Design.__init__(self, shape[1], centred, budget)
        self.use_rows(shape[0], weights, rows)
        self.part_of = self.indices(NULL, 2 * self.p)
        self.index = self.part_of + self.p
        for j in range(self.p):
            self.part_of[j], self.index[j] = 0, j
        self.designs = [factors]
        for design, features in parts:
            for k, j in enumerate(features.tolist()):
                self.part_of[j], self.index[j] = len(self.designs), k
            design.holds_all = True  # so that it keeps no sketch of its own
            self.designs.append(design)
        self.n_parts = len(self.designs)
        self.parts = <void**>self.pointers(NULL, self.n_parts)
        for k in range(self.n_parts):
            self.parts[k] = <void*>self.designs[k]
        self.has_factors = factors is not None

    cdef int prepare(self, Team team) except -1 nogil:
        cdef Py_ssize_t j, k
        for j in range(self.p):
            (<Design>self.parts[self.part_of[j]]).resolution[self.index[j]] = (
                self.resolution[j]
            )
        with gil:
            for k in range(1, self.n_parts):
                self.prepare_part(team, k)
        for j in range(self.p):
            copy_statistics(<Design>self.parts[self.part_of[j]], self.index[j], self, j)
        for k in range(not self.has_factors, self.n_parts):
            self.screen_error = max(
                self.screen_error, (<Design>self.parts[k]).screen_error
            )
        self.screen_cost = self.cost(self.every_column, False)
        self.prepared = True
        return 0

    cdef prepare_part(self, Team team, Py_ssize_t k):
        try:
            self.designs[k].statistics(team)
        except NonFiniteColumn as error:
            for j in range(self.p):
                if self.part_of[j] == k and self.index[j] == error.args[0]:
                    raise NonFiniteColumn(j) from None

    def tabulate(self, Team team not None):
        """Prepare the design with its Gram matrix, as `Moments.install` would."""
        cdef double* gram = self.doubles(NULL, self.p * self.p)
        with nogil:
            self.prepare(team)
            self.feature_gram(team, gram, self.budget)
            # Centring a level after its sums multiplies their rounding by up to 17.
            memcpy(
                self.reserve_gram(17 * self.n * DBL_EPSILON), gram,
                self.p * self.p * sizeof(double),
            )
            self.release(gram)

    cdef Py_ssize_t select(
        self, Selection* s, Columns columns, Py_ssize_t k
    ) noexcept nogil:
        """Select a part's columns, and return how many it has."""
        cdef Py_ssize_t c, j, count = 0
        for c in range(columns.count):
            j = columns.features[c]
            if j < self.p and self.part_of[j] == k:
                s.positions[count], s.columns.features[count] = c, self.index[j]
                s.columns.loaded[count] = (
                    NULL if columns.loaded == NULL else columns.loaded[c]
                )
                count += 1
        s.columns.count = count
        return count

    cdef bint keeps(self, Py_ssize_t j) noexcept nogil:
        return (<Design>self.parts[self.part_of[j]]).keeps(self.index[j])

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t k
        open_selection(&s, columns.count, 0)
        try:
            for k in range(self.n_parts):
                if self.select(&s, columns, k):
                    (<Design>self.parts[k]).load(team, s.columns)
        finally:
            free_scratch(s.positions)
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t c, k, v, count
        open_selection(&s, columns.count, m)
        try:
            for k in range(self.n_parts):
                count = self.select(&s, columns, k)
                if count:
                    (<Design>self.parts[k]).correlate(
                        team, s.columns, m, vectors, s.numbers, count
                    )
                for v in range(m):
                    for c in range(count):
                        out[v * stride + s.positions[c]] = s.numbers[v * count + c]
        finally:
            free_scratch(s.positions)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Selection s
        cdef Py_ssize_t c, k, v, count
        open_selection(&s, columns.count, m)
        try:
            for k in range(self.n_parts):
                count = self.select(&s, columns, k)
                for v in range(m):
                    for c in range(count):
                        s.numbers[v * count + c] = weights[v * stride + s.positions[c]]
                if count:
                    (<Design>self.parts[k]).accumulate(
                        team, s.columns, m, s.numbers, count, vectors
                    )
        finally:
            free_scratch(s.positions)
        return 0

    cdef double sweep(self, Team team, Columns columns, Sweep plan) except? -1 nogil:
        if not plan.by_rows or self.n < STEP_PARTS * STEP_ROWS:
            return Design.sweep(self, team, columns, plan)
        cdef Steps job
        cdef Py_ssize_t part
        cdef double total = 0
        job.plan, job.n = plan, self.n
        self.accumulate(team, columns, 1, plan.weights, 0, &plan.combination)
        team.run(step_part, &job, STEP_PARTS)
        self.correlate(team, columns, 1, &plan.vector, plan.correlations, 0)
        for part in range(STEP_PARTS):
            total += job.totals[part]
        return total

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef Py_ssize_t c, j, k
        cdef double total = 0
        cdef bint has_levels = False
        for c in range(columns.count):
            j = min(columns.features[c], self.p - 1)
            k = self.part_of[j]
            has_levels |= k == 0
            if k:
                total += (<Design>self.parts[k]).cost(
                    Columns(1, self.index + j, NULL), in_bulk
                ) - (<Design>self.parts[k]).cost(Columns(0, NULL, NULL), in_bulk)
        if has_levels:
            total += (<Design>self.parts[0]).cost(columns, in_bulk)
        return total + 10.0 * self.n

    cdef double gram_products(self, Columns columns) noexcept nogil:
        cdef Py_ssize_t c, j, others = 0
        for c in range(columns.count):
            j = columns.features[c]
            others += j >= self.p or self.part_of[j] > 0
        columns.count -= others
        if not self.has_factors:
            return others
        return others + (<Design>self.parts[0]).gram_products(columns)

    cdef int sum_gram(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        """Cross-tabulate the levels, and multiply all columns by each of the others."""
        cdef Selection s
        cdef Py_ssize_t a, b, count, size = columns.count
        cdef double* table = NULL
        if not (self.has_factors and (curvature is None or curvature.is_diagonal)):
            return False
        if size - start <= self.gram_products(columns):
            return False
        open_selection(&s, size, 0)
        try:
            count = self.select(&s, columns, 0)
            table = <double*>allocate_scratch(8 * count * count + 8)
            (<Design>self.parts[0]).sum_gram(
                team, s.columns, curvature, 0, table, count, budget
            )
            for a in range(count):
                for b in range(count):
                    out[s.positions[a] * stride + s.positions[b]] = table[a * count + b]
            self.multiply_others(team, columns, curvature, out, stride, budget)
        finally:
            free_scratch(table)
            free_scratch(s.positions)
        return True

    cdef int multiply_others(
        self, Team team, Columns columns, Curvature curvature, double* out,
        Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        """Fill the rows and columns of ZᵀHZ that are not a level's."""
        cdef Py_ssize_t c, j, v, m, first = 0, size = columns.count
        cdef Py_ssize_t group = min(max(budget // (64 * self.n), 1), MOST_EXPANDED)
        cdef Py_ssize_t[MOST_EXPANDED] chosen
        cdef double* vectors[MOST_EXPANDED]
        cdef double* rows = <double*>allocate_scratch(8 * group * (size + self.n))
        try:
            while first < size:
                m = 0
                while first < size and m < group:
                    j, chosen[m] = columns.features[first], first
                    vectors[m] = rows + group * size + m * self.n
                    if j == self.p:
                        memcpy(vectors[m], self.roots, self.n * sizeof(double))
                    elif self.part_of[j]:
                        self.expand(
                            team, Columns(1, &j, columns.loaded + first), vectors + m
                        )
                    m, first = m + (j == self.p or self.part_of[j] > 0), first + 1
                for v in range(0 if curvature is None else m):
                    curvature.apply(vectors[v])
                if m:
                    self.correlate(team, columns, m, vectors, rows, size)
                for v in range(m):
                    for c in range(size):
                        if columns.features[c] == self.p:
                            rows[v * size + c] = blocks.dot(
                                self.n, self.roots, vectors[v]
                            )
                        out[chosen[v] * stride + c] = rows[v * size + c]
                        out[c * stride + chosen[v]] = rows[v * size + c]
        finally:
            free_scratch(rows)
        return 0


cdef void copy_statistics(
    Design source, Py_ssize_t i, Design target, Py_ssize_t j
) noexcept nogil:
    target.shift[j], target.mean[j] = source.shift[i], source.mean[i]
    target.deviation[j], target.norm[j] = source.deviation[i], source.norm[i]


cdef int step_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Steps* job = <Steps*>context
    cdef Py_ssize_t start, stop
    start, stop = share(job.n, 8, part, STEP_PARTS)
    job.totals[part] = 0
    while start < stop:
        job.totals[part] += job.plan.step(
            job.plan.context, start, min(start + STEP_ROWS, stop)
        )
        start += STEP_ROWS
    return 0

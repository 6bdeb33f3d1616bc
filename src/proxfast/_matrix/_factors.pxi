# A design of indicators, held as one code for each row and factor.
#
# A product is a table lookup or a histogram, and a Gram block a cross-tabulation, so no
# cost grows with the number of levels. Weights and centring act on the tables.

from proxfast._matrix._design cimport Curvature

cdef enum:
    # Tasks of one operation, each of which has its own table. It does not depend on the
    # threads, so neither does the rounding.
    MOST_TABLES = 4
    ROWS_PER_TABLE = 8192


cdef struct Tabulation:
    void* design
    Py_ssize_t parts, m, size
    double** vectors
    double* tables  # `size` entries for each part, or for each vector
    const int* places  # by level, in a cross-tabulation


cdef class FactorDesign(Design):
    """`codes` is rows × factors, and holds columns below p. Others are all zero.

    No level that is asked for may hold nearly all the weight.
    """

    cdef object array
    cdef const int* codes
    cdef Py_ssize_t factors

    def __init__(self, cnp.ndarray codes not None, p, weights, centred, budget):
        Design.__init__(self, p, centred, budget)
        self.use_rows(codes.shape[0], weights, None)
        self.array, self.codes, self.factors = codes, <int*>codes.data, codes.shape[1]
        self.screen_error = 2 * HEAVY_MEAN * self.n * DBL_EPSILON
        self.screen_cost = self.cost(self.every_column, False)

    def shares(self):
        """Measure the columns, and return each level's share of the weight."""
        cdef cnp.ndarray out = np.zeros(self.p + 1)
        cdef double* shares = <double*>out.data
        cdef double* lost = self.doubles(NULL, self.p + 1)
        cdef double term, total
        cdef Py_ssize_t i, j
        cdef const int* code = self.codes
        with nogil:
            memset(lost, 0, (self.p + 1) * sizeof(double))
            for i in range(self.n):
                # Kahan's sum, since a centre's error is multiplied by its coefficient.
                for _ in range(self.factors):
                    j, code = code[0], code + 1
                    term = self.weights[i] - lost[j]
                    total = shares[j] + term
                    shares[j], lost[j] = total, (total - shares[j]) - term
            for j in range(self.p):
                self.record(j, 0, shares[j], sqrt(max(shares[j] * (1 - shares[j]), 0)))
            self.release(lost)
        self.prepared = True
        return out[:self.p]

    cdef Py_ssize_t count_parts(self) noexcept nogil:
        return min(max(self.n // max(ROWS_PER_TABLE, 2 * self.p), 1), MOST_TABLES)

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Py_ssize_t c, i, j, factor
        cdef double* out
        for c in range(columns.count):
            j, out = columns.features[c], columns.loaded[c]
            memset(out, 0, self.n * sizeof(double))
            factor = self.factor_of(j)
            for i in range(self.n):
                out[i] = self.codes[i * self.factors + factor] == j
            blocks.standardise(
                self.n, out, self.mean[j], self.roots, self.inverse_norm(j)
            )
        return 0

    cdef Py_ssize_t factor_of(self, Py_ssize_t level) noexcept nogil:
        """Return the factor that has a level, or any if no row has it."""
        cdef Py_ssize_t entry
        for entry in range(self.n * self.factors):
            if self.codes[entry] == level:
                return entry % self.factors
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Py_ssize_t c, j, v, size = self.p + 1, parts = self.count_parts()
        cdef double total
        cdef Tabulation job = Tabulation(<void*>self, parts, 1, size, NULL, NULL, NULL)
        job.tables = <double*>allocate_scratch(8 * parts * size)
        try:
            for v in range(m):
                job.vectors = vectors + v
                team.run(tabulate_part, &job, parts)
                merge_tables(&job)
                total = job.tables[self.p]
                for c in range(columns.count):
                    j = columns.features[c]
                    out[v * stride + c] = (
                        (job.tables[j] - self.mean[j] * total) * self.inverse_norm(j)
                    )
        finally:
            free_scratch(job.tables)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Py_ssize_t c, j, v, size = self.p + 1, parts = self.count_parts()
        cdef Tabulation job = Tabulation(<void*>self, parts, 1, size, NULL, NULL, NULL)
        job.tables = <double*>allocate_scratch(8 * size)
        try:
            for v in range(m):
                memset(job.tables, 0, size * sizeof(double))
                for c in range(columns.count):
                    j = columns.features[c]
                    job.tables[j] = weights[v * stride + c] * self.inverse_norm(j)
                    job.tables[self.p] -= job.tables[j] * self.mean[j]
                job.vectors = vectors + v
                team.run(look_up_part, &job, parts)
        finally:
            free_scratch(job.tables)
        return 0

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        return 10.0 * (self.n * (self.factors + 2) + self.p) if columns.count else 0

    cdef double gram_products(self, Columns columns) noexcept nogil:
        return min(columns.count, 1 + self.factors / 2.0)

    cdef int sum_gram(
        self, Team team, Columns columns, Curvature curvature, Py_ssize_t start,
        double* out, Py_ssize_t stride, Py_ssize_t budget,
    ) except -1 nogil:
        """Fill all of the block, for a diagonal curvature."""
        # The last place takes the levels that were not asked for.
        cdef Py_ssize_t a, b, i, j, width = columns.count + 1, size = width * width
        cdef Py_ssize_t parts = min(self.count_parts(), 2 if 32 * size < budget else 1)
        cdef Py_ssize_t length = max(self.n, width)
        cdef double* scales = <double*>allocate_scratch(
            8 * (length + parts * size) + 4 * self.p
        )
        cdef double* table = scales + length
        cdef int* places = <int*>(table + parts * size)
        cdef Tabulation job = Tabulation(
            <void*>self, parts, width, size, &scales, table, places
        )
        cdef double entry, total
        try:
            for j in range(self.p):
                places[j] = columns.count
            for a in range(columns.count):
                places[columns.features[a]] = a
            for i in range(self.n):
                scales[i] = self.roots[i]
            if curvature is not None:
                curvature.apply(scales)
            total = blocks.dot(self.n, scales, self.roots)
            team.run(cross_tabulate_part, &job, parts)
            merge_tables(&job)
            for a in range(columns.count):
                i = columns.features[a]
                scales[a] = self.inverse_norm(i)
                for b in range(a + 1):
                    j, entry = columns.features[b], table[a * width + b]
                    entry += table[b * width + a] if a != b else 0
                    entry -= self.mean[j] * table[a * (width + 1)]
                    entry -= self.mean[i] * (
                        table[b * (width + 1)] - self.mean[j] * total
                    )
                    out[a * stride + b] = out[b * stride + a] = (
                        entry * scales[a] * scales[b]
                    )
        finally:
            free_scratch(scales)
        return True


cdef void merge_tables(Tabulation* job) noexcept nogil:
    cdef Py_ssize_t part, j
    for part in range(1, job.parts):
        for j in range(job.size):
            job.tables[j] += job.tables[part * job.size + j]


cdef int tabulate_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    """Sum √w·vector by level, and last over all the rows."""
    cdef Tabulation* job = <Tabulation*>context
    cdef Py_ssize_t start, stop, i, f, factors = (<FactorDesign>job.design).factors
    start, stop = share((<FactorDesign>job.design).n, 8, part, job.parts)
    cdef const int* codes = (<FactorDesign>job.design).codes
    cdef const double* roots = (<FactorDesign>job.design).roots
    cdef const double* vector = job.vectors[0]
    cdef double* table = job.tables + part * job.size
    cdef double term
    memset(table, 0, job.size * sizeof(double))
    for i in range(start, stop):
        term = roots[i] * vector[i]
        for f in range(i * factors, (i + 1) * factors):
            table[codes[f]] += term
    table[job.size - 1] = blocks.dot(stop - start, roots + start, vector + start)
    return 0


cdef int look_up_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    """Add √w times the table's entries for a row's levels, and its last entry."""
    cdef Tabulation* job = <Tabulation*>context
    cdef Py_ssize_t start, stop, i, f, factors = (<FactorDesign>job.design).factors
    start, stop = share((<FactorDesign>job.design).n, 8, part, job.parts)
    cdef const int* codes = (<FactorDesign>job.design).codes
    cdef const double* roots = (<FactorDesign>job.design).roots
    cdef const double* table = job.tables
    cdef double* vector = job.vectors[0]
    cdef double total, centre = table[job.size - 1]
    for i in range(start, stop):
        total = centre
        for f in range(i * factors, (i + 1) * factors):
            total += table[codes[f]]
        vector[i] += roots[i] * total
    return 0


cdef int cross_tabulate_part(
    void* context, Py_ssize_t part, int worker
) except -1 nogil:
    """Sum √w·vector by pair of places. Each pair lands on one side of the diagonal."""
    cdef Tabulation* job = <Tabulation*>context
    cdef Py_ssize_t start, stop, i, a, b, factors = (<FactorDesign>job.design).factors
    start, stop = share((<FactorDesign>job.design).n, 8, part, job.parts)
    cdef const int* codes = (<FactorDesign>job.design).codes + start * factors
    cdef const double* roots = (<FactorDesign>job.design).roots
    cdef double* table = job.tables + part * job.size
    cdef int* places = <int*>allocate_scratch(factors * sizeof(int))
    cdef double* line
    cdef double term
    memset(table, 0, job.size * sizeof(double))
    for i in range(start, stop):
        term = roots[i] * job.vectors[0][i]
        for a in range(factors):
            places[a] = job.places[codes[a]]
            line = table + places[a] * job.m
            for b in range(a + 1):
                line[places[b]] += term
        codes += factors
    free_scratch(places)
    return 0

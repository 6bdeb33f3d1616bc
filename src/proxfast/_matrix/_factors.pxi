# A design of indicators, held as one code for each row and factor.
#
# A product is a table lookup or a histogram, and a Gram block a cross-tabulation, so no
# cost grows with the number of levels. Weights and centring act on the tables.

cdef enum:
    # Tasks of one operation, each of which has its own table. It does not depend on the
    # threads, so neither does the rounding.
    MOST_TABLES = 4
    ROWS_PER_TABLE = 4096
    STRETCH = 512  # rows at once
    # The most combinations in a bundle, for products and for cross-tabulation.
    WIDEST_BUNDLE = 4096
    WIDEST_CROSSED_BUNDLE = 128


# What one pass does to each stretch of rows. A stage is skipped if it has no array.
cdef struct Tabulation:
    void* design
    Py_ssize_t parts
    # Add a table's entries to the plan's combination, or before a step write them.
    double* table
    Sweep plan
    # For each part, `width` sums of the plan's vector: by combination, with √w, with
    # each other column, and last the step's.
    double* sums
    Py_ssize_t width
    Selection* others
    const double* diagonal  # multiplies the vector, unless it is NULL
    bint has_levels


cdef class FactorDesign(Design):
    """`codes` is factors × rows. A factor's codes are adjacent columns, or p for none.

    The other columns are all zero. No level that is asked for may hold nearly all the
    weight.
    """

    cdef object array
    cdef const int* codes
    cdef int* factor_of
    cdef Bundles bundles, crossed

    def __init__(self, cnp.ndarray codes not None, p, weights, centred, budget):
        cdef Py_ssize_t j
        Design.__init__(self, p, centred, budget)
        self.use_rows(codes.shape[1], weights, None)
        self.array, self.codes = codes, <int*>codes.data
        self.factor_of = <int*>self.grow(NULL, self.p * sizeof(int))
        memset(self.factor_of, 0, self.p * sizeof(int))
        extents = []
        for low, high, own in zip(codes.min(1).tolist(), codes.max(1).tolist(), codes):
            has_none = high == p
            if has_none:
                high = int(own.max(where=own < p, initial=low - 1))
            extents.append((low, high + 1 - low, high + 1 - low + has_none))
            for j in range(low, high + 1):
                self.factor_of[j] = len(extents) - 1
        packed, _ = pack(extents, min(WIDEST_BUNDLE, self.n // 16))
        self.bundles = self.crossed = Bundles(codes, extents, packed)
        # A cross-tabulation has a sum for each pair of combinations.
        limit = min(WIDEST_CROSSED_BUNDLE, <int>sqrt(self.n) // 3)
        while 16 * pack(extents, limit)[1] ** 2 > budget:
            limit //= 2
        crossed, _ = pack(extents, limit)
        if crossed != packed:
            self.crossed = Bundles(codes, extents, crossed)
        # Centring a level after its sums multiplies their rounding.
        self.screen_error = 8 * self.n * DBL_EPSILON
        self.screen_cost = self.cost(self.every_column, False)

    def shares(self):
        """Measure the columns, and return each level's share of the weight."""
        cdef Py_ssize_t b, i, j, size = self.bundles.size, n = self.n
        cdef cnp.ndarray out = np.zeros(self.p), room = np.zeros(2 * size)
        cdef double* shares = <double*>out.data
        cdef double* sums = <double*>room.data
        cdef double* lost = sums + size
        cdef double term, total
        cdef const double* weights = self.weights
        cdef const int* codes = self.bundles.codes
        with nogil:
            # Kahan's sum, since a centre's error is multiplied by its coefficient.
            for b in range(self.bundles.count):
                for i in range(n):
                    j = codes[b * n + i]
                    term = weights[i] - lost[j]
                    total = sums[j] + term
                    sums[j], lost[j] = total, (total - sums[j]) - term
            self.bundles.collect(sums, shares)
            for j in range(self.p):
                self.record(j, 0, shares[j], sqrt(max(shares[j] * (1 - shares[j]), 0)))
        self.prepared = True
        return out

    def indicator(self, Py_ssize_t level):
        """Return whether each row has a level."""
        return self.array[self.factor_of[level]] == level

    cdef Py_ssize_t count_parts(self) noexcept nogil:
        cdef Py_ssize_t parts = self.n // max(ROWS_PER_TABLE, 2 * self.bundles.size)
        return min(max(parts // 2 * 2, 1), MOST_TABLES)

    cdef int load(self, Team team, Columns columns) except -1 nogil:
        cdef Py_ssize_t c, i, n = self.n
        cdef const int* codes
        cdef double* out
        cdef int j
        for c in range(columns.count):
            j, out = columns.features[c], columns.loaded[c]
            codes = self.codes + self.factor_of[j] * n
            for i in range(n):
                out[i] = codes[i] == j
            blocks.standardise(n, out, self.mean[j], self.roots, self.inverse_norm(j))
        return 0

    cdef int correlate(
        self, Team team, Columns columns, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        cdef Py_ssize_t v
        cdef Sweep plan = Sweep(NULL, NULL, NULL, NULL, True, NULL, NULL)
        for v in range(m):
            plan.vector, plan.correlations = vectors[v], out + v * stride
            self.run(team, columns, plan, NULL, NULL)
        return 0

    cdef int accumulate(
        self, Team team, Columns columns, Py_ssize_t m, const double* weights,
        Py_ssize_t stride, double** vectors,
    ) except -1 nogil:
        cdef Py_ssize_t v
        cdef Sweep plan = Sweep(NULL, NULL, NULL, NULL, True, NULL, NULL)
        for v in range(m):
            plan.weights, plan.combination = weights + v * stride, vectors[v]
            self.run(team, columns, plan, NULL, NULL)
        return 0

    cdef double sweep_beside(
        self, Team team, Selection* levels, Selection* others, Sweep plan,
        const double* diagonal,
    ) except? -1 nogil:
        """Sweep some levels and loaded columns, whose weights become correlations."""
        plan.correlations = levels.numbers
        if plan.weights != NULL:
            plan.weights = levels.numbers
        return self.run(team, levels.columns, plan, others, diagonal)

    cdef double run(
        self, Team team, Columns columns, Sweep plan, Selection* others,
        const double* diagonal,
    ) except? -1 nogil:
        """Do the stages of a sweep that the plan has arrays for.

        Return the sum of the step, or without one the vector's product with √w.
        """
        cdef Py_ssize_t c, j, part, size = self.bundles.size, parts = self.count_parts()
        cdef Py_ssize_t extra = 0 if others == NULL else others.columns.count
        cdef Py_ssize_t width = (size + extra + 9) // 8 * 8
        cdef double* sums = <double*>allocate_scratch(
            8 * ((parts + 1) * width + self.p)
        )
        cdef double* table = sums + parts * width
        cdef double* by_level = table + width
        cdef Tabulation job = Tabulation(
            <void*>self, parts, table, plan, sums, width, others, diagonal,
            columns.count > 0,
        )
        try:
            memset(by_level, 0, self.p * sizeof(double))
            if plan.weights != NULL:
                table[size] = 0
                for c in range(columns.count):
                    j = columns.features[c]
                    by_level[j] = plan.weights[c] * self.inverse_norm(j)
                    table[size] += by_level[j] * self.mean[j]
                self.bundles.spread(by_level, table)
            team.run(tabulate_part, &job, parts)
            if plan.vector == NULL:
                return 0
            for part in range(1, parts):
                by_precision.gradient_step(width, sums, -1, sums + part * width, sums)
            self.bundles.collect(sums, by_level)
            for c in range(columns.count):
                j = columns.features[c]
                plan.correlations[c] = (
                    (by_level[j] - self.mean[j] * sums[size]) * self.inverse_norm(j)
                )
            if extra:
                memcpy(others.numbers, sums + size + 1, extra * sizeof(double))
            return sums[size if plan.step == NULL else width - 1]
        finally:
            free_scratch(sums)

    cdef int gram_diagonal(
        self, Team team, Columns columns, const double* diagonal, double* out
    ) except -1 nogil:
        cdef Py_ssize_t c, j
        cdef Sweep plan = Sweep(NULL, NULL, NULL, NULL, True, self.roots, out)
        cdef double total = self.run(team, columns, plan, NULL, diagonal), mean, own
        for c in range(columns.count):
            j, mean = columns.features[c], self.mean[columns.features[c]]
            own = out[c] * self.norm[j] + mean * total
            out[c] = own * (1 - 2 * mean) + mean * mean * total
            out[c] *= self.inverse_norm(j) ** 2
        return 0

    cdef double cost(self, Columns columns, bint in_bulk) noexcept nogil:
        cdef Py_ssize_t entries = self.n * (self.bundles.count + 1) + self.p
        return 12.0 * entries if columns.count else 0

    cdef double gram_products(self, Columns columns) noexcept nogil:
        cdef double pairs = self.crossed.count * (self.crossed.count + 3) / 2.0
        return min(columns.count, pairs / (self.bundles.count + 1))


cdef int tabulate_part(void* context, Py_ssize_t part, int worker) except -1 nogil:
    cdef Tabulation* job = <Tabulation*>context
    return tabulate_rows(<FactorDesign>job.design, job, part)


cdef int tabulate_rows(
    FactorDesign Z, Tabulation* job, Py_ssize_t part
) except -1 nogil:
    cdef Py_ssize_t c, start, stop, size, last = Z.bundles.size
    cdef Py_ssize_t extra = 0 if job.others == NULL else job.others.columns.count
    cdef double* sums = job.sums + part * job.width
    cdef double* terms = <double*>allocate_scratch(8 * (STRETCH + extra))
    cdef double** others = <double**>(terms + STRETCH)
    cdef double* target
    if job.plan.vector != NULL:
        memset(sums, 0, job.width * sizeof(double))
    start, stop = share(Z.n, 8, part, job.parts)
    while start < stop:
        size = min(STRETCH, stop - start)
        for c in range(extra):
            others[c] = job.others.columns.loaded[c] + start
        if job.plan.weights != NULL:
            target = job.plan.combination + start
            if job.plan.step == NULL:
                Z.bundles.look_up(job.table, start, size, terms)
                blocks.standardise(size, terms, job.table[last], Z.roots + start, 1)
                by_precision.gradient_step(size, target, -1, terms, target)
            else:
                if job.has_levels:
                    Z.bundles.look_up(job.table, start, size, target)
                else:
                    memset(target, 0, size * sizeof(double))
                blocks.standardise(size, target, job.table[last], Z.roots + start, 1)
                blocks.add_combination(size, extra, others, job.others.numbers, target)
                sums[job.width - 1] += job.plan.step(
                    job.plan.context, start, start + size
                )
        if job.plan.vector != NULL:
            memcpy(terms, job.plan.vector + start, size * sizeof(double))
            if job.diagonal != NULL:
                blocks.standardise(size, terms, 0, job.diagonal + start, 1)
            sums[last] += blocks.dot(size, Z.roots + start, terms)
            blocks.add_dots(size, extra, others, 1, &terms, sums + last + 1, 0)
            if job.has_levels:
                blocks.standardise(size, terms, 0, Z.roots + start, 1)
                Z.bundles.tabulate(terms, start, size, sums)
        start += size
    free_scratch(terms)
    return 0

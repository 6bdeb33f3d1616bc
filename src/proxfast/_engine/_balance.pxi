# The projection for a penalty that leaves one direction free, as total variation does.
#
# The mix of columns along it is one more free feature. T is that and the free slots,
# however many and however dependent the penalised columns are.


cdef inline bint can_balance(Certificate c) noexcept nogil:
    """Return whether the mix's Hessian can be had, and the correlations are sharp."""
    if c.model.is_exact():
        return c.evaluation.from_rows
    return c.ws.design.has_factors or not c.ws.design.works_by_gram  # as Dask's does


cdef double balance(Certificate c) except -1 nogil:
    """Make θ orthogonal to the mix and the free columns. Return as `project` does."""
    cdef Py_ssize_t count = choose_tight(c, True)
    if 12.0 * count * count > 2 * c.ws.budget:
        return INFINITY
    c.ws.counts.route |= PROJECTION
    forget_projection(c)
    c.factor.clear()
    attach_own_gram(c, count, count + 1)
    write_gram_of_mix(c, count)
    cdef double least_pivot = put_all_on_target(c, count, False)
    least_pivot = min(least_pivot, put_mix_on_target(c, count))
    if not c.is_balanced:
        return INFINITY
    set_length(c, count + 1, least_pivot)
    return c.length if c.model.is_exact() else curved_shift_with_mix(c, count)


cdef int write_gram_of_mix(Certificate c, Py_ssize_t count) except -1 nogil:
    """Fill the last row and column of the Gram matrix."""
    cdef bint by_gram = c.ws.design.works_by_gram and c.model.is_exact()
    cdef Py_ssize_t i, n = 0 if by_gram else c.ws.design.n, size = c.ws.size
    cdef double* row = c.gram + count * (count + 1)
    c.image = c.doubles(c.image, n + size)
    cdef double* products = c.image + n
    if by_gram:
        c.model.complete_gram()
        c.model.multiply(c.direction, True, products)
    else:
        memset(c.image, 0, n * sizeof(double))
        c.ws.accumulate(1, c.direction, &c.image)
        if not c.model.is_exact():
            (<Curvature>c.evaluation.curvature).apply(c.image)
        c.ws.correlate(0, 1, &c.image, products, 0)
    for i in range(count):
        row[i] = c.gram[i * (count + 1) + count] = products[c.slots[i]]
    row[count] = blocks.dot(size, c.direction, products)
    return 0


cdef double put_mix_on_target(Certificate c, Py_ssize_t key) except -1 nogil:
    """Do as `put_on_target`, and say in `is_balanced` whether that could be done."""
    c.factor.staged_keys[0] = key
    c.factor.stage(1)
    cdef double pivot = c.factor.squared_pivot(0, 0)
    cdef double pull = blocks.dot(c.ws.size, c.direction, c.correlation)
    cdef double miss = c.factor.unexplained(0, pull)
    # Its columns may cancel, which leaves its rounding that of a unit column.
    c.factor.diagonal = max(c.factor.diagonal, c.model.typical_curvature())
    cdef double rounding = DBL_EPSILON * c.factor.diagonal
    rounding *= c.factor.amplification(0) ** 2
    if pivot > DEPENDENT_PIVOT * rounding:
        c.factor.append(0, pivot, miss)
        c.is_balanced = True
        return pivot
    c.is_balanced = fabs(miss) <= c.evaluation.error * c.factor.spread
    return 1


cdef double curved_shift_with_mix(Certificate c, Py_ssize_t count) except -1 nogil:
    """Do `curved_shift`, with the mix's step spread over its slots."""
    cdef Py_ssize_t i, size = c.ws.size
    cdef const double* solution = c.factor.solution()
    c.step = c.doubles(c.step, size)
    memset(c.step, 0, size * sizeof(double))
    for i in range(c.factor.size):
        if c.factor.keys[i] < count:
            c.step[c.slots[c.factor.keys[i]]] = solution[i]
        else:
            by_precision.gradient_step(size, c.step, -solution[i], c.direction, c.step)
    return shift_of_step(c, c.ws.columns(), count + 1)

# Many problems in one call, each with its own response.


def solve_each(
    list engines, cnp.ndarray responses not None, cnp.ndarray products,
    cnp.ndarray alphas not None, cnp.ndarray start, const Py_ssize_t[:] without=None,
):
    """Solve a problem for each row of `responses`, with its engine and its alphas.

    Each has one alpha, or a row of descending ones. `products` has the row's Zᵀy, or is
    None. `start` is None, shared, or has a row for each. The GIL is released once for
    them all. `without` has a feature that each problem may not use, for plain lassos
    at one alpha, whose weights no other thread shares.
    """
    cdef Solutions solutions = Solutions((<Engine?>engines[0]).design.outputs)
    cdef Py_ssize_t i, count = len(engines), n = responses.shape[1]
    cdef void** solvers = <void**>solutions.pointers(NULL, count)
    cdef const double* known = data(products)
    cdef const double* coef = data(start)
    cdef const double* grids = data(alphas)
    cdef Py_ssize_t m = alphas.shape[1] if alphas.ndim == 2 else 1
    for i in range(count):
        solvers[i] = <void*>(<Engine?>engines[i])
    with nogil:
        for i in range(count):
            (<Engine>solvers[i]).begin(<double*>responses.data + i * n, known)
            (<Engine>solvers[i]).start_from(coef, grids[i * m])
            if without is None:
                descend(<Engine>solvers[i], grids + i * m, m, solutions)
            else:
                solve_without(<Engine>solvers[i], without[i], grids[i], solutions)
            if known != NULL:
                known += products.shape[1]
            if coef != NULL and start.ndim == 2:
                coef += start.shape[1]
    return solutions.arrays()


cdef int solve_without(
    Engine e, Py_ssize_t j, double alpha, Solutions out
) except -1 nogil:
    """Solve one alpha without feature j, which must not have a slot."""
    cdef double up = e.weights.up[j], down = e.weights.down[j]
    e.weights.up[j] = e.weights.down[j] = INFINITY
    e.follow(&alpha, 1, out)
    e.weights.up[j], e.weights.down[j] = up, down
    return 0

# One minus Harrell's concordance, in O(n log n). The AUC is a special case.


cdef inline double total_below(const double* tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total


cdef inline void change(
    double* tree, Py_ssize_t* counts, Py_ssize_t n, Py_ssize_t rank, double weight,
    int sign,
) noexcept nogil:
    """Add a row, or take it out. A node that is left empty keeps no rounding error."""
    cdef Py_ssize_t node = rank + 1
    while node <= n:
        counts[node] += sign
        tree[node] = tree[node] + sign * weight if counts[node] else 0
        node += node & -node


def discordance(times, events, weights, risks, entries=None):
    """Return the weighted share of pairs whose earlier event has the lower risk.

    `entries` is a row of start times and one of strata. An event is compared with the
    others of its stratum that are at risk. A row censored at the time of an event
    outlives it. Equal risks count as half. With no pair to compare, the result is NaN.
    Counting these pairs makes a perfect score exactly zero.
    """
    cdef Py_ssize_t i, j, added = 0, removed = 0, n = len(times)
    starts, strata = (np.full(n, -np.inf), np.zeros(n)) if entries is None else entries
    order = np.lexsort((events, -times, strata))
    cdef cnp.ndarray ranks = np.unique(-risks[order], return_inverse=True)[1]
    cdef cnp.ndarray table = np.take([times, events, weights, starts, strata], order, 1)
    cdef cnp.ndarray exits = np.lexsort((-table[3], table[4]))
    cdef cnp.ndarray sums = np.zeros(n + 1), sizes = np.zeros(n + 1, np.intp)
    cdef const Py_ssize_t* rank = <Py_ssize_t*>ranks.data
    cdef const Py_ssize_t* leaving = <Py_ssize_t*>exits.data
    cdef const double* time = <double*>table.data
    cdef const double* event = time + n
    cdef const double* weight = time + 2 * n
    cdef const double* start = time + 3 * n
    cdef const double* stratum = time + 4 * n
    cdef double* tree = <double*>sums.data  # Fenwick's, of the weights at risk
    cdef Py_ssize_t* counts = <Py_ssize_t*>sizes.data
    cdef double pairs = 0, disagreeing = 0
    with nogil:
        for i in range(n):
            if not event[i]:
                continue
            while added < i and (
                time[added] > time[i] or not event[added] or stratum[added] < stratum[i]
            ):
                change(tree, counts, n, rank[added], weight[added], 1)
                added += 1
            while removed < added:
                j = leaving[removed]
                if stratum[j] == stratum[i] and start[j] < time[i]:
                    break
                change(tree, counts, n, rank[j], weight[j], -1)
                removed += 1
            pairs += weight[i] * total_below(tree, n)
            disagreeing += weight[i] * (
                total_below(tree, rank[i]) + total_below(tree, rank[i] + 1)
            ) / 2
    return disagreeing / pairs

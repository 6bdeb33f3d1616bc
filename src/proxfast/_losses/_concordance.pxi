# One minus Harrell's concordance, in O(n log n). The AUC is a special case.


cdef inline double total_below(const double* tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total


def discordance(times, events, weights, risks):
    """Return the weighted share of pairs whose earlier event has the lower risk.

    A row censored at the time of an event outlives it. Equal risks count as half. With
    no pair to compare, the result is NaN. Counting these pairs makes a perfect score
    exactly zero.
    """
    order = np.lexsort((events, -times))
    cdef cnp.ndarray ranks = np.unique(-risks[order], return_inverse=True)[1]
    cdef cnp.ndarray table = np.take([times, events, weights], order, axis=1)
    cdef cnp.ndarray sums = np.zeros(len(order) + 1)
    cdef Py_ssize_t i, node, added = 0, n = len(order)
    cdef const Py_ssize_t* rank = <Py_ssize_t*>ranks.data
    cdef const double* time = <double*>table.data
    cdef const double* event = time + n
    cdef const double* weight = time + 2 * n
    cdef double* tree = <double*>sums.data  # Fenwick's, of the later rows' weights
    cdef double later = 0, pairs = 0, disagreeing = 0
    with nogil:
        for i in range(n):
            if not event[i]:
                continue
            while added < i and (time[added] > time[i] or not event[added]):
                later += weight[added]
                node = rank[added] + 1
                while node <= n:
                    tree[node] += weight[added]
                    node += node & -node
                added += 1
            pairs += weight[i] * later
            disagreeing += weight[i] * (
                total_below(tree, rank[i]) + total_below(tree, rank[i] + 1)
            ) / 2
    return disagreeing / pairs

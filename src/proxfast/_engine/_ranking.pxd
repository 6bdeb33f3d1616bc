"""Pick the items with the highest scores."""


cdef struct Ranked:
    double score
    Py_ssize_t item


cdef inline Py_ssize_t keep_best(
    Ranked* ranked, Py_ssize_t count, Py_ssize_t limit
) noexcept nogil:
    """Move the best `limit` to the front, in any order, and return how many that is."""
    cdef Py_ssize_t i, j, low = 0, high = count - 1
    cdef double pivot
    if count <= limit:
        return count
    while low < high:  # Hoare's selection
        i, j, pivot = low, high, ranked[limit].score
        while i <= j:
            while ranked[i].score > pivot:
                i += 1
            while ranked[j].score < pivot:
                j -= 1
            if i <= j:
                ranked[i], ranked[j] = ranked[j], ranked[i]
                i, j = i + 1, j - 1
        if j < limit:
            low = i
        if limit < i:
            high = j
    return limit


cdef inline void sort_few(Ranked* ranked, Py_ssize_t count) noexcept nogil:
    """Sort by falling score, by insertion."""
    cdef Py_ssize_t i, j
    cdef Ranked moving
    for i in range(1, count):
        moving, j = ranked[i], i
        while j and ranked[j - 1].score < moving.score:
            ranked[j] = ranked[j - 1]
            j -= 1
        ranked[j] = moving

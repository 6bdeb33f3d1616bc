# Some of an operation's columns, as an inner design's, with room for m numbers each.
cdef struct Selection:
    Columns columns
    Py_ssize_t* positions
    Py_ssize_t intercept  # its position, or −1
    double* numbers


cdef int open_selection(Selection* s, Py_ssize_t count, Py_ssize_t m) except -1 nogil:
    s.positions = <Py_ssize_t*>allocate_scratch(8 * count * (3 + m) + 8)
    s.columns.features = s.positions + count
    s.columns.loaded = <double**>(s.positions + 2 * count)
    s.numbers = <double*>(s.positions + 3 * count)
    return 0

# The leaf kernels of total variation, which _core.pyx includes.
#
# Each takes `count` directions at once. Along direction c, the difference at entry i is
# masks[c][i]·(ahead[c][i] − here[c][i]), and flows[c][i] is its multiplier. A mask is
# zero at a border and else one. An entry's directions are joined by the L2 norm.

cdef extern from "<math.h>" nogil:
    float sqrtf(float x)

cdef enum:
    TILE = 256  # entries whose sums over the directions are held at once


cdef inline real inverse_root(real square) noexcept nogil:
    """Return 1/√square, or for float64 up to 3e-14 less.

    A root and a division in float64 would take longer than all the rest of a step.
    """
    cdef real root = <float>1 / sqrtf(<float>square)
    if real is double:
        root *= 1.5 - 0.5 * square * root * root
    return root


cdef void ascend_flows(
    Py_ssize_t n, Py_ssize_t count, const real** here, const real** ahead,
    const float** masks, double step, real** flows,
) noexcept nogil:
    """Add step·differences to the flows, and project each entry's on the unit ball."""
    cdef real[TILE] squares
    cdef Py_ssize_t i, c, k, width
    cdef real flow, one = 1
    if count == 1:
        for i in range(n):
            flow = flows[0][i] + <real>step * masks[0][i] * (ahead[0][i] - here[0][i])
            flow = flow if flow < one else one
            flows[0][i] = flow if flow > -one else -one
        return
    for i from 0 <= i < n by TILE:
        width = min(TILE, n - i)
        for k in range(width):
            squares[k] = 0
        for c in range(count):
            for k in range(i, i + width):
                flow = <real>step * masks[c][k] * (ahead[c][k] - here[c][k])
                flow += flows[c][k]
                flows[c][k] = flow
                squares[k - i] += flow * flow
        for k in range(width):
            squares[k] = squares[k] if squares[k] > one else one
        for k in range(width):
            squares[k] = inverse_root(squares[k])
        for c in range(count):
            for k in range(width):
                flows[c][i + k] *= squares[k]


cdef void follow_flows(
    Py_ssize_t n, Py_ssize_t count, const real* u, const real** flows,
    const real** behind, double share, double weight, real* x, real* beyond,
) noexcept nogil:
    """Move x a share of the way to u + Σ (flows − behind). beyond = x + weight·move."""
    cdef real[TILE] way
    cdef Py_ssize_t i, c, k, width
    cdef real move, moved
    for i from 0 <= i < n by TILE:
        width = min(TILE, n - i)
        for k in range(i, i + width):
            way[k - i] = (u[k] - x[k]) + (flows[0][k] - behind[0][k])
        for c in range(1, count):
            for k in range(i, i + width):
                way[k - i] += flows[c][k] - behind[c][k]
        for k in range(i, i + width):
            move = <real>share * way[k - i]
            moved = x[k] + move
            x[k] = moved
            beyond[k] = moved + <real>weight * move


cdef double variation(
    Py_ssize_t n, Py_ssize_t count, const real** here, const real** ahead,
    const float** masks, const real** flows, double* paired,
) noexcept nogil:
    """Return Σ ‖differences‖. Add Σ flows·differences to paired, if given flows."""
    cdef real[TILE] differences, lengths
    cdef double total = 0
    cdef Py_ssize_t i, c, k, width
    for i from 0 <= i < n by TILE:
        width = min(TILE, n - i)
        for k in range(width):
            lengths[k] = 0
        for c in range(count):
            for k in range(width):
                differences[k] = masks[c][i + k] * (ahead[c][i + k] - here[c][i + k])
                lengths[k] += differences[k] * differences[k]
            if flows != NULL:
                paired[0] += dot(width, flows[c] + i, <const real*>differences)
        for k in range(width):
            lengths[k] = <real>sqrt(lengths[k])
        total += norm_l1(width, <const real*>lengths, <const real*>NULL)
    return total

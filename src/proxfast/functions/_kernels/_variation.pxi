# Total variation along a line, which has a direct method.

from proxfast._native._reductions cimport total
from proxfast._native._simd cimport by_precision
from proxfast.functions._kernels._kernel cimport OperatorKernel


# A stretch of string: the sum of v under it, and its ends' heights above the running
# sum. Held apart, a wide tube leaves no rounding in the sum.
cdef struct Segment:
    double mass, length, start, end


cdef struct Chain:
    Segment* first
    Segment* front
    Segment* back


cdef inline double rise(const Segment* segment) noexcept nogil:
    return segment.mass + (segment.end - segment.start)


cdef inline bint is_flatter(const Segment* a, const Segment* b) noexcept nogil:
    return rise(a) * b.length < rise(b) * a.length


cdef inline void extend(Chain* chain, Segment step, bint convex) noexcept nogil:
    """Add a step, and straighten the chain until it bends one way."""
    cdef Segment* back = chain.back
    while back >= chain.front and (
        is_flatter(&step, back) if convex else is_flatter(back, &step)
    ):
        step.mass, step.length = step.mass + back.mass, step.length + back.length
        step.start = back.start
        back -= 1
    if back < chain.front:  # Starting over keeps the chain in the cache.
        chain.front = chain.first
        back = chain.first - 1
    chain.back = back + 1
    chain.back[0] = step


cdef inline Py_ssize_t emit(
    Chain* chain, Segment* longer, const double* v, double* out
) noexcept nogil:
    """Write the chain's front, take it off `longer`, if any, and return its length."""
    cdef Segment* front = chain.front
    cdef Py_ssize_t i, length = <Py_ssize_t>front.length
    if length > 64:  # A running sum this long has gathered rounding.
        front.mass = total(length, v)
    cdef double slope = rise(front) / front.length
    for i in range(length):
        out[i] = slope
    if longer != NULL:
        longer.mass -= front.mass
        longer.length -= front.length
        longer.start = front.end
    chain.front += 1
    return length


cdef inline double half_width(
    Py_ssize_t i, Py_ssize_t n, double t, const double* weights, double widest
) noexcept nogil:
    if i == n - 1:
        return 0
    return min(t if weights == NULL else t * weights[i], widest)


cdef Py_ssize_t scan(
    Py_ssize_t n, const double* v, double t, const double* weights, double* out,
    double* height,
) noexcept nogil:
    """Write segments while that is cheap. Return how far, and store the height there.

    As in Condat (2013), only the range of slopes that stay in the tube is kept. When it
    closes a segment is final, and what was read beyond its end must be read again.
    """
    cdef Py_ssize_t i, low_end, high_end, end, done = 0, reread = 0
    cdef double widest = 1e300 / n, start = 0, mass, length, width, share
    cdef double low, high, below, above, slope, finish
    while done < n and reread <= 3 * done + n:
        width = half_width(done, n, t, weights, widest)
        mass, length, low_end, high_end = v[done], 1, done, done
        low, high = mass + (-width - start), mass + (width - start)
        i, above = done, high
        for i in range(done + 1, n):
            width = half_width(i, n, t, weights, widest)
            mass, length = mass + v[i], length + 1
            share = 1 / length
            below = (mass + (-width - start)) * share
            above = (mass + (width - start)) * share
            if above < low or below > high:
                break
            low_end = i if below >= low else low_end
            high_end = i if above <= high else high_end
            low, high = max(below, low), min(above, high)
        end, slope = (low_end, low) if above < low else (high_end, high)
        finish = half_width(end, n, t, weights, widest) * (-1 if above < low else 1)
        reread, end = reread + i - end, end + 1
        if end - done > 64:  # A running sum this long has gathered rounding.
            slope = (total(end - done, v + done) + (finish - start)) / (end - done)
        out[done] = slope
        for i in range(done + 1, end):
            out[i] = slope
        done, start = end, finish
    height[0] = start
    return done


cdef class Variation1DKernel(OperatorKernel):
    """The taut string (Davies and Kovac, 2001).

    The running sum of the prox is the shortest path through a tube of half-width t·w
    about the running sum of v. Two chains are the shortest paths to the tube's ceiling
    and floor so far. Where they cross, the one that bends first is final. Every step
    joins a chain once and leaves once, so the worst case is linear. A `scan` is faster
    on rough data but may be quadratic, so it goes first, on a budget.
    """

    cdef const double* weights

    def __init__(self, shape, dtype, double lam, weights):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.weights = <double*>self.hold(weights)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double* jumps = self.scratch(self.size)
        by_precision.gradient_step(self.size - 1, x + 1, 1, x, jumps)
        return by_precision.norm_l1(self.size - 1, jumps, self.weights)

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size
        cdef double top, bottom, width, widest = 1e300 / n
        cdef Py_ssize_t done = scan(n, v, t, self.weights, out, &top)
        if done == n:
            return 0
        cdef Segment* room = <Segment*>self.scratch(4 * (2 * n + 1)) + 1
        cdef Chain ceiling = Chain(room, room, room - 1)
        cdef Chain floor = Chain(room + n, room + n, room + n - 1)
        bottom = top
        for i in range(done, n):
            width = half_width(i, n, t, self.weights, widest)
            extend(&ceiling, Segment(v[i], 1, top, width), True)
            extend(&floor, Segment(v[i], 1, bottom, -width), False)
            top, bottom = width, -width
            while is_flatter(ceiling.front, floor.front):
                if ceiling.front.length < floor.front.length:
                    done += emit(&ceiling, floor.front, v + done, out + done)
                elif floor.front.length < ceiling.front.length:
                    done += emit(&floor, ceiling.front, v + done, out + done)
                else:
                    break
        while ceiling.front <= ceiling.back:
            done += emit(&ceiling, NULL, v + done, out + done)
        return 0

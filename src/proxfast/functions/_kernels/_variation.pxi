# Kernels of total variation: direct along a line, and iterative on an image.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from proxfast._native._reductions cimport total
from proxfast._native._simd cimport by_precision
from proxfast._runtime._interrupt cimport poll_signals
from proxfast.functions._kernels._kernel cimport OperatorKernel, clamp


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


cdef class Variation1DKernel(OperatorKernel):
    """The taut string (Davies and Kovac, 2001).

    The running sum of the prox is the shortest path through a tube of half-width t·w
    about the running sum of v. Two chains are the shortest paths to the tube's ceiling
    and floor so far. Where they cross, the one that bends first is final. Every step
    joins a chain once and leaves once, so the worst case is linear.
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
        cdef Py_ssize_t i, n = self.size, done = 0
        cdef Segment* room = <Segment*>self.scratch(4 * (2 * n + 1)) + 1
        cdef Chain ceiling = Chain(room, room, room - 1)
        cdef Chain floor = Chain(room + n, room + n, room + n - 1)
        cdef double before, width = 0, widest = 1e300 / n
        for i in range(n):
            before, width = width, 0
            if i < n - 1:
                width = min(t if self.weights == NULL else t * self.weights[i], widest)
            extend(&ceiling, Segment(v[i], 1, before, width), True)
            extend(&floor, Segment(v[i], 1, -before, -width), False)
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


cdef enum:
    STEPS_PER_GAP = 10


cdef class Variation2DKernel(OperatorKernel):
    """FISTA on the dual (Beck and Teboulle, 2009), with restarts, a row at a time.

    In units of t the prox is u + div p, for a field p of at most unit size. A row of
    a field is a zero, the flows to the right, and the flows down. A row of zeros comes
    first. The field of one call starts the next.
    """

    cdef Py_ssize_t rows, columns, stride, max_iter, least_steps
    cdef bint isotropic
    cdef double tol
    cdef double* field
    cdef double* ahead  # the field with momentum
    cdef double* u
    cdef double* line
    cdef double* next_line
    cdef double* flows

    def __init__(
        self, shape, dtype, double lam, bint isotropic, double tol, Py_ssize_t max_iter
    ):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.rows, self.columns = shape
        self.stride = 2 * self.columns + 1
        self.isotropic, self.tol, self.max_iter = isotropic, tol, max_iter
        self.line = self.doubles(NULL, self.columns)
        self.next_line = self.doubles(NULL, self.columns)
        self.flows = self.doubles(NULL, self.stride)

    cdef void differences(self, const double* line, const double* below) noexcept nogil:
        """Write a row of the image's gradient in `flows`."""
        cdef Py_ssize_t n = self.columns
        self.flows[0] = self.flows[n] = 0
        by_precision.gradient_step(n - 1, line + 1, 1, line, self.flows + 1)
        by_precision.gradient_step(n, below, 1, line, self.flows + 1 + n)

    cdef double variation_of_flows(self) noexcept nogil:
        """Return the variation of the row whose gradient is in `flows`, using it up."""
        cdef Py_ssize_t j, n = self.columns
        cdef double* right = self.flows + 1
        if not self.isotropic:
            return by_precision.norm_l1(2 * n, right, NULL)
        for j in range(n):
            right[j] = sqrt(right[j] * right[j] + right[n + j] * right[n + j])
        return total(n, right)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t i, n = self.columns
        cdef double value = 0, unit = max(self.norm, 1e-300)
        for i in range(self.rows):
            self.differences(x + i * n, x + min(i + 1, self.rows - 1) * n)
            by_precision.scale(self.stride, 1 / unit, self.flows, self.flows)
            value += self.variation_of_flows()
        return value * unit

    cdef void add_divergence(
        self, const double* image, double factor, const double* field, Py_ssize_t i,
        double* out,
    ) noexcept nogil:
        """Write row i of image + factor·div(field)."""
        cdef Py_ssize_t j, n = self.columns
        cdef const double* right = field + (i + 1) * self.stride + 1
        cdef const double* down = right + n
        cdef const double* above = down - self.stride
        image += i * n
        for j in range(n):
            out[j] = image[j] + factor * (
                (right[j] - right[j - 1]) + (down[j] - above[j])
            )

    cdef void primal_gradient(self, const double* field, Py_ssize_t i) noexcept nogil:
        """Write row i of the gradient of u + div(field). Rows must come in order."""
        if i == 0:
            self.add_divergence(self.u, 1, field, 0, self.next_line)
        self.line, self.next_line = self.next_line, self.line
        if i + 1 == self.rows:
            self.differences(self.line, self.line)
        else:
            self.add_divergence(self.u, 1, field, i + 1, self.next_line)
            self.differences(self.line, self.next_line)

    cdef double ascend(self, double momentum) noexcept nogil:
        """Take a step, and return how much it went against the momentum."""
        cdef Py_ssize_t i, j, n = self.columns, stride = self.stride
        cdef double* flows = self.flows
        cdef double* field
        cdef double* ahead
        cdef double shrink, opposition = 0
        for i in range(self.rows):
            field, ahead = self.field + (i + 1) * stride, self.ahead + (i + 1) * stride
            self.primal_gradient(self.ahead, i)
            by_precision.gradient_step(stride, ahead, -0.125, flows, flows)
            if self.isotropic:
                for j in range(1, n + 1):
                    shrink = flows[j] * flows[j] + flows[n + j] * flows[n + j]
                    shrink = 1 / sqrt(max(shrink, 1))
                    flows[j], flows[n + j] = shrink * flows[j], shrink * flows[n + j]
            else:
                for j in range(stride):
                    flows[j] = clamp(flows[j], -1, 1)
            opposition += by_precision.momentum_opposition(stride, ahead, flows, field)
            by_precision.momentum(stride, flows, momentum, field, ahead)
            memcpy(field, flows, stride * sizeof(double))
        return opposition

    cdef double relative_gap(self) noexcept nogil:
        cdef Py_ssize_t i, n = self.columns
        cdef double variation = 0, paired = 0, moved = 0
        for i in range(self.rows):
            self.primal_gradient(self.field, i)
            moved += by_precision.distance(n, self.line, self.u + i * n) ** 2
            paired += by_precision.dot(
                self.stride, self.flows, self.field + (i + 1) * self.stride
            )
            variation += self.variation_of_flows()
        return (variation - paired) / (variation + moved / 2)

    cdef int solve_dual(self) except -1 nogil:
        cdef double gap = self.relative_gap(), speed = 1, last, next_poll = 0
        cdef Py_ssize_t steps = 0
        memcpy(self.ahead, self.field, (self.rows + 1) * self.stride * sizeof(double))
        # A solver needs a prox that varies smoothly and grows ever more exact, so each
        # call takes more steps than the last, whatever the gap.
        while gap > self.tol or (steps < self.least_steps and gap > 1e-15):
            if steps >= self.max_iter:
                with gil:
                    raise ValueError(
                        f"the prox of TotalVariation2D reached max_iter={steps} with a "
                        f"gap of {gap:.2g}, above tol={self.tol:g}; raise either one"
                    )
            poll_signals(&next_poll)
            last, speed = speed, (1 + sqrt(1 + 4 * speed * speed)) / 2
            if self.ascend((last - 1) / speed) > 0:
                speed = 1
            steps += 1
            if steps % STEPS_PER_GAP == 0 or steps == self.max_iter:
                gap = self.relative_gap()
        self.least_steps = min(max(self.least_steps + 2, 20), 1000, self.max_iter)
        return 0

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size, field_size = (self.rows + 1) * self.stride
        if self.field == NULL:
            self.u = self.doubles(NULL, n)
            self.ahead = self.doubles(NULL, field_size)
            self.field = self.doubles(NULL, field_size)
            memset(self.field, 0, field_size * sizeof(double))
        cdef double mean = total(n, v) / n
        for i in range(n):
            self.u[i] = v[i] - mean
        cdef double mass = by_precision.norm_l1(n, self.u, NULL)
        if t >= mass:  # Flows along any spanning tree can level the image.
            for i in range(n):
                out[i] = mean
            return 0
        # A step this short moves nothing, and its units would overflow.
        t = max(t, 1e-100 * mass)
        for i in range(n):
            self.u[i] /= t
        self.solve_dual()
        for i in range(self.rows):
            self.add_divergence(v, t, self.field, i, out + i * self.columns)
        return 0

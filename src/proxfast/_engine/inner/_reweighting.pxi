# A stationary point of the quadratic model plus a concave penalty.
#
# A round solves the weighted lasso that touches the penalty, on the factor of the round
# before, and so lowers the objective. Rounds alone converge linearly, and ever more
# slowly as the penalty's concavity nears the loss's curvature. But once the signs have
# settled, a round's move is the gradient preconditioned by the Gram matrix. So each is
# followed by a search in the plane of that move and the last, which makes the rounds
# conjugate gradients, and takes them straight out of a saddle.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, isfinite
from libc.string cimport memset

from proxfast._engine.inner._solver cimport Outcome
from proxfast._engine.penalties._terms cimport is_smooth_at

# Rounds that move by mere rounding and get no closer, after which the engine refines.
cdef int MAX_IDLE_ROUNDS = 8
# Below this squared sine, two moves are too nearly parallel to span a plane.
cdef double PARALLEL = 1e-8
# Along a null direction, rounding leaves less curvature than this.
cdef double LEAST_CURVATURE = 1e-12


# A change of the coefficients, and the change of the correlations that it causes.
cdef struct Move:
    double* step
    double* image


cdef class Reweighting(EntrywiseSolver):
    cdef FoldedConcave concave
    cdef double returned_mass  # ‖b‖₁ after the last solve
    # Per slot, in one buffer.
    cdef double* pull  # the objective's gradient after a round, negated
    cdef Move latest, earlier, ray
    cdef Interval* bent  # the lengths along the ray between which the slope falls

    def __init__(self, model, FoldedConcave penalty not None, tol):
        super().__init__(model, penalty, tol)
        self.concave = penalty

    cdef void reset(self) noexcept nogil:
        EntrywiseSolver.reset(self)
        self.returned_mass, self.concave.is_held = -1, False

    cdef int solve(
        self, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
    ) except -1 nogil:
        cdef double excess, least_excess = INFINITY, mass = mass_of(self)
        cdef double slack = max(0.1 * self.slack, looseness)
        cdef int idle = 0
        # Newton's method has cut the last answer short, so it may have lain beyond a
        # hill. The move of a single round goes downhill all the way.
        cdef bint once = not self.model.is_exact() and mass != self.returned_mass
        lay_out(self)
        self.insist_on_exact = True  # since many rounds share a factor
        self.concave.touch(self.ws.coef)
        out[0] = Outcome(0, False, self.slack, 0)
        while True:
            solve_tangent(self, noise, looseness, max_steps, out)
            excess = self.penalty.excess(self.pull, slack, noise * self.noise_share)
            if excess <= 1 or once or idle == MAX_IDLE_ROUNDS or not out.finished:
                break
            if out.steps >= max_steps:
                out.finished = False
                break
            if find_image(self) <= DBL_EPSILON * (1 + mass) ** 2:
                idle += not excess < least_excess
            least_excess = min(least_excess, excess)
            search_plane(self)
        self.returned_mass = mass_of(self)
        return 0


cdef double mass_of(Reweighting s) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t slot
    for slot in range(s.ws.size):
        total += fabs(s.ws.coef[slot])
    return total


cdef int lay_out(Reweighting s) except -1 nogil:
    cdef Py_ssize_t size = s.ws.size
    s.pull = s.doubles(s.pull, 9 * size + 1)
    s.latest = Move(s.pull + size, s.pull + 2 * size)
    s.earlier = Move(s.pull + 3 * size, s.pull + 4 * size)
    s.ray = Move(s.pull + 5 * size, s.pull + 6 * size)
    s.bent = <Interval*>(s.pull + 7 * size)
    forget_earlier(s)
    return 0


cdef inline void forget_earlier(Reweighting s) noexcept nogil:
    memset(s.earlier.step, 0, s.ws.size * sizeof(double))
    memset(s.earlier.image, 0, s.ws.size * sizeof(double))


cdef int solve_tangent(
    Reweighting s, double noise, double looseness, Py_ssize_t max_steps, Outcome* out
) except -1 nogil:
    """Solve the weighted lasso, touch at its solution, and add the work to `out`."""
    cdef Py_ssize_t slot
    cdef Outcome own
    cdef double b
    for slot in range(s.ws.size):
        s.latest.step[slot], s.pull[slot] = s.ws.coef[slot], s.penalty.terms[slot].lam
    s.concave.is_held = True
    EntrywiseSolver.solve(s, noise, looseness, max_steps - out.steps, &own)
    s.concave.is_held = False
    out[0] = Outcome(
        out.steps + own.steps, own.finished, own.slack, out.cost + own.cost
    )
    s.concave.touch(s.ws.coef)
    for slot in range(s.ws.size):
        b = s.ws.coef[slot]
        s.latest.step[slot] = b - s.latest.step[slot]
        # The old slope balanced the correlation. At zero the new one is no smaller.
        s.pull[slot] -= s.penalty.terms[slot].lam
        s.pull[slot] *= (b > 0) - (b < 0)
    return 0


cdef double find_image(Reweighting s) except? -1 nogil:
    """Complete the latest move, and return the loss's curvature along it."""
    cdef bint by_gram = s.ws.design.works_by_gram or s.model.n_gram == s.ws.size
    cdef double curvature = 0
    cdef Py_ssize_t slot
    if by_gram:
        s.model.complete_gram()
    memset(s.latest.image, 0, s.ws.size * sizeof(double))
    s.model.subtract_product(s.latest.step, by_gram, s.latest.image)
    for slot in range(s.ws.size):
        curvature -= s.latest.step[slot] * s.latest.image[slot]
    return curvature


cdef void search_plane(Reweighting s) noexcept nogil:
    """Go on downhill from a round's solution, without leaving its signs."""
    cdef Py_ssize_t slot
    cdef double length
    for slot in range(s.ws.size):
        if not is_smooth_at(s.penalty.terms + slot, s.ws.coef[slot]):
            if s.latest.step[slot]:
                forget_earlier(s)
                return
            if s.earlier.step[slot]:
                forget_earlier(s)
    aim_ray(s)
    length = follow_ray(s)
    for slot in range(s.ws.size):
        s.earlier.step[slot] = s.latest.step[slot] + length * s.ray.step[slot]
        s.earlier.image[slot] = s.latest.image[slot] + length * s.ray.image[slot]
    s.concave.touch(s.ws.coef)


cdef void aim_ray(Reweighting s) noexcept nogil:
    """Point at the plane's minimum, or along its negative curvature if it has none."""
    # The Hessian and the pull in the basis of u, the latest move, and v, the earlier.
    cdef double uu = 0, uv = 0, vv = 0, pull_u = 0, pull_v = 0, u, v, diagonal
    cdef double of_u = 1, of_v = 0
    cdef Py_ssize_t slot
    cdef Interval sizes
    for slot in range(s.ws.size):
        u, v = s.latest.step[slot], s.earlier.step[slot]
        diagonal, sizes = s.penalty.terms[slot].ridge, s.concave.bent_sizes(slot)
        if sizes.low < fabs(s.ws.coef[slot]) < sizes.high:
            diagonal -= s.concave.concavity(slot)
        uu += u * (diagonal * u - s.latest.image[slot])
        uv += v * (diagonal * u - s.latest.image[slot])
        vv += v * (diagonal * v - s.earlier.image[slot])
        pull_u, pull_v = pull_u + u * s.pull[slot], pull_v + v * s.pull[slot]
    cdef double share = uv / vv if vv > 0 else 0
    cdef double conjugate = uu - share * uv  # the curvature along u − share·v
    if vv > 0 and fabs(conjugate) > PARALLEL * fabs(uu):
        of_v = -share
        if conjugate > 0:
            of_u = (pull_u - share * pull_v) / conjugate
            of_v = pull_v / vv - share * of_u
    if of_u * pull_u + of_v * pull_v < 0:
        of_u, of_v = -of_u, -of_v
    for slot in range(s.ws.size):
        s.ray.step[slot] = of_u * s.latest.step[slot] + of_v * s.earlier.step[slot]
        s.ray.image[slot] = of_u * s.latest.image[slot] + of_v * s.earlier.image[slot]


cdef inline double end_ahead(Reweighting s, Py_ssize_t slot) noexcept nogil:
    """Return the bound, or the kink at zero, that the ray takes a coefficient to."""
    cdef Term* h = s.penalty.terms + slot
    cdef bint has_kink = s.concave.foldings[slot].level > 0
    if s.ray.step[slot] > 0:
        return min(h.upper, 0) if has_kink and s.ws.coef[slot] < 0 else h.upper
    return max(h.lower, 0) if has_kink and s.ws.coef[slot] > 0 else h.lower


cdef double follow_ray(Reweighting s) noexcept nogil:
    """Move to the first minimum along the ray, and return its length."""
    cdef double pull = 0, convex = 0, squares = 0, longest = INFINITY
    cdef double b, d, outward, first, second, length
    cdef Py_ssize_t slot
    cdef Interval sizes
    for slot in range(s.ws.size):
        b, d = s.ws.coef[slot], s.ray.step[slot]
        s.bent[slot] = Interval(0, 0)
        if d == 0:
            continue
        pull, squares = pull + d * s.pull[slot], squares + d * d
        convex += d * (s.penalty.terms[slot].ridge * d - s.ray.image[slot])
        longest = min(longest, (end_ahead(s, slot) - b) / d)
        sizes, outward = s.concave.bent_sizes(slot), d * copysign(1, b)
        first = (sizes.low - fabs(b)) / outward
        second = (sizes.high - fabs(b)) / outward
        s.bent[slot] = Interval(min(first, second), max(first, second))
    convex = max(convex, LEAST_CURVATURE * s.model.typical_curvature() * squares)
    if not (pull > 0 and convex > 0 and isfinite(pull + convex)):
        return 0
    length = first_minimum(s, pull, convex, longest)
    for slot in range(s.ws.size):
        b, d = s.ws.coef[slot], s.ray.step[slot]
        if d != 0:
            first = end_ahead(s, slot)
            second = b + length * d
            if length >= (first - b) / d or (second - first) * d >= 0:
                second = first
            s.ws.coef[slot] = second
    return length


cdef double first_minimum(
    Reweighting s, double pull, double convex, double longest
) noexcept nogil:
    """Walk the pieces of the ray, on each of which the objective is a parabola."""
    cdef double curvature, end, length = 0
    cdef Py_ssize_t slot
    while length < longest:
        curvature, end = convex, longest
        for slot in range(s.ws.size):
            if length < s.bent[slot].low:
                end = min(end, s.bent[slot].low)
            elif length < s.bent[slot].high:
                end = min(end, s.bent[slot].high)
                curvature -= s.concave.concavity(slot) * s.ray.step[slot] ** 2
        if curvature > 0 and pull <= curvature * (end - length):
            return length + pull / curvature
        if end == INFINITY:
            break
        pull, length = pull - curvature * (end - length), end
    return length

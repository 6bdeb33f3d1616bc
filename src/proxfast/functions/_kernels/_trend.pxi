# The prox of trend filtering, min ½‖x − v‖² + t·‖Dx‖₁ for differences D of order m.
#
# Its conditions are x + Dᵀu = v and |u| ≤ t, with u = t·sign(z) wherever z = Dx is not
# zero. Between knots L points apart D has condition Lᵐ, so no factorisation that holds
# its stencil is accurate. Here z is a variable, x is its m-fold running sum, and
# each solve is for a correction to x and u.

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memcpy, memset

from proxfast._native._simd cimport by_precision
from proxfast._runtime._interrupt cimport poll_signals
from proxfast.functions._kernels._kernel cimport OperatorKernel, clamp


cdef enum:
    MOST_DIFFERENCES = 4
    MOST_NEWTON_STEPS = 300
    KNOT_ROUNDS = 4  # corrections to a guess at the knots, before it is given up

cdef double TREND_GAP = 1e-12  # relative to the objective
cdef double FREE = 1e100  # the compliance of a knot, which is as good as infinite


# A state holds x and its backward differences. As types, their sizes are known to the
# compiler, which unrolls the loops over them.
cdef struct Line:
    double[2] entries

cdef struct Parabola:
    double[3] entries

cdef struct Cubic:
    double[4] entries

ctypedef fused Piece:
    Line
    Parabola
    Cubic


# The equations x + Dᵀ(u + du) = v and Dx = z = offset + compliance·du. Entry i of z
# is the difference that ends at xᵢ. The first m are zero: they continue the
# first piece back to a state before x, which is free.
cdef struct Smoothing:
    Py_ssize_t n
    double* v
    double* u
    double* offset
    double* compliance
    double* x
    double* du
    double* gains


cdef void smooth_pieces(Piece* _kind, const Smoothing* system) noexcept nogil:
    """Solve for x and du by a square-root information filter.

    Going backwards, the cost of the points to come is Σ ½·weightⱼ·yⱼ² − pullⱼ·yⱼ, where
    y = rows·state and `rows` is unit lower triangular. A point then touches only the
    first term, and z only the last. A step back adds each column to the next, and a
    rotation without square roots (Gentleman, 1973) restores the triangle. No weight is
    ever a difference, so all keep their digits.
    """
    cdef Py_ssize_t i, j, k, m = sizeof(Piece) // sizeof(double), last = m - 1
    cdef double[MOST_DIFFERENCES][MOST_DIFFERENCES] rows
    cdef double[MOST_DIFFERENCES] weight, pull, state, later
    cdef double pivot, merged, upper, lower, above, give, du, push
    cdef double* gains
    for j in range(m):
        weight[j] = pull[j] = later[j] = 0
        for k in range(m):
            rows[j][k] = j == k
    for i in range(system.n - 1, -1, -1):
        # Dᵀu, one difference at a time: those of close numbers are exact.
        push = system.u[i]
        for j in range(m):
            push, later[j] = push - later[j], push
        weight[0] += 1
        pull[0] += system.v[i] - push
        for j in range(last):
            pivot = 1 + rows[j + 1][j]
            merged = weight[j] + weight[j + 1] * pivot * pivot
            upper, lower = weight[j] / merged, weight[j + 1] * pivot / merged
            weight[j], weight[j + 1] = upper * weight[j + 1], merged
            above = pull[j]
            pull[j] = lower * above - upper * pull[j + 1]
            pull[j + 1] = above + pivot * pull[j + 1]
            for k in range(j):
                above = rows[j][k]
                rows[j][k] = pivot * above - rows[j + 1][k]
                rows[j + 1][k] = upper * above + lower * rows[j + 1][k]
            rows[j + 1][j] = upper + lower * rows[j + 1][j]
            for k in range(j + 2, m):
                rows[k][j + 1] += rows[k][j]
        give = 1 / (1 + system.compliance[i] * weight[last])
        du = give * (pull[last] - weight[last] * system.offset[i])
        weight[last] *= give
        pull[last] = du
        system.du[i], gains = du, system.gains + i * m
        for k in range(m):
            gains[k] = weight[last] * rows[last][k]
    for j in range(m):
        state[j] = pull[j] / weight[j]
        for k in range(j):
            state[j] -= rows[j][k] * state[k]
    for i in range(system.n):
        du, gains = system.du[i], system.gains + i * m
        for k in range(last, -1, -1):
            du -= gains[k] * state[k]
        state[last] += system.offset[i] + system.compliance[i] * du
        for k in range(last - 1, -1, -1):
            state[k] += state[k + 1]
        system.x[i], system.du[i] = state[0], du


# One side of |u| ≤ t: the slack t ∓ u, and its multiplier, which is that part of z.
cdef struct Side:
    double* slack
    double* part
    double* target  # for their product
    double* growth  # of the part in a full step, as a share of it


cdef class TrendKernel(OperatorKernel):
    """An interior-point method (Kim, Koh, Boyd and Gorinevsky, 2009) on that filter.

    Its steps are Mehrotra's. Once they show the knots, one solve with those gives the
    exact point. The knots of one call are the first guess of the next.
    """

    cdef readonly Py_ssize_t solves
    cdef Py_ssize_t m
    cdef Smoothing system
    cdef Side[2] sides
    cdef double* base  # z at the iterate, whose residual is the system's v
    cdef double* signs  # of z at the knots, and zero between them
    cdef double t, objective, next_poll
    cdef bint is_warm

    def __init__(self, shape, dtype, double lam, Py_ssize_t order):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.m = order + 1

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t i, _level, n = self.size
        cdef double* z = self.scratch(n)
        memcpy(z, x, n * sizeof(double))
        for _level in range(min(self.m, n)):
            n -= 1
            for i in range(n):
                z[i] = z[i + 1] - z[i]
        return by_precision.norm_l1(n, z, NULL)

    cdef double* zeros(self, Py_ssize_t width=1) except NULL nogil:
        cdef double* room = self.doubles(NULL, width * self.size)
        return <double*>memset(room, 0, width * self.size * sizeof(double))

    cdef int reserve(self) except -1 nogil:
        cdef Py_ssize_t i
        self.system = Smoothing(
            self.size, self.zeros(), self.zeros(), self.zeros(), self.zeros(),
            self.zeros(), self.zeros(), self.zeros(self.m),
        )
        for i in range(2):
            self.sides[i] = Side(self.zeros(), self.zeros(), self.zeros(), self.zeros())
        self.base, self.signs = self.zeros(), self.zeros()
        return 0

    cdef int smooth(self) except -1 nogil:
        poll_signals(&self.next_poll)
        self.solves += 1
        if self.m == 2:
            smooth_pieces(<Line*>NULL, &self.system)
        elif self.m == 3:
            smooth_pieces(<Parabola*>NULL, &self.system)
        else:
            smooth_pieces(<Cubic*>NULL, &self.system)
        return 0

    cdef int fit_knots(self) except -1 nogil:
        """Solve with the knots in `signs`, from the last solve's u."""
        cdef Smoothing system = self.system
        cdef Py_ssize_t i
        cdef double sign, t = self.t
        for i in range(self.m, system.n):
            sign = self.signs[i]
            system.u[i] = t * sign if sign else clamp(system.u[i] + system.du[i], -t, t)
            system.offset[i], system.compliance[i] = -self.base[i], FREE * fabs(sign)
        return self.smooth()

    cdef double fit_polynomial(self) except -1 nogil:
        """Solve with no knots, and return the least t at which that is the prox."""
        cdef Smoothing system = self.system
        cdef Py_ssize_t i
        cdef double largest = 0
        for i in range(system.n):
            self.base[i] = system.u[i] = system.offset[i] = system.compliance[i] = 0
        self.smooth()
        for i in range(self.m, system.n):
            largest = max(largest, fabs(system.du[i]))
        return largest

    cdef void move(self, double length) noexcept nogil:
        """Take the iterate part of the way to the last solve, which stays as it is.

        Later solves then round only what is left to do.
        """
        cdef Smoothing system = self.system
        cdef Py_ssize_t i
        cdef double dz
        for i in range(self.m, system.n):
            dz = length * (system.offset[i] + system.compliance[i] * system.du[i])
            self.base[i] += dz
            system.offset[i] -= dz
        by_precision.gradient_step(system.n, system.v, length, system.x, system.v)
        by_precision.scale(system.n, 1 - length, system.x, system.x)

    cdef double relative_gap(self) noexcept nogil:
        """Return the duality gap of the last solve, with u shrunk into its box."""
        cdef Smoothing system = self.system
        cdef Py_ssize_t i
        cdef double u, z, t = self.t, largest = t, variation = 0, unpaired = 0
        for i in range(self.m, system.n):
            u = system.u[i] + system.du[i]
            z = (self.base[i] + system.offset[i]) + system.compliance[i] * system.du[i]
            largest = max(largest, fabs(u))
            variation += t * fabs(z)
            unpaired += t * fabs(z) - u * z
        cdef double moved = by_precision.distance(system.n, system.x, system.v)
        cdef double excess = 1 - t / largest
        self.objective = variation + moved * moved / 2
        return (
            unpaired + excess * (variation - unpaired) + (excess * moved) ** 2 / 2
        ) / self.objective

    cdef bint is_solved(self) noexcept nogil:
        """Return whether the gap is closed, by a move too short to bring rounding."""
        cdef double gap = self.relative_gap()
        cdef double move = by_precision.distance(self.size, self.system.x, NULL)
        return gap + move * move / self.objective <= TREND_GAP

    cdef void correct_knots(self) noexcept nogil:
        """Drop knots of the wrong sign, and add one where u has left its box."""
        cdef double* u = self.system.u
        cdef double* du = self.system.du
        cdef Py_ssize_t peak, i = self.m
        cdef double sign
        while i < self.size:
            peak, i = i, i + 1
            if self.signs[peak] * du[peak] < 0:
                self.signs[peak] = 0
            elif fabs(u[peak] + du[peak]) > self.t:
                sign = copysign(1, u[peak] + du[peak])
                while i < self.size and sign * (u[i] + du[i]) > self.t:
                    if sign * (u[i] + du[i]) > sign * (u[peak] + du[peak]):
                        peak = i
                    i += 1
                self.signs[peak] = sign

    cdef bint settle_knots(self) except -1 nogil:
        """Improve the guess at the knots, and return whether that gave the solution."""
        cdef Py_ssize_t _round
        for _round in range(KNOT_ROUNDS):
            self.fit_knots()
            if self.relative_gap() <= sqrt(TREND_GAP):  # worth refining
                self.move(1)
                self.fit_knots()
                if self.is_solved():
                    return True
            self.correct_knots()
        return False

    cdef double newton_step(self) except -1 nogil:
        """Head for the sides' targets. Return 1 / the length that meets a boundary."""
        cdef Smoothing system = self.system
        cdef Side up = self.sides[0], down = self.sides[1]
        cdef Py_ssize_t i
        cdef double rise, fall, steepest = 1e-3
        for i in range(self.m, system.n):
            rise, fall = 1 / up.slack[i], 1 / down.slack[i]
            system.u[i] = (down.slack[i] - up.slack[i]) / 2
            system.offset[i] = up.target[i] * rise - down.target[i] * fall
            system.offset[i] -= self.base[i]
            system.compliance[i] = up.part[i] * rise + down.part[i] * fall
        self.smooth()
        for i in range(self.m, system.n):
            rise, fall = system.du[i] / up.slack[i], -system.du[i] / down.slack[i]
            up.growth[i] = up.target[i] / (up.part[i] * up.slack[i]) - 1 + rise
            down.growth[i] = down.target[i] / (down.part[i] * down.slack[i]) - 1 + fall
            steepest = max(steepest, max(rise, fall, -up.growth[i], -down.growth[i]))
        return steepest

    cdef double complementarity(self, double length) noexcept nogil:
        """Return the sum of slack·part after a step of this length."""
        cdef Side up = self.sides[0], down = self.sides[1]
        cdef Py_ssize_t i
        cdef double move, total = 0
        for i in range(self.m, self.size):
            move = length * self.system.du[i]
            total += (
                (up.slack[i] - move) * up.part[i] * (1 + length * up.growth[i])
                + (down.slack[i] + move) * down.part[i] * (1 + length * down.growth[i])
            )
        return total

    cdef double advance(self, double products) except -1 nogil:
        """Predict, correct and step, and return the new complementarity."""
        cdef Side up = self.sides[0], down = self.sides[1]
        cdef Py_ssize_t i, n = self.size
        cdef double* du = self.system.du
        cdef double move
        memset(up.target, 0, n * sizeof(double))
        memset(down.target, 0, n * sizeof(double))
        cdef double length = min(1, 1 / self.newton_step())
        cdef double centring = (self.complementarity(length) / products) ** 2
        cdef double centre = max(centring, 1e-4) * products / (2 * (n - self.m))
        for i in range(self.m, n):
            move = length * du[i]
            up.target[i] = centre + move * up.part[i] * up.growth[i]
            down.target[i] = centre - move * down.part[i] * down.growth[i]
        # Knots travel slowly once the iterate is close to a boundary.
        length = min(1, (0.99 if centring < 0.01 else 0.9) / self.newton_step())
        products = self.complementarity(length)
        for i in range(self.m, n):
            # At a knot the slack vanishes faster than the part (Tapia's indicator).
            self.signs[i] = (
                (du[i] > -up.growth[i] * up.slack[i])
                - (du[i] < down.growth[i] * down.slack[i])
            )
            up.slack[i] -= length * du[i]
            down.slack[i] += length * du[i]
            up.part[i] *= 1 + length * up.growth[i]
            down.part[i] *= 1 + length * down.growth[i]
        self.move(length)
        return products

    cdef int follow_central_path(self) except -1 nogil:
        cdef Py_ssize_t i, side, _step, n = self.size
        cdef double next_try = 1e-8
        # The objective at the better of x = 0 and x = v sets the scale.
        cdef double products = min(
            by_precision.dot(n, self.system.v, self.system.v) / 2,
            self.t * self.evaluate(self.system.v),
        )
        for side in range(2):
            for i in range(self.m, n):
                self.sides[side].slack[i] = self.t
                self.sides[side].part[i] = products / (2 * (n - self.m)) / self.t
        for _step in range(MOST_NEWTON_STEPS):
            products = self.advance(products)
            # Where the knots are degenerate, the iterate itself has to do.
            if self.is_solved() and next_try < TREND_GAP:
                return 0
            if products <= next_try * self.objective:
                next_try = products / self.objective / 100
                if self.settle_knots():
                    return 0
        with gil:
            raise ValueError(
                f"the prox of TrendFilter stalled above a relative gap of {TREND_GAP:g}"
            )

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef Py_ssize_t i, n = self.size
        cdef double unit = self.norm / sqrt(n)
        # No entry moves by more than 2ᵐ·t, which may be less than v's rounding.
        if n <= self.m or unit == 0 or t * (1 << self.m) < DBL_EPSILON * unit:
            by_precision.scale(n, 1, v, out)
            return 0
        if self.signs == NULL:
            self.reserve()
        cdef Smoothing system = self.system
        self.t = min(t / unit, 1e100)
        for i in range(n):
            system.v[i] = v[i] / unit
        if self.fit_polynomial() > self.t:
            self.move(1)
            if not (self.is_warm and self.settle_knots()):
                self.follow_central_path()
            self.is_warm = True
        for i in range(n):
            out[i] = v[i] - unit * (system.v[i] - system.x[i])
        return 0

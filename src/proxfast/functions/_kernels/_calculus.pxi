# Kernels that make one function out of others, in the precision of the solve.

from libc.math cimport fabs, isfinite, pow, sqrt
from libc.string cimport memset

from proxfast._linear_maps._maps cimport LinearMap
from proxfast._native._tables cimport VectorOps
from proxfast.functions._kernels._kernel cimport Kernel

# Enough to cross the range of float64, at nine digits a pass, and then to settle.
cdef int MAX_REFINEMENTS = 60


cdef class ZeroKernel(Kernel):
    def __init__(self, shape, dtype):
        Kernel.__init__(self, shape, dtype)
        self.screens_input = True

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = 0
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        memset(out, 0, self.size * self.ops.itemsize)
        return 0 if value == NULL else self.value(out, value)

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        self.met_non_finite = self.ops.scale_and_screen(self.size, 1, v, out) != 0
        return 0 if value == NULL else self.value(out, value)


cdef class RuleKernel(Kernel):
    cdef Kernel inner
    cdef void* room

    def __init__(self, Kernel inner not None):
        Kernel.__init__(self, inner.shape, inner.dtype)
        self.inner = inner

    cdef double follow(self, double residual) noexcept nogil:
        return self.inner.follow(residual)

    cdef void* scratch(self) except NULL nogil:
        self.room = self.grow(self.room, self.size * self.ops.itemsize)
        return self.room


cdef class AdjustedKernel(RuleKernel):
    """factor·f(x) + slope·x + (rho/2)·‖x − centre‖² + constant. None is zero."""

    cdef double factor, rho, constant
    cdef const void* slope
    cdef const void* centre

    def __init__(
        self, Kernel inner, double factor=1, slope=None, double rho=0, centre=None,
        double constant=0,
    ):
        RuleKernel.__init__(self, inner)
        self.factor, self.rho, self.constant = factor, rho, constant
        self.slope, self.centre = self.hold(slope), self.hold(centre)

    cdef double adjusted(self, const void* x, double value) noexcept nogil:
        cdef double distance
        value = self.factor * value + self.constant
        if self.slope != NULL:
            value += self.ops.dot(self.size, self.slope, x)
        if self.rho:
            distance = self.ops.distance(self.size, x, self.centre)
            value += 0.5 * self.rho * distance * distance
        return value

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.adjusted(x, self.inner.value_within(x, self.slack))
        return 0

    cdef void add_pull(self, double weight, void* out) noexcept nogil:
        """out += weight·(rho·centre − slope)."""
        if self.slope != NULL:
            self.ops.gradient_step(self.size, out, weight, self.slope, out)
        if self.centre != NULL:
            self.ops.gradient_step(self.size, out, -weight * self.rho, self.centre, out)

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        self.inner.gradient(x, self.scratch(), value)
        if value != NULL:
            value[0] = self.adjusted(x, value[0])
        self.ops.scale(self.size, self.rho, x, out)
        self.add_pull(-1, out)
        self.ops.gradient_step(self.size, out, -self.factor, self.room, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double share = 1 / (1 + step * self.rho)
        if self.rho:
            self.ops.scale(self.size, share, v, out)
            self.add_pull(share * step, out)
            v = out
        elif self.slope != NULL:
            self.ops.gradient_step(self.size, v, step, self.slope, out)
            v = out
        self.inner.prox(v, self.factor * share * step, out, value)
        if value != NULL:
            value[0] = self.adjusted(out, value[0])
        return 0


cdef class SumKernel(RuleKernel):
    """f + g. Its prox is that of g after that of f, which is right for a few pairs."""

    cdef Kernel second

    def __init__(self, Kernel first, Kernel second not None):
        RuleKernel.__init__(self, first)
        self.second = second

    cdef double follow(self, double residual) noexcept nogil:
        return max(self.inner.follow(residual), self.second.follow(residual))

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.inner.value_within(x, self.slack)
        value[0] += self.second.value_within(x, self.slack)
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        cdef double first = 0
        self.inner.gradient(x, self.scratch(), NULL if value == NULL else &first)
        self.second.gradient(x, out, value)
        self.ops.gradient_step(self.size, out, -1, self.room, out)
        if value != NULL:
            value[0] += first
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        self.inner.prox(v, step, out, NULL)
        self.second.prox(out, step, out, value)
        if value != NULL:
            value[0] += self.inner.value_within(out, 0)
        return 0


cdef class ComposedKernel(Kernel):
    """f(A·x + shift), where None for A is `scale` times the identity.

    For a matrix, the prox needs A·Aᵀ = scale²·I, to the `eps` of A as it was given.
    """

    cdef Kernel inner
    cdef LinearMap A
    cdef double scale, eps
    cdef const void* shift
    cdef Py_ssize_t k
    cdef void* image
    cdef void* target
    cdef void* correction

    def __init__(
        self, shape, dtype, Kernel inner not None, LinearMap A, double scale, shift,
        double eps=0,
    ):
        Kernel.__init__(self, shape, dtype)
        self.inner, self.A, self.scale, self.shift = inner, A, scale, self.hold(shift)
        self.eps = max(eps, self.ops.eps)
        self.k = 0 if A is None else self.size // A.columns

    cdef double follow(self, double residual) noexcept nogil:
        return self.inner.follow(residual)

    cdef void* forward(self, const void* x, void* image) except NULL nogil:
        """Return A·x + shift, in `image`, or for NULL in the kernel's own."""
        cdef Py_ssize_t length = self.inner.size
        if image == NULL:
            image = self.image = self.grow(self.image, length * self.ops.itemsize)
        if self.A is not None:
            self.A.apply(False, self.k, x, image)
            if self.shift != NULL:
                self.ops.gradient_step(length, image, -1, self.shift, image)
        elif self.shift != NULL:
            self.ops.gradient_step(length, self.shift, -self.scale, x, image)
        else:
            self.ops.scale(length, self.scale, x, image)
        return image

    cdef int backward(self, void* image, double factor, void* out) except -1 nogil:
        """out = factor·Aᵀ·image."""
        if self.A is None:
            if image != out or factor * self.scale != 1:
                self.ops.scale(self.size, factor * self.scale, image, out)
            return 0
        if factor != 1:
            self.ops.scale(self.inner.size, factor, image, image)
        return self.A.apply(True, self.k, image, out)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        cdef double scale = fabs(self.scale)
        cdef double size = scale * self.ops.distance(self.size, x, NULL)
        if self.shift != NULL:
            size += self.ops.distance(self.inner.size, self.shift, NULL)
        size *= 4 if self.A is None else 128 + sqrt(self.size)
        self.forward(x, NULL)
        value[0] = self.inner.value_within(
            self.image, scale * self.slack + self.eps * size
        )
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        self.forward(x, NULL)
        self.inner.gradient(self.image, self.image, value)
        return self.backward(self.image, 1, out)

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef Py_ssize_t n = self.size, m = self.inner.size
        cdef double size, gain = self.scale * self.scale
        cdef void* image = self.forward(v, out if self.A is None else NULL)
        if m == n:
            self.inner.prox(image, gain * step, image, value)
            if self.shift != NULL:
                self.ops.gradient_step(m, image, 1, self.shift, image)
            return self.backward(image, 1 / gain, out)
        self.target = self.grow(self.target, m * self.ops.itemsize)
        self.correction = self.grow(self.correction, n * self.ops.itemsize)
        self.inner.prox(self.image, gain * step, self.target, value)
        size = self.ops.distance(n, v, NULL)
        self.copy(v, out)
        while True:
            self.ops.gradient_step(m, self.image, 1, self.target, self.image)
            self.backward(self.image, 1 / gain, self.correction)
            self.ops.gradient_step(n, out, 1, self.correction, out)
            # Where most of v went, its rounding is large beside what is left.
            if not 0 < self.ops.distance(n, out, NULL) < size / 16:
                return 0
            size = self.ops.distance(n, out, NULL)
            self.forward(out, NULL)


cdef class RescaledKernel(RuleKernel):
    """f(units·x) in double precision, where `levels` lists the distinct units.

    The prox needs equal units wherever that of f couples entries. It is then that of
    f at a step for each level.
    """

    cdef const double* units
    cdef const double* levels
    cdef Py_ssize_t count
    cdef double* point

    def __init__(self, Kernel inner, units, levels):
        RuleKernel.__init__(self, inner)
        self.units, self.levels = <double*>self.hold(units), <double*>self.hold(levels)
        self.count = len(levels)
        self.point = <double*>self.allocate(self.size)

    cdef double* stretched(self, const void* x, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            out[i] = self.units[i] * (<double*>x)[i]
        return out

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.inner.value_within(self.stretched(x, self.point), 0)
        return 0

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        self.inner.gradient(self.stretched(x, self.point), out, value)
        self.stretched(out, <double*>out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double* moved = <double*>self.scratch()
        cdef double unit
        cdef Py_ssize_t level, i
        self.stretched(v, self.point)
        for level in range(self.count):
            unit = self.levels[level]
            self.inner.prox(self.point, step * unit * unit, moved, NULL)
            for i in range(self.size):
                if self.units[i] == unit:
                    (<double*>out)[i] = moved[i] / unit
        return 0 if value == NULL else self.value(out, value)


cdef inline bint cancels(
    const VectorOps* ops, Py_ssize_t n, const void* whole, const void* rest
) noexcept nogil:
    """Return whether a subtraction that left `rest` lost a fifth of the digits."""
    cdef double least = pow(ops.eps, 0.2) * ops.distance(n, whole, NULL)
    return ops.distance(n, rest, NULL) < least


cdef class ConjugateKernel(RuleKernel):
    """Moreau's identity, refined where it cancels. There is no value."""

    cdef void* point
    cdef void* nearer

    def __init__(self, Kernel inner):
        RuleKernel.__init__(self, inner)
        self.point = self.grow(NULL, self.size * self.ops.itemsize)

    cdef int moreau(self, const void* v, double step, void* out) except -1 nogil:
        self.ops.scale(self.size, 1 / step, v, out)
        self.inner.prox(out, 1 / step, out, NULL)
        self.ops.gradient_step(self.size, v, step, out, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef void* point = self.point if out == v else out
        self.moreau(v, step, point)
        if cancels(self.ops, self.size, v, point):
            self.refine(v, step, point)
        self.copy(point, out)
        return 0 if value == NULL else self.value(out, value)

    cdef int refine(self, const void* v, double step, void* point) except -1 nogil:
        """Rid a point that is far smaller than v of the rounding of v.

        For any share in (0, 1], the prox p of v is also that of p + share·(v − p) at
        share·step, where only that share of v rounds. Each pass shrinks the share, but
        so slowly that share·v still outweighs the error of the pass before.
        """
        cdef const VectorOps* ops = self.ops
        cdef Py_ssize_t n = self.size
        cdef double norm, size = ops.distance(n, v, NULL)
        cdef double share = 1, tiny = 1e-30 if ops.single else 1e-280
        cdef double least = max(tiny / size, 1e-280 / min(step, 1))
        cdef void* better = self.scratch()
        self.nearer = self.grow(self.nearer, n * ops.itemsize)
        for _ in range(MAX_REFINEMENTS):
            norm = ops.distance(n, point, NULL)
            share = max(share * pow(ops.eps, 0.6), 4 * norm / size)
            if not least < share < 1:
                break
            ops.gradient_step(n, v, 1, point, self.nearer)
            ops.gradient_step(n, point, -share, self.nearer, self.nearer)
            self.moreau(self.nearer, share * step, better)
            if share * size < 8 * norm and (
                ops.distance(n, better, point) <= 8 * ops.eps * norm
            ):
                break
            self.copy(better, point)
        return 0


cdef class EnvelopeKernel(RuleKernel):
    """The least f(p) + ‖x − p‖² / (2·smoothing).

    The gradient is a prox of the conjugate of f. Given that, it does not cancel.
    """

    cdef double smoothing
    cdef ConjugateKernel conjugate

    def __init__(self, Kernel inner, double smoothing, ConjugateKernel conjugate):
        RuleKernel.__init__(self, inner)
        self.smoothing, self.conjugate = smoothing, conjugate
        self.screens_input = inner.screens_input

    cdef int approach(self, const void* x, double* value) except -1 nogil:
        """Leave the best p in `room`."""
        cdef double distance
        self.inner.prox(x, self.smoothing, self.scratch(), value)
        if value != NULL:
            distance = self.ops.distance(self.size, x, self.room)
            value[0] += 0.5 * distance / self.smoothing * distance
        return 0

    cdef double follow(self, double residual) noexcept nogil:
        # A rough prox would make a rough gradient, which misleads the choice of step.
        return self.inner.follow(0)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        return self.approach(x, value)

    cdef int gradient(self, const void* x, void* out, double* value) except -1 nogil:
        cdef Py_ssize_t n = self.size
        self.approach(x, value)
        self.ops.gradient_step(n, x, 1, self.room, self.room)
        if self.conjugate is not None and cancels(self.ops, n, x, self.room):
            self.ops.scale(n, 1 / self.smoothing, x, self.room)
            return self.conjugate.prox(self.room, 1 / self.smoothing, out, NULL)
        self.ops.scale(n, 1 / self.smoothing, self.room, out)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double distance, share = self.smoothing / (self.smoothing + step)
        cdef void* point = self.scratch() if out == v else out
        self.inner.prox(v, self.smoothing + step, point, value)
        self.met_non_finite = self.inner.met_non_finite
        if value != NULL:
            distance = share * self.ops.distance(self.size, v, point)
            value[0] += 0.5 * distance / self.smoothing * distance
        self.ops.momentum(self.size, point, -share, v, out)
        return 0


cdef class RadialEnvelopeKernel(EnvelopeKernel):
    """The envelope of lam·‖x‖₂, whose prox only scales v and so saves a pass."""

    cdef double lam

    def __init__(self, Kernel inner, double smoothing, conjugate, double lam):
        EnvelopeKernel.__init__(self, inner, smoothing, conjugate)
        self.lam = lam

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double norm = self.ops.distance(self.size, v, NULL)
        cdef double share = self.smoothing / (self.smoothing + step)
        cdef double reach = self.lam * (self.smoothing + step)
        self.met_non_finite = not isfinite(norm)
        if norm > reach:
            share += (1 - share) * ((norm - reach) / norm)
        self.ops.scale(self.size, 1 if self.met_non_finite else share, v, out)
        return 0 if value == NULL else self.value(out, value)


cdef class DistanceKernel(RuleKernel):
    cdef double lam

    def __init__(self, Kernel inner, double lam):
        RuleKernel.__init__(self, inner)
        self.lam = lam

    cdef double distance(self, const void* x) except? -1 nogil:
        """Leave the projection in `room`."""
        self.inner.prox(x, 1, self.scratch(), NULL)
        return self.ops.distance(self.size, x, self.room)

    cdef int value(self, const void* x, double* value) except -1 nogil:
        value[0] = self.lam * self.distance(x)
        return 0

    cdef int prox(
        self, const void* v, double step, void* out, double* value
    ) except -1 nogil:
        cdef double distance = self.distance(v), reach = step * self.lam
        if distance <= reach:
            self.copy(self.room, out)
        else:
            self.ops.momentum(self.size, v, -reach / distance, self.room, out)
        if value != NULL:
            value[0] = self.lam * max(distance - reach, 0)
        return 0

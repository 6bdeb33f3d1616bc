# MCP and SCAD, as the weighted lasso that touches them (Zou and Li, 2008).
#
# The penalty is concave in |b|, so its tangent at a point lies above it, and has the
# same value and slopes there. Each slot's `lam` is that tangent's. Whatever is asked
# about a point moves the tangent there first, and then is the lasso's answer. Only
# while that lasso is being solved is the tangent held.

from proxfast._engine.penalties._terms cimport Term, clip
from proxfast._native._folded cimport Fold, fold_slope, fold_value, new_fold


# A slot's penalty is fold(level, stretch·|b|) / stretch. Unlike a norm it changes its
# shape with the units, and `stretch` takes the engine's back to the user's.
cdef struct Folding:
    double level, stretch


cdef class FoldedConcave(ElasticNet):
    cdef Fold fold
    cdef Folding* foldings
    cdef bint is_held

    def __init__(self, double knee, double gamma, *arguments):
        super().__init__(*arguments)
        self.fold = new_fold(knee, gamma)

    @property
    def is_convex(self):
        return self.weights.l1_ratio == 0

    def make_solver(self, model, double tol):
        return (EntrywiseSolver if self.is_convex else Reweighting)(model, self, tol)

    cdef int set_alpha(self, double alpha) except -1 nogil:
        cdef Py_ssize_t slot, size = self.ws.size
        cdef double scale
        ElasticNet.set_alpha(self, alpha)
        self.foldings = <Folding*>self.grow(self.foldings, size * sizeof(Folding))
        for slot in range(size):
            scale = self.weights.column_scale(self.ws.features[slot])
            self.foldings[slot] = Folding(
                self.terms[slot].lam,
                clip(scale * scale / self.null_curvature, 1e-100, 1e100),
            )
        self.touch(self.ws.coef)
        return 0

    cdef void touch(self, const double* coef) noexcept nogil:
        """Give each slot the slope that its penalty has at its coefficient."""
        cdef Py_ssize_t slot
        cdef Folding own
        for slot in range(self.ws.size):
            own = self.foldings[slot]
            self.terms[slot].lam = fold_slope(
                self.fold, own.level, own.stretch * fabs(coef[slot])
            )

    cdef inline Interval bent_sizes(self, Py_ssize_t slot) noexcept nogil:
        """Return the range of |b| over which a slot's slope falls."""
        cdef double width = self.foldings[slot].level / self.foldings[slot].stretch
        return Interval(self.fold.knee * width, self.fold.gamma * width)

    cdef inline double concavity(self, Py_ssize_t slot) noexcept nogil:
        """Return how fast it falls there."""
        return self.fold.bend * self.foldings[slot].stretch

    cdef double slack_for_ridge(self, double gap) noexcept nogil:
        return 0  # The weights must settle too.

    cdef double value(self, Py_ssize_t size, const double* coef) except? -1 nogil:
        cdef double b, total = 0
        cdef Py_ssize_t slot
        cdef Folding own
        if self.is_held:
            return ElasticNet.value(self, size, coef)
        for slot in range(size):
            b, own = fabs(coef[slot]), self.foldings[slot]
            total += fold_value(self.fold, own.level, own.stretch * b) / own.stretch
            total += 0.5 * self.terms[slot].ridge * b * b
        return total

    cdef int violations(
        self, const double* coef, const double* correlation, double* out
    ) except -1 nogil:
        if not self.is_held:
            self.touch(coef)
        return ElasticNet.violations(self, coef, correlation, out)

    cdef int dual_scalings(self, const DualPoint* point, Scalings* out) except -1 nogil:
        """Every gap begins here, so the rest of it is for this tangent too."""
        self.touch(point.coef)
        return ElasticNet.dual_scalings(self, point, out)

# Each feature's penalty factor and bounds, in the engine's units.
#
# Inside the engine, columns have unit norm and the response is divided by a `unit`, so
# a coefficient β becomes b = β·norm/unit and every tolerance is a pure number.

cimport numpy as cnp
from libc.math cimport INFINITY, fabs

from proxfast._engine.penalties._terms cimport clip

cnp.import_array()


cdef const double* data_or_null(cnp.ndarray array):
    return NULL if array is None else <double*>array.data


cdef class PenaltyWeights(Workspace):
    """Each array has an entry per column, or is None. Engines may share one of these.

    `factor` multiplies the norm and the ridge, and `norm_factor` the norm alone. After
    `bind`, a lasso's feature stays at zero while its correlation c has
    −level·down ≤ c ≤ level·up. Features that this test cannot keep out are *always
    active*: every working set holds them.
    """

    def __init__(
        self, Design design, l1_ratio, standardize, factor, norm_factor, lower, upper
    ):
        self.design, self.l1_ratio, self.standardize = design, l1_ratio, standardize
        self.holds_all = self.l1_ratio == 0 or design.holds_all
        self.arrays = factor, norm_factor, lower, upper
        self.factor, self.norm_factor = data_or_null(factor), data_or_null(norm_factor)
        self.lower, self.upper = data_or_null(lower), data_or_null(upper)

    def prepare(self, Team team not None):
        """Do now what the first engine would, so that several can share the result."""
        with nogil:
            self.bind(team)

    cdef int bind(self, Team team) except -1 nogil:
        if self.up != NULL:
            return 0
        if not self.design.prepared:
            self.design.prepare(team)
        cdef Py_ssize_t j, padded_p = self.design.padded_p
        cdef Interval bounds
        cdef double weight
        self.up = self.down = self.doubles(NULL, padded_p)
        if self.lower != NULL:
            self.down = self.doubles(NULL, padded_p)
        for j in range(self.design.p, padded_p):
            self.up[j] = self.down[j] = INFINITY
        for j in range(self.design.p):
            bounds = self.bounds(j)
            weight = self.column_scale(j)
            if self.factor != NULL:
                weight *= self.factor[j]
            if self.norm_factor != NULL and weight < INFINITY:
                weight *= self.norm_factor[j]
            self.up[j] = weight if bounds.high > 0 else INFINITY
            self.down[j] = weight if bounds.low < 0 else INFINITY
            if self.is_always_active(j):
                self.always_active = self.indices(
                    self.always_active, self.n_always_active + 1
                )
                self.always_active[self.n_always_active] = j
                self.n_always_active += 1
        return 0

    cdef double column_scale(self, Py_ssize_t j) noexcept nogil:
        """Return the ratio of the coefficient that is penalised to the engine's."""
        cdef double size = self.design.norm[j] if self.design.norm[j] > 0 else 1
        return (self.design.deviation[j] if self.standardize else 1) / size

    cdef bint finds_shifts(self) noexcept nogil:
        """Return whether one pass can find how a projection shifts the slots."""
        return not self.design.works_by_gram

    cdef bint is_free(self, Py_ssize_t j) noexcept nogil:
        return self.up[j] == 0 or self.down[j] == 0

    cdef bint is_always_active(self, Py_ssize_t j) noexcept nogil:
        if self.lower != NULL and (self.lower[j] > 0 or self.upper[j] < 0):
            return True
        return self.is_free(j) or (
            self.holds_all and min(self.up[j], self.down[j]) < INFINITY
        )

    cdef Interval bounds(self, Py_ssize_t j) noexcept nogil:
        """Return the bounds on β. An excluded or useless feature gets one point."""
        cdef Interval bounds = Interval(-INFINITY, INFINITY)
        if self.lower != NULL:
            bounds = Interval(self.lower[j], self.upper[j])
        if self.design.norm[j] == 0 or (
            self.factor != NULL and self.factor[j] == INFINITY
        ):
            bounds.low = bounds.high = clip(0, bounds.low, bounds.high)
        return bounds

    cdef Term term(self, Py_ssize_t j, double unit) noexcept nogil:
        cdef Interval bounds = self.bounds(j)
        cdef double scale = self.column_scale(j)
        cdef double weight = scale * (1 if self.factor == NULL else self.factor[j])
        cdef Term h = Term(0, 0, 0, 0, 0, 0)
        h.lower = self.to_internal(j, bounds.low, unit)
        h.upper = self.to_internal(j, bounds.high, unit)
        if weight < INFINITY:
            h.l1 = self.l1_ratio * weight / unit
            if self.norm_factor != NULL:
                h.l1 *= self.norm_factor[j]
            h.l2 = min((1 - self.l1_ratio) * weight * scale, 1e300)
        return h

    cdef double to_internal(self, Py_ssize_t j, double b, double unit) noexcept nogil:
        return b * (self.design.norm[j] if self.design.norm[j] > 0 else 1) / unit

    cdef double to_original(
        self, Py_ssize_t j, double b, double unit
    ) except? -1 nogil:
        """Return β, which is exactly on a bound if b is."""
        cdef Interval bounds = self.bounds(j)
        if self.lower != NULL:
            if b <= self.to_internal(j, bounds.low, unit):
                return bounds.low
            if b >= self.to_internal(j, bounds.high, unit):
                return bounds.high
        cdef double coef = b * unit / self.design.norm[j]
        if fabs(b) > 1e-8 and not 1e-305 < fabs(coef) < INFINITY:
            with gil:
                raise ValueError("the coefficients leave float64; rescale X or y")
        return clip(coef, bounds.low, bounds.high)

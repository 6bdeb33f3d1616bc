"""The elastic net with penalty factors and bounds, in the engine's units.

Inside the engine, columns have unit norm and the response is divided by a `unit`, so a
coefficient β becomes b = β·norm/unit and every tolerance is a pure number.
"""

cimport numpy as cnp

cnp.import_array()


cdef const double* data_or_null(cnp.ndarray array):
    return NULL if array is None else <double*>array.data


cdef class Penalty(Workspace):
    """Each array has an entry per feature, or is None.

    After `bind`, a feature at zero stays there while its correlation c has
    −level·down ≤ c ≤ level·up, where level = alpha·l1_ratio/unit. *Residents* are the
    features that this test cannot keep out, which every working set therefore holds.

    `groups` is None, or two arrays: each feature's next in its group, in a cycle, and
    the group's weight. No bounds go with it.
    """

    def __init__(
        self, Design design, l1_ratio, standardize, factor, lower, upper, groups
    ):
        self.design, self.l1_ratio, self.standardize = design, l1_ratio, standardize
        self.arrays = factor, lower, upper, groups
        self.group_spread = 1
        if groups is not None:
            self.next_in_group = <Py_ssize_t*>cnp.PyArray_DATA(groups[0])
            self.group_weight = data_or_null(groups[1])
            self.group_spread = sqrt(design.outputs) * groups[1].max()
        self.factor = data_or_null(factor)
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
        if self.next_in_group != NULL and self.standardize:
            self.ungroup_constants()
        self.up = self.down = self.doubles(NULL, padded_p)
        if self.lower != NULL:
            self.down = self.doubles(NULL, padded_p)
        for j in range(self.design.p, padded_p):
            self.up[j] = self.down[j] = INFINITY
        for j in range(self.design.p):
            bounds = self.bounds(j)
            weight = self.stretch(j) * (1 if self.factor == NULL else self.factor[j])
            if self.group_weight != NULL:
                weight *= self.group_weight[j]
            self.up[j] = weight if bounds.high > 0 else INFINITY
            self.down[j] = weight if bounds.low < 0 else INFINITY
            if self.is_always_active(j):
                self.always_active = self.indices(self.always_active, self.n_always_active + 1)
                self.always_active[self.n_always_active] = j
                self.n_always_active += 1
        return 0

    cdef int ungroup_constants(self) except -1 nogil:
        """Take out of its group each column that standardising leaves unpenalised."""
        cdef Py_ssize_t* following = self.indices(NULL, self.design.p)
        cdef Py_ssize_t j
        for j in range(self.design.p):
            following[j] = self.next_in_group[j] if self.stretch(j) else j
            while following[j] != j and self.stretch(following[j]) == 0:
                following[j] = self.next_in_group[following[j]]
        self.next_in_group = following
        return 0

    cdef const double* as_single(self, const double* c, double* out) noexcept nogil:
        """Return correlations that pass the test above just when their groups do.

        A group stays at zero while ‖c / up‖₂ ≤ level. For the member with the least
        `up`, an error in c grows by at most `group_spread`.
        """
        cdef Py_ssize_t first, j
        cdef double total
        if self.next_in_group == NULL:
            return c
        for j in range(self.design.padded_p):
            out[j] = -1 if j < self.design.p else 0
        for first in range(self.design.p):
            if out[first] != -1:
                continue
            total, j = 0, first
            while out[j] == -1:
                if self.up[j] > 0:
                    total += (c[j] / self.up[j]) ** 2
                out[j], j = -2, self.next_in_group[j]
            total = sqrt(total)
            while out[j] == -2:
                out[j] = total * self.up[j] if self.up[j] < INFINITY else 0
                j = self.next_in_group[j]
        return out

    cdef double stretch(self, Py_ssize_t j) noexcept nogil:
        """Return the penalised coefficient over the one of the unit column."""
        cdef double size = self.design.norm[j] if self.design.norm[j] > 0 else 1
        return (self.design.deviation[j] if self.standardize else 1) / size

    cdef bint is_free(self, Py_ssize_t j) noexcept nogil:
        return self.up[j] == 0 or self.down[j] == 0

    cdef bint is_always_active(self, Py_ssize_t j) noexcept nogil:
        if self.lower != NULL and (self.lower[j] > 0 or self.upper[j] < 0):
            return True
        return self.is_free(j) or (
            (self.l1_ratio == 0 or self.design.holds_all)
            and min(self.up[j], self.down[j]) < INFINITY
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
        cdef double stretch = self.stretch(j)
        cdef double weight = stretch * (1 if self.factor == NULL else self.factor[j])
        cdef Term h = Term(0, 0, 0, 0, 0, 0, False)
        h.lower = self.to_internal(j, bounds.low, unit)
        h.upper = self.to_internal(j, bounds.high, unit)
        if weight < INFINITY:
            h.l1 = self.l1_ratio * weight / unit
            if self.group_weight != NULL:
                h.l1 *= self.group_weight[j]
            h.l2 = min((1 - self.l1_ratio) * weight * stretch, 1e300)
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

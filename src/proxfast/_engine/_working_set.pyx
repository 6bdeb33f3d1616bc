"""The features that are allowed to move, their coefficients and their columns.

Each such feature has a *slot*. The quadratic model and the penalty keep their own data
by slot, and follow the working set as it changes. The engine reads X only through the
products here, which count the passes.
"""

from libc.string cimport memset

from proxfast._engine._counts cimport SKETCH
from proxfast._matrix._design cimport part_of

cdef enum:
    LOAD_GROUP = 256  # columns that are read at once


cdef class WorkingSet(Workspace):
    """`budget` is in bytes. Loaded columns may take half of it."""

    def __init__(self, Design design not None, Team team not None):
        self.design, self.team = design, team
        self.slot_of = <int*>self.grow(NULL, design.p * sizeof(int))
        memset(self.slot_of, -1, design.p * sizeof(int))
        reserve(self, 64)

    cdef Py_ssize_t add(self, Py_ssize_t feature) except -1 nogil:
        """Give a feature the next slot. Use `Penalty.admit`, which adds its group."""
        cdef Py_ssize_t index, slot = self.size
        if slot == self.capacity:
            reserve(self, 2 * slot)
        self.size += 1
        self.slot_of[feature], self.features[slot] = slot, feature
        self.coef[slot], self.loaded[slot] = 0, NULL
        for index in range(self.n_followers):
            (<SlotData>self.followers[index]).add(slot)
        return slot

    cdef void keep_only(self, const Py_ssize_t* wanted) noexcept nogil:
        """Drop the slots not flagged, or all for NULL. The rest keep their order."""
        cdef Py_ssize_t slot, index, size = 0
        for slot in range(self.size):
            if wanted == NULL or not wanted[slot]:
                self.slot_of[self.features[slot]] = -1
                self.n_loaded -= self.loaded[slot] != NULL
                self.release(self.loaded[slot])
                continue
            self.kept[size], self.slot_of[self.features[slot]] = slot, size
            self.features[size] = self.features[slot]
            self.coef[size], self.loaded[size] = self.coef[slot], self.loaded[slot]
            size += 1
        if size == self.size:
            return
        self.size, self.n_offered = size, survivors(self.kept, size, self.n_offered)
        for index in range(self.n_followers):
            (<SlotData>self.followers[index]).keep(self.kept, size)

    cdef Py_ssize_t support_size(self) noexcept nogil:
        cdef Py_ssize_t slot, count = 0
        for slot in range(self.size):
            count += self.coef[slot] != 0
        return count

    cdef bint reads_all_of_x(self) noexcept nogil:
        """Return whether each pass must, as the columns are too many to load."""
        return self.size > loadable(self) and self.design.reads_whole_rows(self.size)

    cdef int load_columns(self) except -1 nogil:
        """Keep float64 copies of the new slots' columns, as far as the budget goes."""
        cdef Py_ssize_t[LOAD_GROUP] features
        cdef double* targets[LOAD_GROUP]
        cdef Py_ssize_t slot, count, room = loadable(self)
        if not self.design.pays_to_load(self.size, room, self.passes):
            return 0
        while self.n_offered < self.size:
            count = 0
            while self.n_offered < self.size and count < LOAD_GROUP:
                slot = self.n_offered
                if self.n_loaded < room and self.design.keeps(self.features[slot]):
                    self.loaded[slot] = self.doubles(NULL, self.design.height)
                    features[count] = self.features[slot]
                    targets[count] = self.loaded[slot]
                    self.n_loaded, count = self.n_loaded + 1, count + 1
                self.n_offered += 1
            if count:
                self.design.load(self.team, Columns(count, &features[0], &targets[0]))
        return 0

    cdef int correlate(
        self, Py_ssize_t first, Py_ssize_t m, double** vectors, double* out,
        Py_ssize_t stride,
    ) except -1 nogil:
        """out[v·stride + slot] = the slot's column @ vectors[v], from `first` on."""
        self.load_columns()
        count_columns(self, self.size - first)
        return self.design.correlate(
            self.team, part_of(self.columns(), first, self.size), m, vectors,
            out + first, stride,
        )

    cdef int accumulate(
        self, Py_ssize_t m, const double* weights, double** vectors
    ) except -1 nogil:
        """vectors[v] += Σ weights[v·size + slot]·the slot's column."""
        self.load_columns()
        count_columns(self, self.size)
        return self.design.accumulate(
            self.team, self.columns(), m, weights, self.size, vectors
        )

    cdef int combine(self, const double* weights, double* out) except -1 nogil:
        """Begin a `sweep` by hand. The `correlate` that ends it counts the pass."""
        self.load_columns()
        memset(out, 0, self.design.n * sizeof(double))
        return self.design.accumulate(self.team, self.columns(), 1, weights, 0, &out)

    cdef double sweep(self, Sweep plan) except? -1 nogil:
        """Do `Design.sweep` on the slots' columns."""
        self.load_columns()
        count_columns(self, self.size)
        return self.design.sweep(self.team, self.columns(), plan)

    cdef int screen(self, Py_ssize_t m, double** vectors, double* out) except -1 nogil:
        """Do `Design.screen`, into rows that are `padded_p` apart."""
        self.counts.passes += 1
        self.counts.route |= SKETCH if self.design.has_sketch else 0
        return self.design.screen(self.team, m, vectors, out, self.design.padded_p)


cdef class SlotData(Workspace):
    """Data with an entry for each slot. Make it while the working set is empty."""

    def __init__(self, WorkingSet ws not None):
        self.ws = ws
        ws.followers = <void**>ws.pointers(<double**>ws.followers, ws.n_followers + 1)
        ws.followers[ws.n_followers] = <void*>self
        ws.n_followers += 1
        self.reserve(ws.capacity)

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        """Make room for this many slots."""
        with gil:
            raise NotImplementedError

    cdef void add(self, Py_ssize_t slot) noexcept nogil:
        """Fill in the entry of a new, last slot."""

    cdef void keep(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        """Keep only the entries of these slots, which rise."""


cdef inline Py_ssize_t loadable(WorkingSet ws) noexcept nogil:
    return ws.budget // (16 * ws.design.height)


cdef inline void count_columns(WorkingSet ws, Py_ssize_t count) noexcept nogil:
    ws.counts.passes += <double>count / (ws.design.features * ws.design.outputs)
    ws.passes += count / max(ws.size, 1.0)


cdef int reserve(WorkingSet ws, Py_ssize_t capacity) except -1 nogil:
    cdef Py_ssize_t index
    ws.features = ws.indices(ws.features, capacity)
    ws.kept = ws.indices(ws.kept, capacity)
    ws.coef = ws.doubles(ws.coef, capacity)
    ws.loaded = ws.pointers(ws.loaded, capacity)
    for index in range(ws.n_followers):
        (<SlotData>ws.followers[index]).reserve(capacity)
    ws.capacity = capacity
    return 0

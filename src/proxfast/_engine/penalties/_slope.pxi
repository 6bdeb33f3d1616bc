# SLOPE's sorted L1 norm, Σ wᵢ·|x|₍ᵢ₎ (Bogdan and others, 2015).

from proxfast._engine.penalties._penalty cimport ScreeningTest
from proxfast._native._ordering cimport (
    Entry,
    magnitude_of,
    sort_magnitudes,
    sorted_l1_prox,
)


cdef class SortedL1(NormPenalty):
    """The weights start at one and never rise, and there is one for each column."""

    cdef object array
    cdef const double* w
    cdef Entry* entries
    cdef double* levels

    def __init__(self, cnp.ndarray w not None, *arguments):
        super().__init__(*arguments)
        self.array, self.w = w, <double*>w.data
        self.entries = <Entry*>self.grow(NULL, 2 * len(w) * sizeof(Entry))
        self.levels = self.doubles(NULL, len(w))

    def make_solver(self, model, double tol):
        return ClusterSolver(Ranks(model, self), tol)

    cdef double norm(self, Py_ssize_t n, const double* x) except? -1 nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(sort_magnitudes(n, x, 0, self.entries)):
            total += self.w[i] * magnitude_of(self.entries[i])
        return total

    cdef double dual_norm(self, Py_ssize_t n, const double* g) except? -1 nogil:
        """Return the largest ratio of the k largest |g| to the first k weights."""
        cdef double largest = 0, total = 0, allowed = 0
        cdef Py_ssize_t i
        for i in range(sort_magnitudes(n, g, 0, self.entries)):
            total, allowed = total + magnitude_of(self.entries[i]), allowed + self.w[i]
            largest = max(largest, total / allowed)
        return largest

    cdef int norm_prox(self, Py_ssize_t n, double* x, double t) except -1 nogil:
        if n:
            sorted_l1_prox(n, x, self.w, t, self.entries, self.levels, x)
        return 0

    cdef int screening_test(self, ScreeningTest* test) except -1 nogil:
        """Lower the level to the weight after the last rank that is beyond its own.

        Every feature up to that rank then fails. Each later one is within its weight,
        so it cannot take a sum of the largest scores past the sum of their weights.
        """
        cdef Py_ssize_t j, rank, p = self.ws.design.p
        cdef double up
        for j in range(p):
            up, self.levels[j] = self.weights.up[j], 0
            if 0 < up < INFINITY:
                self.levels[j] = (fabs(test.scores[j]) + test.margin) / up
        cdef double floor = test.level * self.w[p - 1]
        rank = sort_magnitudes(p, self.levels, floor, self.entries)
        while rank and (
            magnitude_of(self.entries[rank - 1]) < test.level * self.w[rank - 1]
        ):
            rank -= 1
        test.level *= self.w[min(rank, p - 1)]
        return 0

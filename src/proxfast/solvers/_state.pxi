# What all methods share: an iterate, a residual, and the loop over iterations.

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy

from proxfast._runtime._interrupt cimport is_due

import numpy as np

cnp.import_array()

# A residual this many times the first one, or the problem's scale, is divergence.
cdef double DIVERGENCE = 1e8


cdef class State:
    """A method in mid-run. A subclass defines one iteration."""

    def __init__(self, Kernel f not None, Kernel g not None, x0, double step):
        self.f, self.g = f, g
        self.ops = f.ops
        self.size = f.size
        self.step, self.trust = step, 1
        self.residual = INFINITY
        self.x = self.copy_of(x0)

    cdef void* copy_of(self, array) except NULL:
        cdef void* copy = self.f.allocate(self.size)
        return memcpy(copy, cnp.PyArray_DATA(array), self.size * self.ops.itemsize)

    cdef array_of(self, Kernel space, const void* data):
        """Return a copy of data that have the shape of `space`."""
        cdef cnp.ndarray array = np.empty(space.shape, space.dtype)
        space.copy(data, cnp.PyArray_DATA(array))
        return array

    cdef bint is_too_short(self, double length) noexcept nogil:
        """Return whether steps of this length drown in the rounding of x.

        That x then stands still proves nothing.
        """
        cdef double norm = self.ops.distance(self.size, self.x, NULL)
        return 0 < 1e-3 * length < self.ops.eps * norm

    cdef void weigh_step(self, double moved, double turned) noexcept nogil:
        """Set `trust` from how far a move of x turned the gradient.

        A step found by backtracking may be far too short by now. Moves that are small
        beside x then prove that much less.
        """
        if moved:
            self.trust = min(1, 1e3 * self.step * turned / moved) if turned else 1

    cdef int iterate(self, double* g_value) except -1 nogil:
        """Update `x` and `residual`, and store g(x) unless `g_value` is NULL."""
        with gil:
            raise NotImplementedError

    cdef double inform_terms(self, double residual) noexcept nogil:
        """Have each kernel `follow` a residual, and return the roughest one's gap."""
        return max(self.f.follow(residual), self.g.follow(residual))

    cdef double other_terms(self) except? -1 nogil:
        """Return the objective less g(x).

        x comes from the prox of g, and may miss another term's domain by the residual.
        Such a term is taken at its own last proximal point.
        """
        return self.f.value_within(self.x, 0)

    def solution(self):
        """Return a copy of the iterate."""
        return self.array_of(self.f, self.x)

    def evidence(self):
        """Return the last iteration's `Evidence`."""
        raise NotImplementedError

    def objective(self):
        """Return the objective at the iterate."""
        cdef double objective
        with nogil:
            objective = self.other_terms() + self.g.value_within(self.x, 0)
        return objective

    def advance(self, Py_ssize_t count, double tol, bint record):
        """Iterate `count` times, or until a positive `tol` is met or x diverges.

        It also pauses after 50 ms, for the caller to hear Ctrl-C and see the time.
        If `record`, return the objective after each iteration.
        """
        cdef cnp.ndarray objectives = np.empty(count if record else 0)
        cdef double* objective = <double*>cnp.PyArray_DATA(objectives)
        cdef double g_value, pause = 0
        cdef Py_ssize_t done = 0
        with nogil:
            is_due(&pause)
            while done < count:
                if self.n_iter == 0:
                    self.inform_terms(INFINITY)
                self.iterate(&g_value if record else NULL)
                # A rough prox may stand still far from the optimum, so its gap counts.
                self.residual = max(self.residual, self.inform_terms(self.residual))
                if self.n_iter == 0:
                    self.first_residual = max(1, self.residual)
                self.n_iter += 1
                if not self.residual < DIVERGENCE * self.first_residual:
                    self.diverged = True
                    break
                if record:
                    objective[done] = self.other_terms() + g_value
                done += 1
                if tol > 0 and self.residual <= tol or is_due(&pause):
                    break
        return objectives[:done]

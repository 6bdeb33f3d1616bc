# `GroupDescent` for groups whose members have kinks of their own.
#
# A member at zero or on a bound is no part of the smooth problem, and leaves along its
# violation alone. A step that would take a member past a kink leaves it there.

from proxfast._engine.penalties._terms cimport is_smooth_at, piece


cdef class SparseGroupDescent(GroupDescent):
    cdef SparseGroupLasso sparse

    def __init__(self, QuadraticModel model, SparseGroupLasso groups):
        super().__init__(model, groups)
        self.sparse = groups

    cdef int mark_smooth(self) except -1 nogil:
        cdef Py_ssize_t slot
        GroupDescent.mark_smooth(self)
        for slot in range(self.ws.size):
            if not is_smooth_at(self.sparse.own + slot, self.ws.coef[slot]):
                self.smooth[slot] = 0
        return 0

    cdef double propose(self, double length, double* retreat) noexcept nogil:
        cdef Py_ssize_t slot, stop, start = 0
        cdef double gain = 0, first_stop = INFINITY, b, step, move, end, growth, sign
        cdef const Term* h
        cdef bint stops
        cdef Interval ends
        cdef Line line
        while start < self.ws.size:
            stop, line, growth = self.groups.ends[start], self.lines[start], 0
            stops = line.here > 0 and line.here + length * line.across <= 0
            if stops:
                first_stop = min(first_stop, line.here / -line.across)
            for slot in range(start, stop):
                h, b = self.sparse.own + slot, self.ws.coef[slot]
                move = step = length * self.direction[slot]
                ends = piece(h, b, step)
                end = clip(b + step, ends.low, ends.high)
                if end != b + step:
                    move = end - b
                    if move != 0:
                        first_stop = min(first_stop, move / self.direction[slot])
                if stops:
                    end, move = 0, -b
                self.proposal[slot], self.move[slot] = end, move
                self.scratch[slot] = move - step
                sign = 1 if b + end > 0 else -1
                gain += move * (self.correlation[slot] - h.ridge * b - sign * h.lam)
                growth += self.groups.lam[slot] ** 2 * move * (b + end)
            if stops:
                gain += sqrt(line.here)
            elif growth != 0:
                gain -= growth / (sqrt(line.here) + sqrt(max(0, line.here + growth)))
            start = stop
        retreat[0] = shorter(length, first_stop)
        return gain

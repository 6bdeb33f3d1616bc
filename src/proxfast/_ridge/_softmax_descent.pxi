# The same ascent for a multinomial loss, where each row has a θ for every class.
#
# θ = y − q, for probabilities q. The coefficients lie in panels of INTERLEAVE classes,
# so that one instruction serves a panel for each entry of X.

from libc.math cimport log
from libc.string cimport memcpy

from proxfast._native._simd cimport elementary
from proxfast._native._tables cimport INTERLEAVE


cdef class SoftmaxDescent(RowDescent):
    """y and the offsets are rows × classes, and each row of y sums to one."""

    cdef const double[:, ::1] y, offset
    cdef double[:, :, ::1] panels
    cdef double[:, ::1] thetas
    cdef double[:, ::1] logits  # of each row's last q, from which its next solve starts
    cdef double[:, ::1] room
    cdef double[::1] intercepts

    def __init__(self, X, y, offset, weights, bint has_intercept):
        super().__init__(X, weights, has_intercept)
        count = (y.shape[1] + INTERLEAVE - 1) // INTERLEAVE
        size = count * X.shape[1] * INTERLEAVE
        # A row of a panel that straddled two cache lines would be fetched twice.
        spare = np.zeros(size + INTERLEAVE)
        first = -spare.ctypes.data // 8 % INTERLEAVE
        self.panels = spare[first : first + size].reshape(count, -1, INTERLEAVE)
        self.y, self.offset, self.intercepts = y, offset, np.zeros(y.shape[1])
        if has_intercept:
            logs = np.log(np.maximum(weights @ y, 1e-12))
            self.intercepts = logs - logs.mean()
        # An intercept's curvature is its class's share. And the engine, which takes
        # over from a slow descent, has far more work for each class.
        self.least_lift = 2 * y.shape[1] * has_intercept
        self.max_epochs = 3 * MAX_EPOCHS
        self.thetas = self.theta = np.zeros(y.shape)
        self.logits, self.room = np.zeros(y.shape), np.zeros((6, count * INTERLEAVE))

    @property
    def point(self):
        """For each class, the coefficients followed by the intercept."""
        p = self.panels.shape[1]
        point = np.empty((p + 1, len(self.intercepts)))
        for index, panel in enumerate(np.asarray(self.panels)):
            own = point[:p, index * INTERLEAVE : (index + 1) * INTERLEAVE]
            own[:] = panel[:, : own.shape[1]]
        point[p] = self.intercepts
        return point.T

    cdef Progress epoch(self, const Py_ssize_t[::1] order) noexcept nogil:
        cdef Py_ssize_t i, j, k, panel, classes = self.y.shape[1]
        cdef double* target = &self.room[0, 0]
        cdef double* q = &self.room[1, 0]
        cdef double* moves = &self.room[2, 0]
        cdef double* totals = &self.room[3, 0]
        cdef double weight, stiffness, change
        cdef Progress progress = Progress(0, 0)
        cdef Row row
        for k in range(classes):
            totals[k] = 0
        for j in range(order.shape[0]):
            i, row = order[j], self.next_row(order, j)
            weight = self.weights[i]
            stiffness = weight * (self.step * self.squares[i] + self.lift)
            for panel in range(self.panels.shape[0]):
                blocks.sparse_dots(
                    row.size, row.columns, row.values, &self.panels[panel, 0, 0],
                    target + panel * INTERLEAVE,
                )
            for k in range(classes):
                target[k] += self.intercepts[k] + self.offset[i, k]
                target[k] += stiffness * (self.y[i, k] - self.thetas[i, k])
            settle_classes(
                classes, target, stiffness, &self.logits[i, 0], q, &self.room[4, 0]
            )
            for k in range(classes):
                change = self.y[i, k] - q[k] - self.thetas[i, k]
                self.thetas[i, k] = self.y[i, k] - q[k]
                moves[k] = weight * change * self.step
                self.intercepts[k] += weight * change * self.lift
                totals[k] += weight * self.thetas[i, k]
                progress.gain += (
                    weight * change * change * (stiffness + 1 / max(q[k], 1e-3))
                )
                if self.y[i, k]:
                    progress.loss += weight * self.y[i, k] * log(self.y[i, k] / q[k])
            for panel in range(self.panels.shape[0]):
                blocks.sparse_updates(
                    row.size, row.columns, row.values, moves + panel * INTERLEAVE,
                    &self.panels[panel, 0, 0],
                )
        for k in range(classes):
            self.intercepts[k] += totals[k] * self.lift
            progress.gain += self.lift * totals[k] ** 2
        return progress


cdef void softmax(Py_ssize_t classes, const double* logits, double* q) noexcept nogil:
    cdef Py_ssize_t k
    cdef double top = logits[0], total = 0
    for k in range(classes):
        top = max(top, logits[k])
    for k in range(classes):
        q[k] = logits[k] - top
    elementary.exp(classes, q)
    for k in range(classes):
        total += q[k]
    by_precision.scale(classes, 1 / total, q, q)


cdef void settle_classes(
    Py_ssize_t classes, const double* target, double stiffness, double* logits,
    double* q, double* room,
) noexcept nogil:
    """Solve logits + stiffness·q = target for q = softmax(logits), by Newton's method.

    Its matrix is diagonal but for one outer product (Sherman and Morrison).
    """
    cdef double* step = room
    cdef double* last = room + classes
    cdef double inverse, top, bottom, length, turn, reach = 2
    cdef Py_ssize_t k
    cdef int iteration
    softmax(classes, logits, q)
    for iteration in range(MAX_NEWTON_STEPS):
        top = bottom = length = turn = 0
        for k in range(classes):
            inverse = 1 / (1 + stiffness * q[k])
            step[k] = target[k] - logits[k] - stiffness * q[k]
            top += q[k] * inverse * step[k]
            bottom += q[k] * inverse
        # The part of the step that all classes share would change nothing.
        for k in range(classes):
            step[k] = (step[k] - top / bottom) / (1 + stiffness * q[k])
            length = max(length, fabs(step[k]))
            turn += step[k] * last[k] if iteration else 0
        reach *= 0.5 if turn < 0 else 1.5 if iteration else 1
        by_precision.gradient_step(
            classes, logits, -reach / max(length, reach), step, logits
        )
        memcpy(last, step, classes * sizeof(double))
        softmax(classes, logits, q)
        if length < 0.01:
            break

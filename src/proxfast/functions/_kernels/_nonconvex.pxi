# Kernels of the non-convex penalties.
#
# Once a step is long enough to make the prox's objective non-convex, the minimiser
# jumps at the |v| where two local minima tie. There it takes the one nearer to zero.

from libc.math cimport copysign, fabs, log1p, sqrt

from proxfast.functions._kernels._kernel cimport OperatorKernel
from proxfast._native._folded cimport Fold, fold_value, new_fold


cdef void hard_threshold(
    Py_ssize_t n, const double* v, double jump, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = v[i] if fabs(v[i]) > jump else 0


cdef class NormL0Kernel(OperatorKernel):
    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            count += fabs(x[i]) > self.slack
        return count

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        hard_threshold(self.size, v, sqrt(2 * t), out)
        return 0


cdef class FoldedKernel(OperatorKernel):
    """A penalty with a slope of `level` at zero, which is flat past gamma·level."""

    cdef double level
    cdef Fold fold

    def __init__(self, shape, dtype, double level, double knee, double gamma):
        OperatorKernel.__init__(self, shape, dtype)
        self.level, self.fold = level, new_fold(knee, gamma)

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0, level = self.level
        cdef Fold fold = self.fold
        cdef Py_ssize_t i
        for i in range(self.size):
            value += fold_value(fold, level, fabs(x[i]))
        return value


cdef class McpKernel(FoldedKernel):
    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double size, gamma = self.fold.gamma, cut = t * self.level
        cdef double gain = gamma / (gamma - t)
        cdef Py_ssize_t i
        if t >= gamma:
            hard_threshold(self.size, v, self.level * sqrt(t * gamma), out)
            return 0
        for i in range(self.size):
            size = fabs(v[i])
            out[i] = copysign(min(size, gain * max(size - cut, 0)), v[i]) + 0.0
        return 0


cdef class ScadKernel(FoldedKernel):
    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double size, soft, gamma = self.fold.gamma, level = self.level
        cdef double cut = t * level, gain = (gamma - 1) / (gamma - 1 - t)
        cdef double jump = level * (
            sqrt(t * (gamma + 1)) if t > gamma + 1 else (gamma + 1 + t) / 2
        )
        cdef Py_ssize_t i
        if t < gamma - 1:
            for i in range(self.size):
                size = fabs(v[i])
                soft = max(size - cut, 0)
                soft = max(soft, level + gain * (soft - level))
                out[i] = copysign(min(size, soft), v[i]) + 0.0
        else:
            for i in range(self.size):
                size = fabs(v[i])
                soft = max(size - cut, 0)
                out[i] = copysign(size if size > jump else soft, v[i]) + 0.0
        return 0


cdef inline double log_sum_root(double size, double eps, double root) noexcept nogil:
    """Return the larger x with x − size + root² / (x + eps) = 0."""
    cdef double ratio = min(2 * root / (size + eps), 1)
    return size - root * ratio / (1 + sqrt(1 - ratio * ratio))


cdef class LogSumKernel(OperatorKernel):
    cdef double eps

    def __init__(self, shape, dtype, double lam, double eps):
        OperatorKernel.__init__(self, shape, dtype, lam)
        self.eps = eps

    cdef double evaluate(self, const double* x) except? -1 nogil:
        cdef double value = 0
        cdef Py_ssize_t i
        for i in range(self.size):
            value += log1p(fabs(x[i]) / self.eps)
        return value

    cdef double jump(self, double t) noexcept nogil:
        """Return the largest |v| whose prox is zero.

        The root's gain over zero is convex in |v|, with the root as its derivative, so
        Newton's method comes down to the tie from above.
        """
        cdef double x, lower, root = sqrt(t), size = min(t / self.eps, 64 * root)
        while root > self.eps:
            x = log_sum_root(size, self.eps, root)
            lower = x / 2 + t * log1p(x / self.eps) / x
            if not 0 < lower < size:
                break
            size = lower
        return size

    cdef int solve(self, const double* v, double t, double* out) except -1 nogil:
        cdef double x, jump = self.jump(t), root = sqrt(t), eps = self.eps
        cdef Py_ssize_t i
        for i in range(self.size):
            x = max(log_sum_root(fabs(v[i]), eps, root), 0)
            out[i] = copysign(x, v[i]) if fabs(v[i]) > jump else 0
        return 0

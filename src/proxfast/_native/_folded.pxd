"""The formulas of MCP and SCAD, for the catalogue and for regression.

Both are functions of a size x ≥ 0. Their slope is `level` up to x = knee·level, falls
linearly from there, and is zero from x = gamma·level on. MCP has its knee at 0, and
SCAD at 1.
"""


cdef struct Fold:
    double knee, gamma
    double bend  # how fast the slope falls


cdef inline Fold new_fold(double knee, double gamma) noexcept nogil:
    return Fold(knee, gamma, 1 / (gamma - knee))


cdef inline double fold_value(Fold fold, double level, double x) noexcept nogil:
    x = min(x, fold.gamma * level)
    cdef double bent = max(x - fold.knee * level, 0)
    return (x - bent) * level + bent * (level - 0.5 * fold.bend * bent)


cdef inline double fold_slope(Fold fold, double level, double x) noexcept nogil:
    if x <= fold.knee * level:
        return level
    return max(level - fold.bend * (x - fold.knee * level), 0)

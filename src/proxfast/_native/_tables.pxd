"""The signatures of the leaf kernels, as tables of function pointers.

A table hides which build its kernels came from, and for `VectorOps` their precision
too, so that the code above is written once for float32 and float64.
"""

from libc.stdint cimport int16_t

ctypedef fused real:
    float
    double

ctypedef double (*Shrink)(
    Py_ssize_t n, const void* v, double t, const void* weights, void* out
) noexcept nogil
ctypedef double (*Reduce)(Py_ssize_t n, const void* a, const void* b) noexcept nogil
ctypedef void (*Combine)(
    Py_ssize_t n, const void* a, double factor, const void* b, void* out
) noexcept nogil
ctypedef void (*Scale)(
    Py_ssize_t n, double factor, const void* x, void* out
) noexcept nogil
ctypedef double (*Screen)(
    Py_ssize_t n, double factor, const void* x, void* out
) noexcept nogil
ctypedef double (*Excess)(
    Py_ssize_t n, const void* x, double level, double* count
) noexcept nogil
ctypedef double (*Turn)(
    Py_ssize_t n, const void* z, const void* x, const void* previous
) noexcept nogil
ctypedef void (*DualUpdate)(
    Py_ssize_t n, const void* x, const void* z, void* u
) noexcept nogil
ctypedef void (*Ascend)(
    Py_ssize_t n, Py_ssize_t count, void** here, void** ahead, float** masks,
    double step, void** flows,
) noexcept nogil
ctypedef void (*Follow)(
    Py_ssize_t n, Py_ssize_t count, const void* u, void** flows, void** behind,
    double share, double weight, void* x, void* beyond,
) noexcept nogil
ctypedef double (*Variation)(
    Py_ssize_t n, Py_ssize_t count, void** here, void** ahead, float** masks,
    void** flows, double* paired,
) noexcept nogil

# The formulas stand beside the kernels, in _core.pyx and _flows.pxi.
cdef struct VectorOps:
    bint single
    Py_ssize_t itemsize
    double eps
    Shrink soft_threshold
    Reduce norm_l1
    Reduce distance
    Reduce dot
    Combine gradient_step
    Combine momentum
    Scale scale
    Screen scale_and_screen
    Excess excess
    Turn momentum_opposition
    DualUpdate admm_dual_update
    Ascend ascend_flows
    Follow follow_flows
    Variation variation

cdef enum:
    PANEL = 16  # columns that lie interleaved in a sketch
    INTERLEAVE = 8  # vectors that `sparse_dots` takes at once

# The formulas stand beside the kernels, in _blocks.pyx.
cdef struct BlockOps:
    double (*dot)(Py_ssize_t n, const double* a, const double* b) noexcept nogil
    void (*add_dots)(
        Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m,
        double** vectors, double* out, Py_ssize_t stride,
    ) noexcept nogil
    void (*row_dots)(
        Py_ssize_t n, Py_ssize_t count, double** rows, const double* vector,
        double* out, double** ahead,
    ) noexcept nogil
    void (*add_rows)(
        Py_ssize_t n, Py_ssize_t count, double** rows, const double* weights,
        double* out, double** ahead,
    ) noexcept nogil
    void (*add_combination)(
        Py_ssize_t n, Py_ssize_t count, double** columns, const double* weights,
        double* out,
    ) noexcept nogil
    void (*add_combinations)(
        Py_ssize_t n, Py_ssize_t count, double** columns, Py_ssize_t m,
        const double* weights, Py_ssize_t stride, double** vectors,
    ) noexcept nogil
    void (*add_outer_products)(
        Py_ssize_t n, Py_ssize_t count, const double* rows, Py_ssize_t stride,
        double* out,
    ) noexcept nogil
    double (*mean_and_square)(
        Py_ssize_t n, const double* x, const double* weights, double* square
    ) noexcept nogil
    void (*add_moments)(
        Py_ssize_t n, Py_ssize_t count, double** rows, const double* weights,
        const double* shift, double* out, Py_ssize_t ahead,
    ) noexcept nogil
    void (*widen)(
        Py_ssize_t n, const float* x, double origin, double* out, Py_ssize_t ahead
    ) noexcept nogil
    void (*standardise)(
        Py_ssize_t n, double* x, double mean, const double* roots, double scale
    ) noexcept nogil
    void (*standardise_copy)(
        Py_ssize_t n, const double* x, double shift, double mean, const double* roots,
        double scale, double* out, const double* ahead,
    ) noexcept nogil
    void (*scale_columns)(
        Py_ssize_t n, Py_ssize_t count, double** columns, const double* scales,
        double* out, Py_ssize_t stride,
    ) noexcept nogil
    void (*scale_and_shift)(
        Py_ssize_t n, double* x, const double* scales, const double* shifts
    ) noexcept nogil
    double (*largest_magnitude)(Py_ssize_t n, const double* x) noexcept nogil
    double (*largest_difference)(
        Py_ssize_t n, const double* a, const double* b
    ) noexcept nogil
    double (*largest_ratio)(
        Py_ssize_t n, const double* a, const double* b
    ) noexcept nogil
    void (*forward_solve)(
        double** rows, const double* inverse_diagonal, Py_ssize_t start,
        Py_ssize_t stop, Py_ssize_t m, double** vectors,
    ) noexcept nogil
    void (*backward_solve)(
        double** rows, const double* inverse_diagonal, Py_ssize_t size, Py_ssize_t m,
        double** vectors,
    ) noexcept nogil
    void (*rotate_pair)(
        Py_ssize_t n, double* x, double* y, double cosine, double sine
    ) noexcept nogil
    void (*retriangulate)(
        double** rows, Py_ssize_t start, Py_ssize_t stop, double* rotations, double* u
    ) noexcept nogil
    void (*quantise)(
        Py_ssize_t n, const double* x, double mean, const double* roots, double scale,
        int16_t* out, Py_ssize_t stride,
    ) noexcept nogil
    void (*sketch_dots)(
        Py_ssize_t pairs, const int16_t* panel, Py_ssize_t m, const int16_t* vectors,
        const double* scales, double* out, Py_ssize_t stride,
    ) noexcept nogil
    void (*sparse_dots)(
        Py_ssize_t size, const int* rows, const double* values, const double* vectors,
        double* out,
    ) noexcept nogil
    void (*sparse_updates)(
        Py_ssize_t size, const int* rows, const double* values, const double* weights,
        double* vectors,
    ) noexcept nogil
    void (*interleave)(
        Py_ssize_t start, Py_ssize_t stop, double** vectors, const double* scales,
        double* out,
    ) noexcept nogil
    void (*scatter_rows)(
        Py_ssize_t size, const int* rows, const double* values, const double* sources,
        double* vectors,
    ) noexcept nogil
    void (*add_centred)(
        Py_ssize_t n, const double* x, Py_ssize_t step, double centre,
        const double* roots, double* out,
    ) noexcept nogil
    Py_ssize_t (*exceeding)(
        Py_ssize_t n, const double* x, double margin, const double* up,
        const double* down, double level, Py_ssize_t* out,
    ) noexcept nogil

# The formulas stand beside the kernels, in _elementary.pyx.
cdef struct ElementaryOps:
    void (*exp)(Py_ssize_t n, double* x) noexcept nogil
    void (*log1p)(Py_ssize_t n, double* x) noexcept nogil
    void (*log)(Py_ssize_t n, double* x) noexcept nogil
    void (*logistic)(
        Py_ssize_t n, const double* y, const double* eta, double* residual,
        double* curvature, double* loss,
    ) noexcept nogil
    void (*poisson)(
        Py_ssize_t n, const double* y, const double* log_y, const double* eta,
        double* residual, double* mean, double* loss,
    ) noexcept nogil
    void (*softmax_product)(
        Py_ssize_t n, Py_ssize_t classes, Py_ssize_t stride, const double* p,
        double scale, double* v,
    ) noexcept nogil

"""What an engine has done, which tests put ceilings on."""


# The ways of working that a fit can take, as bits. `ROUTES` has their names.
cdef enum Route:
    GRAM = 1  # evaluating from the Gram matrix of all of X
    ROWS = 2  # evaluating from the rows
    SKETCH = 4
    NEWTON = 8
    ROUGH = 16
    ACTIVE_SET = 32
    CONJUGATE_GRADIENTS = 64
    GROUP_NEWTON = 128
    PROXIMAL_GRADIENT = 256
    CLUSTERS = 512
    PROJECTION = 1024  # of the dual point
    KRONECKER = 2048
    QUASI_NEWTON = 4096
    CORRECTION = 8192  # of the dual point, by a Newton step that is not taken
    MEANS = 16384  # preconditioning by the means of columns that are not centred


cdef struct Counts:
    double passes  # over X, where reading some of its columns is a share of one
    Py_ssize_t hessians, steps
    int route

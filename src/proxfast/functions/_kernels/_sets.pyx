"""Kernels that project on sets."""

include "_simple_sets.pxi"
include "_simplex.pxi"
include "_affine_sets.pxi"

"""Kernels of the functions that are given by a formula."""

include "_norms.pxi"
include "_entrywise.pxi"
include "_nonconvex.pxi"
include "_trend.pxi"
include "_variation.pxi"
include "_grid_variation.pxi"

"""Kernels that are made of other kernels."""

include "_calculus.pxi"
include "_separable.pxi"
include "_spectral.pxi"

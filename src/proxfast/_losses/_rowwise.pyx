"""The losses that are sums over rows, with one output."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, exp, fabs, log, log1p, sqrt
from libc.string cimport memcpy

from proxfast._losses._loss cimport RowLoss, divergence_gap
from proxfast._native._reductions cimport largest_magnitude
from proxfast._native._simd cimport blocks, elementary

include "_logistic.pxi"
include "_non_negative.pxi"
include "_gamma.pxi"
include "_poisson.pxi"
include "_tweedie.pxi"
include "_negative_binomial.pxi"
include "_huber.pxi"

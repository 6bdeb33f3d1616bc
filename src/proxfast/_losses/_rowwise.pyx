"""The losses that are sums over rows, with one output."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, exp, fabs, hypot, log, log1p, sqrt
from libc.string cimport memcpy

from proxfast._losses._loss cimport RowLoss, divergence_gap
from proxfast._native._reductions cimport range_of
from proxfast._native._simd cimport blocks, by_precision, elementary, norm_of

include "_logistic.pxi"
include "_non_negative.pxi"
include "_gamma.pxi"
include "_poisson.pxi"
include "_tweedie.pxi"
include "_negative_binomial.pxi"
include "_huber.pxi"

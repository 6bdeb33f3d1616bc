"""The norms that tie coefficients together, and the inner solver that they share."""

cimport numpy as cnp

cnp.import_array()

include "../inner/_clusters.pxi"
include "_slope.pxi"
include "../inner/_ranks.pxi"
include "_fused.pxi"
include "../inner/_segments.pxi"

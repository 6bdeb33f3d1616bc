"""The iterations of the splitting methods."""

include "_state.pxi"
include "_balanced.pxi"
include "_forward_backward.pxi"
include "_admm.pxi"
include "_primal_dual.pxi"

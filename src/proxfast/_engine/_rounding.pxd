"""The constants that the certificate's soundness rests on, each with its derivation.

Columns and the least-squares response have unit norm, and eps is 2⁻⁵². docs/theory.md
derives the certificate itself.
"""

cdef extern from "<float.h>":
    # The gap is relative to the objective, or to this share of the null objective. A
    # residual is good to about eps, so a loss this small still has ten good digits.
    const double GAP_FLOOR "(1e6 * DBL_EPSILON)"

    # The error in z·r, per ‖r‖. Standardising rounds each entry of z four times, and a
    # blocked sum, whose n roundings of eps/2·|zᵢrᵢ| add up like noise, adds about as
    # much again. That is 4·eps, which is doubled.
    const double PRODUCT_ERROR "(8 * DBL_EPSILON)"

    # The error in a residual, per 1 + ‖b‖₁: each zⱼbⱼ is good to a few eps of |bⱼ|.
    const double RESIDUAL_ERROR "(4 * DBL_EPSILON)"

    # A dual scale is a quotient, and is then multiplied: two roundings, either of which
    # could take a correlation past its limit.
    const double SCALE_MARGIN "(1 - 2 * DBL_EPSILON)"

    # A squared Cholesky pivot carries an error of eps·diagonal·amplification², where
    # the amplification is 1 + ‖w‖₁ for the w that best expresses the column by the
    # others. The next three are in that unit.
    # A pivot this small is what an exactly dependent column can give, once the rounding
    # in the Gram matrix's own entries, about 8·eps each, is counted with a margin of 8.
    const double DEPENDENT_PIVOT "64.0"
    # A pivot this large is good to a quarter, so the projection's length is to a sixth.
    const double TRUSTED_PIVOT "4.0"
    # The Gram matrix of all of X sums each entry in one long chain, whose error can
    # reach 1e5·eps in 1e7 rows. The same quarter then needs this.
    const double TRUSTED_PIVOT_OF_SUMS "5e5"
    # Above this share of its diagonal, a pivot is taken to have no amplification.
    const double CLEAR_PIVOT "1e-6"

    # The projection's computed length is multiplied by this. √2 of it covers the error
    # of a trusted pivot; a curved loss spends the rest, as χ² is twice the quadratic.
    const double LENGTH_MARGIN "2.0"
    # The computed projection may move a predictor by this share of what the loss
    # allows, since the exact one may be longer by that margin.
    const double SAFE_MOVE_SHARE "0.5"

    # A correction's move is known, and may take this share. A projection has the rest.
    const double CORRECTION_SHARE "0.9"
    # Screening widens a correction's shift by this share, which a projection may use.
    const double SPARE_SHIFT "0.01"
    # The error in an entry of ZᵀHZ, per the largest entry of H: the 1e5·eps of a long
    # sum, with a margin for columns that are centred after it.
    const double GRAM_ERROR "(1e6 * DBL_EPSILON)"

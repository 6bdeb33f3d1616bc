"""The compiled engine's constants that tune speed. None bears on correctness.

Each heading names the races, in benchmarks/races, to run after a change. Costs are in
multiply-adds at the speed of gemm. A value is given as its C name, so that the compiler
folds it. _problem/_tuning.py has those that Python code reads.
"""

cdef extern from *:
    # Blocks of alphas: wide, gene, logistic-wide.
    # Past this share of a block's first alpha, a guessed working set is worth little.
    const double BLOCK_SPAN "0.5"
    # A block's width is this times √(cost of a pass / cost of a solve).
    const double BLOCK_WIDTH "3.0"
    const Py_ssize_t BLOCK_GROWTH "4"
    # The share of a Newton solve's cost that counts there. More gives up passes that
    # alphas could share, and less wastes solves on refusals.
    const double NEWTON_COST_SHARE "0.3"

    # Guessing the working set: wide, gene, sparse, single.
    # Features admitted at once, beyond the size of the support.
    const double INTAKE "16.0"
    # Without a trend, a guess aims at this share of the target alpha.
    const double AIM "0.9"
    # With one, it aims below the target by this share of the step, within two bounds.
    const double AIM_PER_STEP "0.12"
    const double LOWEST_AIM "0.8"
    const double HIGHEST_AIM "0.99"
    const double LONGEST_EXTRAPOLATION "16.0"
    # A feature at zero stays while its correlation is above this share of the aim.
    const double RETENTION "0.98"

    # Rough solves on the way to a distant alpha: single, sparse.
    const Py_ssize_t MAX_ROUGH_ROUNDS "16"
    const Py_ssize_t ROUGH_STEPS "8"
    const double ROUGH_SLACK "1e-2"
    # They start once this many features come in at once, and go on for half as many,
    # as long as those are this share of the working set.
    const Py_ssize_t ROUGH_INTAKE "100"
    const double ROUGH_SHARE "(1 / 12.0)"
    # They end once the support has this many groups for each row, over l1_ratio².
    const double ROUGH_SUPPORT "0.6"
    # Dense least squares takes no rough steps on fewer slots than these, if it has so
    # many rows for each column.
    const Py_ssize_t TALL_GRAM_SLOTS "600"
    const Py_ssize_t TALL_GRAM_ROWS "8"

    # Giving up a working set for the whole Gram matrix: the map.
    # The support must first have so many features, and such a share of all. While it
    # lacks a strong feature, every column correlated with that violates its limit.
    const double TRIED_SUPPORT "24.0"
    const double TRIED_SHARE "0.04"
    const double CROWDED_SHARE "0.6"  # of the features, with a slot or waiting

    # Rough solves at larger alphas on the way to a very small one: text-l1, the map.
    const double APPROACH_DEPTH "50.0"  # the largest alpha over the target, at least
    const double APPROACH_RATIO "5.0"  # between one of them and the next
    const Py_ssize_t APPROACH_STEPS "20"
    # They need at least:
    const double APPROACH_WIDTH "2.0"  # columns for each row
    const double APPROACH_ENTRIES "2e5"  # rows times columns
    const double APPROACH_SUPPORT "120.0"  # rows times the size of a group
    const Py_ssize_t APPROACH_ITERATIONS "1000"  # as `max_iter`

    # Pausing a solve to look for missing features: text-l1, the map.
    # It waits until the violations are this share of their limits or, if features are
    # known to be missing, the second share of what they were.
    const double PAUSE_SLACK "1e-2"
    const double PAUSE_PROGRESS "0.1"
    # Least squares pauses only after so many steps on one alpha, and many slots.
    const Py_ssize_t PAUSE_STEPS "100"

    # Factoring against conjugate gradients: sparse, sparse-scaled, single.
    # Up to this many slots, factoring is always cheap.
    const Py_ssize_t SMALL_WORKING_SET "256"
    # But not if each Newton step sums a Hessian of more slots and products than these.
    const Py_ssize_t FEW_SLOTS "64"
    const double COSTLY_HESSIAN "2e7"
    const double COSTLY_RIDGE_HESSIAN "1e6"  # where L-BFGS can do without
    const double CHOLESKY_COST "0.3"  # times the size cubed
    const double DESCENT_COST "200.0"  # per slot and step, beside the products
    const double SECANT_ROW_COST "100.0"  # per row, as each step evaluates the loss
    const double PRODUCT_COST "4.0"  # per entry of a matrix times one vector
    const double GRAM_ROW_COST "1.5"  # in products, for a feature that joins late
    const double CACHED_FACTOR "250.0"  # a larger factor's updates cost ever more
    const double JOINING_SHARE "0.125"  # of the slots at zero, in one solve
    const double RENEWALS "0.3"  # new Hessians in one solve
    const double RIDGE_RENEWALS "0.75"
    # The steps of a solve before any have been counted: a lasso's, and a ridge's. Once
    # factoring has begun none are counted, so too low a guess is the cheaper mistake.
    const double EXPECTED_DESCENT_STEPS "30.0"
    const double EXPECTED_RIDGE_STEPS "3.0"
    const double LONE_DESCENT_STEPS "2.0"  # the same, for Newton's method at one alpha
    const double EXACTNESS_WORTH "2.0"  # an exact answer is worth this factor in time
    const Py_ssize_t LONGEST_DESCENT "5000"  # before factoring beyond the budget

    # The certificate's projections: the map.
    # Projecting every slot waits until refinements have cost as much, at so many
    # products each, or until there have been so many that rounding is to blame.
    const double REFINEMENT_COST "30.0"
    const Py_ssize_t CHEAP_REFINEMENTS "4"
    # A shift above this share of a limit would leave too many outsiders in doubt.
    const double SCREENED_SHIFT "0.005"

    # Preconditioning a ridge with more columns than rows: text-l2.
    const double WIDE_RIDGE_SHARE "0.01"  # of the loss's diagonal, if X is square

    # Preconditioning columns that are not centred: text-l1.
    const double OUTLYING_EIGENVALUE "8.0"  # over the mean of those that are not zero
    const double HARMFUL_CUT "0.1"  # the share of a step's gain that a cut may undo

    # Many classes: multinomial-l1. From this many rows, a step finds G·d in one pass.
    const Py_ssize_t FUSED_CLASS_ROWS "1000"

    # Groups and sorted norms: group, multitask.
    const double GROUP_NEWTON_STEPS "8.0"
    const double GROUP_NEWTON_COST "10.0"  # per Gram entry and step

    # Newton's method: logistic-tall, logistic-real, poisson, cox.
    const double SWEEP_COST "3.0"  # in products with the working set
    const double HESSIAN_ROW_COST "0.8"  # in products, per slot
    const double HESSIAN_PRODUCT_COST "30.0"  # per row
    # A Hessian is renewed once a step leaves more than this share of the violations:
    # from the third step on if they are this many times too large, else from the sixth.
    const double SLOW_PROGRESS "0.3"
    const double FAR_FROM_DONE "9.0"
    const double FRESH_STEPS "2.0"  # that a new Hessian still needs
    # A drift of the mean curvature between these is followed by scaling the Hessian.
    const double LEAST_DRIFT "0.02"
    const double LARGEST_DRIFT "0.5"
    # An inner solve need only cut the violations to this share.
    const double FORCING "0.01"
    # Conjugate gradients on the rows stop sooner, at this share.
    const double TRUNCATION "0.2"
    # They take over from L-BFGS if that has needed so many steps to gain as much.
    const Py_ssize_t SECANT_PATIENCE "40"
    # From this many rows for each slot, a Hessian is good to about a tenth.
    const Py_ssize_t HESSIAN_ROWS_PER_SLOT "600"
    const Py_ssize_t ROUGH_THINNING "3"  # times fewer for the first
    # Where a pass costs less, a ridge takes the few more that make its coefficients as
    # exact as a lasso's.
    const double CHEAP_PASS "2e5"
    # Where the gap allows it, violations may be so many times `tol`: in general, and
    # where a pass costs more than that.
    const double LEEWAY "20.0"
    const double COSTLY_LEEWAY "200.0"
    # With fewer entries in X a fit takes one more pass, to be compared by digit.
    const Py_ssize_t TINY_PROBLEM "1000"
    const Py_ssize_t TINY_RIDGE "10000"
    const double BACKTRACK "0.3"
    # On Dask, where a Hessian rides on a pass, one is worth taking unless a step cut
    # the violations to FORCING, or to this many times what is allowed.
    const double NEARLY_DONE "30.0"

    # Ending a search on a `Correction`: logistic-tall, claims-path, cox, survival.
    # It takes so many rows for each slot, or a solve would cost as much as a pass.
    const double CORRECTED_ROWS_PER_SLOT "4.0"
    # The step that is left out may move no predictor further than this times √tol. A
    # bound from the columns' extents is some times too large, and is allowed more.
    const double FOUND_MOVE "5.0"
    const double BOUNDED_MOVE "30.0"
    # Its shift must be below this share of every limit, or screening would be in doubt.
    const double CORRECTED_SHIFT "0.07"
    # If one is not, a working set with this share of the features takes them all.
    const double CORRECTED_SUPPORT "0.6"
    const double NEARLY_ALL "0.8"  # and with this share, it does in any case
    # So does one whose passes read all of X anyway, up to this many features. With
    # more, the larger Hessian costs a short path more than the screening it spares.
    const Py_ssize_t FREE_FEATURES "1000"
    # On taking all the features, a Hessian is extended if it has this share of them
    # already, and otherwise renewed.
    const double EXTENDED_SHARE "0.8"

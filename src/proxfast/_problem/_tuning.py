"""Python's constants that tune speed. _engine/_tuning.pxd has the compiled ones.

Each heading names the races, in benchmarks/races, to run after a change.
"""

# Threads: small, single.
# Entries of X times fits, below which starting threads costs more than it saves.
THREADED_WORK = 2_000_000
# Folds that share a Gram matrix need so many times more, as they hold the GIL longer.
SHARED_GRAM_DISCOUNT = 4
# Below this, BLAS starts none either, and holding it would cost as much as the fit.
SMALL_WORK = 200_000
# A lone fit takes about as many passes as this many alphas of a path.
LONE_FIT = 10
LEAST_FIT = 10_000  # entries that a fit in a batch is worth, however small X is

# The Gram matrix of all of X: tall, cv-tall, batch.
# It pays for a path of this many alphas. A lone alpha may need few columns, so there it
# pays only for very few, or for more in an X of so many entries that passes are slow.
GRAM_ALPHAS, GRAM_COLUMNS = 10, 16
GRAM_COLUMNS_BY_ENTRIES = (128, 100_000), (200, 400_000), (300, 2_000_000)
# Otherwise a working set is tried first, if X has so many rows per column and entries.
CROWDED_ROWS_PER_COLUMN, CROWDED_ENTRIES = 2, 400_000
RIDGE_GRAM_COLUMNS = 1000  # A ridge needs every column.
# In a batch it costs as much as one problem does without it, per this many columns.
GRAM_COLUMNS_PER_PROBLEM = 20
# Rows per fold, below which gathering each fold's moments saves nothing.
FOLD_MOMENT_ROWS = 20

# Up to this many columns, screening them costs more than it saves: the map.
UNSCREENED_COLUMNS = 24

# Batches: batch.
# Problems in one task. Zᵀy is computed for them together.
LARGEST_CHUNK = 64
LARGEST_RIDGE_CHUNK = 512
# Coefficients in one task of paths, which should stay in the cache to be scored.
PATH_CHUNK_ENTRIES = 1 << 16
# Chunks per thread whose solutions wait before they join the result.
WAVE = 64

# Starting a batch of GLMs in lockstep: the map. It takes so many problems, and a
# support whose square is so many times the columns.
LOCKSTEP_PROBLEMS, LOCKSTEP_SUPPORT = 8, 80
# It stops after so many steps, or once they are this share of `tol`.
LOCKSTEP_STEPS, LOCKSTEP_TOL = 60, 3e-3

# Starting from a subsample: logistic-l2, logistic-l1.
LEAST_SUBSAMPLE, SUBSAMPLE_ROWS_PER_COLUMN = 2000, 40
# The data must be this many times as tall as that.
SUBSAMPLE_SHARE = 8
# If it uses this share of the features, the working set holds them all.
DENSE_SUPPORT = 0.5

# Starting a ridge in the row space: the map. It takes this many columns per row, and
# must cost less than so many passes for each alpha.
ROW_SPACE_WIDTH, ROW_SPACE_PASSES = 2, 100

# A sparse ridge by dual descent: text-l2. It takes so many entries, and a path more.
DUAL_DESCENT_ENTRIES, DUAL_PATH_ENTRIES = 500, 50_000
SOFTMAX_DESCENT_ROWS = 50  # With fewer, Newton's method is as fast, and more exact.
# With fewer entries than this, it aims at this share of `tol`, for exact coefficients.
CHEAP_EPOCH, CHEAP_EPOCH_TOL = 10_000, 1e-6

# Ridge by a factorisation: ridge-batch, the map.
# With GRAM_COLUMNS or fewer, NumPy's overhead is repaid only by this many fits.
NARROW_RIDGE_FITS = 30
LONE_RIDGE_COLUMNS = 64  # and by one fit, only with more columns than this
# Iterating on a sparse X costs this many multiply-adds per unit of its `pass_cost`.
RIDGE_DESCENT_COST = 1000

# Certifying Newton's method a step early: logistic-real, cox. It costs the coefficients
# some digits, so it takes so many rows and entries in X, and a `tol` of at least this.
CORRECTED_ROWS, CORRECTED_ENTRIES, CORRECTED_TOL = 1000, 400_000, 1e-6

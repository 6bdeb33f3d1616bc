from proxfast._inputs._arrays import Array
from proxfast._losses._loss import RowLoss

ROWS_AT_ONCE: int

def step(
    eta: Array,
    variances: Array,
    drifts: Array | None,
    y: Array,
    residuals: Array | None,
    curvatures: Array | None,
    shares: Array,
    loss: RowLoss | None,
    doubtful: Array,
) -> Array: ...
def deviances(loss: RowLoss, y: Array, eta: Array) -> Array: ...
def gram(Z: Array, weights: Array) -> Array: ...
def trimmed_product(A: Array, Z: Array, out: Array) -> None: ...
def transposed(X: Array, features: Array, shifts: Array, out: Array) -> None: ...
def times_terms(A: Array, terms: Array, lengths: Array, signs: Array) -> Array: ...
def variances(
    terms: Array,
    lengths: Array,
    signs: Array,
    ends: Array,
    Z: Array,
    start: int,
    stop: int,
    out: Array,
) -> None: ...

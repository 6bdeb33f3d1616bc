"""Bad arguments to functions are refused by name."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator

import proxfast as pf
from reference import lasso, lasso_terms

X, y, _ = lasso()
f, g = lasso_terms()
TAKES_A_NUMBER = [
    ("lam", pf.NormL1),
    ("lam", pf.SquaredNormL2),
    ("step", lambda step: g.prox([1.0], step)),
    ("t", lambda t: pf.soft_threshold([1.0], t)),
]


def spoiled(array, value):
    array = np.array(array)
    array.flat[7] = value
    return array


@pytest.mark.parametrize(("name", "call"), TAKES_A_NUMBER)
@pytest.mark.parametrize(
    "value", [-1, np.nan, np.inf, pytest.param(10**400, id="huge")]
)
def test_number_out_of_range(name, call, value):
    with pytest.raises(ValueError, match=f"^{name} must be finite and"):
        call(value)


@pytest.mark.parametrize(("name", "call"), TAKES_A_NUMBER)
@pytest.mark.parametrize("value", [None, "1", 1j, [[1], [1, 2]]])
def test_not_a_number(name, call, value):
    with pytest.raises(TypeError, match=f"^{name} must"):
        call(value)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("name", "array", "call"),
    [
        ("X", X, lambda bad: pf.LeastSquaresLoss(bad, y)),
        ("X.data", X, lambda bad: pf.LeastSquaresLoss(sp.csr_array(bad), y)),
        ("y", y, lambda bad: pf.LeastSquaresLoss(X, bad)),
        ("weights", np.ones(20), lambda bad: pf.NormL1(1, bad)),
        ("x", X[0], f),
        ("x", X[0], f.gradient),
        ("v", X[0], f.prox),
        ("v", X[0], g.prox),
        ("v", X[0], pf.NormL1(0, np.zeros(20)).prox),
        ("v", X[0], pf.SquaredNormL2().prox),
        ("v", X[0], lambda bad: pf.soft_threshold(bad, 1, out=bad)),
        ("t", np.ones(20), lambda bad: pf.soft_threshold(X[0], bad)),
    ],
)
def test_not_finite(name, array, call, value):
    with pytest.raises(ValueError, match=f"^{name} must be finite"):
        call(spoiled(array, value))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("^X .*swapped", lambda: pf.LeastSquaresLoss(y, X)),
        ("^X must not be empty", lambda: pf.LeastSquaresLoss(X[:, :0], y)),
        ("^X .*limit", lambda: pf.LeastSquaresLoss(sp.coo_array((2**31, 1)), y)),
        ("^y .*60 rows", lambda: pf.LeastSquaresLoss(X, y[1:])),
        ("^y ", lambda: pf.LeastSquaresLoss(X, y[:, None, None])),
        ("^y has masked", lambda: pf.LeastSquaresLoss(X, np.ma.masked_less(y, 0))),
        ("with X are not finite", pf.LeastSquaresLoss(1e200 * X, y).lipschitz),
        ("^x must have shape", lambda: f(y)),
        ("^v must have shape", lambda: f.prox(y)),
        ("^step .*positive", lambda: g.prox(y, 0)),
        ("^weights must be non-negative", lambda: pf.NormL1(1, [1, -1])),
        ("^weights of shape", lambda: pf.NormL1(1, [1, 1]).prox(y)),
        ("^t of shape", lambda: pf.soft_threshold(y, [1, 1])),
    ],
)
def test_wrong_value(message, call):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("^X must hold real", lambda: pf.HuberLoss(1j * X, y)),
        ("^X must hold real", lambda: pf.HuberLoss(sp.csr_array(1j * X), y)),
        ("^y must be dense", lambda: pf.LeastSquaresLoss(X, sp.csr_array(X))),
        ("^v must hold numbers", lambda: g.prox(["1.5"])),
        ("^v must be an array", lambda: g.prox([[1], [1, 2]])),
        ("NormL1 has no gradient", lambda: g.gradient(y)),
    ],
)
def test_wrong_type(message, call):
    with pytest.raises(TypeError, match=message):
        call()


def test_operator_without_a_transpose():
    operator = LinearOperator(X.shape, matvec=X.dot, dtype=float)
    with pytest.raises(TypeError, match=r"^X .*rmatvec"):
        pf.LeastSquaresLoss(operator, y).lipschitz()


def test_corrupt_sparse_matrix():
    corrupt = sp.csr_array(X)
    corrupt.indices[3] = 1000
    with pytest.raises(ValueError, match=r"^X is a corrupt"):
        pf.LeastSquaresLoss(corrupt, y)


def test_only_lam_can_be_changed_and_is_checked():
    g = pf.TotalVariation1D()
    g.lam = 2
    assert g([0, 3]) == 6
    with pytest.raises(ValueError, match="lam must be finite and non-negative"):
        g.lam = -1
    with pytest.raises(AttributeError, match="weights cannot be changed"):
        g.weights = np.ones(3)

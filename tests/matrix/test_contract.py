"""Every kind of X in the table behaves as its dense self."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_reference import assert_optimal, problem
from numpy.testing import assert_allclose, assert_array_equal

import proxfast as pf
from proxfast._matrix._mixed_matrix import Columns
from proxfast._matrix._table import MATRICES, as_matrix
from proxfast._runtime._threads import team_of
from regression_reference import dense

# What users may hold. A new kind of X fails here until one of these makes it.
N, P = 300, 11
X, y = problem({}, N, P)
# Three columns are a factor's indicators, of which the first is nearly constant.
CODES = np.arange(N) % 51 // 49 * (1 + np.arange(N) // 51 % 2)
X[:, 6:9] = CODES[:, None] == np.arange(3)


def mixed(X):
    """Hold two columns as sparse ones, and the indicators, if any, as a factor."""
    rest = np.r_[2 : X.shape[1]]
    codes = np.empty((len(X), 0), np.intc)
    if X.shape[1] == P and np.isin(X[:, 6:9], (0, 1)).all():
        rest, codes = np.r_[2:6, 9:P], np.intc(6 + X[:, 6:9].argmax(axis=1)[:, None])
    numbers = [(sp.csc_array(X[:, :2]), np.arange(2)), (X[:, rest], rest)]
    return Columns(X.shape, numbers, codes)


FORMS = [np.asarray, sp.csr_array, mixed]
ROWS, COLUMNS = np.r_[5:290:2, 299], np.array([0, 3, 6, 7, 8, 10])


@pytest.fixture(params=MATRICES, ids=lambda kind: kind.__name__)
def form(request):
    return next(form for form in FORMS if request.param.holds(form(X)))


@pytest.fixture
def matrix(form):
    return as_matrix(form(X))


def test_one_kind_holds_it(form, matrix):
    assert [kind for kind in MATRICES if kind.holds(form(X))] == [type(matrix)]
    assert matrix.shape == X.shape
    assert min(matrix.pass_cost, matrix.nbytes) >= np.count_nonzero(X)


@pytest.mark.parametrize("height", [1, 64, N])
def test_blocks(matrix, height):
    blocks = [dense(block) for block in matrix.blocks(ROWS, COLUMNS, height)]
    assert {len(block) for block in blocks[:-1]} <= {height}
    assert_array_equal(np.vstack(blocks), X[ROWS][:, COLUMNS])
    assert_array_equal(matrix.toarray(ROWS), X[ROWS])


@pytest.mark.parametrize("centres", [np.zeros(P), np.arange(P) % 3 * 1.5])
def test_tiles(form, centres):
    tall = np.tile(X, (200, 1))
    total = np.zeros_like(tall)
    for rows, tile in as_matrix(form(tall)).tiles(centres):
        total[rows] += dense(tile)
    assert_array_equal(total, tall - centres)


@pytest.mark.parametrize("outputs", [1, 3])
def test_predictors(matrix, outputs, rng):
    coef = rng.standard_normal((4, outputs, P)) * (np.arange(P) % 3 == 1)
    intercept = rng.standard_normal((4, outputs))
    found = matrix.predictors(sp.csr_array(coef.reshape(4, -1)), intercept, ROWS)
    assert_allclose(found, np.einsum("ij,mkj->imk", X[ROWS], coef) + intercept)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("rows", [None, ROWS], ids=["all rows", "some rows"])
def test_the_design_is_weighted_and_standardised(matrix, centred, weighted, rows, rng):
    weights = rng.uniform(0.1, 3, N) if weighted else np.ones(N)
    if weighted and rows is None:
        weights[::7] = 0
    design = matrix.design(weights if weighted else None, centred, matrix.budget, rows)
    shares = weights * (1 if rows is None else np.isin(np.arange(N), rows))
    shares /= shares.sum()
    Z, target = (np.sqrt(shares) * (A - centred * shares @ A).T for A in (X, y))
    Z = Z.T / np.linalg.norm(Z, axis=1)
    with team_of(1) as team:
        shift, mean, deviation = design.statistics(team)
        gram, products = (
            design.gram_of(COLUMNS, team),
            design.products(np.array([y]), team),
        )
    assert_allclose(shift + mean, centred * shares @ X)
    assert_allclose(deviation**2, shares @ (X - shares @ X) ** 2)
    assert_allclose(gram, Z[:, COLUMNS].T @ Z[:, COLUMNS], atol=1e-13)
    assert_allclose(products[0], target @ Z, atol=1e-13)


@pytest.mark.parametrize("family", ["gaussian", "logistic", "multinomial"])
def test_a_fit(form, family, rng):
    options = {"family": family, "sample_weight": rng.integers(0, 3, 60)}
    X, y = problem(options)
    model = pf.fit(form(X), y, 0.02, **options)
    assert_optimal(X, y, model, **options)
    assert_allclose(model.linear_predictor(form(X)), X @ model.coef.T + model.intercept)


@pytest.mark.parametrize("weight", [0, 1])
def test_a_value_that_is_not_finite_is_located(form, weight):
    broken, weights = X.copy(), np.ones(N)
    broken[17, 4], weights[17] = np.inf, weight
    with pytest.raises(ValueError, match="column 4 has inf in row 17"):
        pf.fit(form(broken), y, 0.1, sample_weight=weights)

"""A batch is its problems, fitted one by one."""

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf
from reference import assert_close
from regression_reference import assert_certified, assert_same_fit, problem


def responses(X, count, rng):
    noise = rng.standard_normal((len(X), count))
    return X[:, :4] @ rng.standard_normal((4, count)) + noise


@pytest.mark.parametrize("varying", ["nothing", "alpha", "sample_weight", "offset"])
@pytest.mark.parametrize("kind", ["dense", "sparse X", "sparse Y", "stacked"])
def test_equals_single_fits(data, rng, kind, varying):
    X, n = data[0], len(data[1])
    Y = responses(X, 9, rng)
    each = {
        "nothing": {},
        "alpha": {"alpha": rng.uniform(0.05, 1, 9)},
        "sample_weight": {"sample_weight": rng.integers(0, 4, (9, n))},
        "offset": {"offset": rng.standard_normal((9, n))},
    }[varying]
    common = {"alpha": 0.1, "standardize": True}
    if kind == "stacked":
        matrices = X + rng.standard_normal((9, *X.shape))
        batch = pf.fit_batch(matrices, Y.T, **common | each)
    else:
        matrices = [X] * 9
        batch = pf.fit_batch(
            sp.csr_array(X) if kind == "sparse X" else X,
            sp.csr_array(Y) if kind == "sparse Y" else Y,
            **common | {name: value.T for name, value in each.items()},
        )
    assert len(batch) == 9
    for i, model in enumerate(batch):
        own = {name: value[i] for name, value in each.items()}
        assert_same_fit(model, pf.fit(matrices[i], Y[:, i], **common | own))


@pytest.mark.parametrize(("stacked", "count"), [(False, 9000), (True, 400)])
def test_thread_counts(rng, stacked, count):
    X = problem(12, 8)[0]
    Y = responses(X, count, rng)
    given = (np.tile(X, (count, 1, 1)), Y.T) if stacked else (X, Y)
    one, three = (pf.fit_batch(*given, 0.1, n_threads=k) for k in (1, 3))
    assert_close(three.coef.toarray(), one.coef.toarray(), 1e-9)
    for i in range(count - 1, 0, -97):
        assert_certified(X, Y[:, i], [three[i]])


def test_one_hard_problem_spoils_no_other():
    X, y = problem(50, 200)
    alphas = np.r_[1, 1, 1e-4, [1] * 17]
    with pytest.warns(pf.ConvergenceWarning, match="1 of 20 problems"):
        batch = pf.fit_batch(X, np.tile(y[:, None], 20), alphas, max_iter=25)
    np.testing.assert_array_equal(batch.converged, alphas == 1)
    assert_certified(X, y, [model for model in batch if model.alpha == 1])


def test_bad_arguments():
    X, y = problem()
    stack = np.array([X, X])
    with pytest.raises(ValueError, match="Y must be a matrix"):
        pf.fit_batch(X, y, 0.1)
    with pytest.raises(ValueError, match=r"\(2, 60\)"):
        pf.fit_batch(stack, np.c_[y, y], 0.1)
    with pytest.raises(ValueError, match="each of the 2 problems"):
        pf.fit_batch(X, np.c_[y, y], [1, 2, 3])
    stack[1, 4, 5] = np.nan
    with pytest.raises(ValueError, match=r"X\[1\].*column 5.*row 4"):
        pf.fit_batch(stack, [y, y], 0.1)

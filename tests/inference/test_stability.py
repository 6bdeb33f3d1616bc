"""Stability selection, against a loop of paths and the formulas of its bound."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import proxfast as pf
from proxfast._problem import _in_memory
from proxfast.inference._bounds import false_selections, most_features

N, P = 90, 24


def problem(family="gaussian"):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((N, P))
    eta, noise = 1.2 * (X[:, 2] - X[:, 9]), rng.logistic(size=N)
    times = rng.exponential(np.exp(-eta))
    y = {
        "gaussian": eta + noise / 2,
        "logistic": eta + noise > 0,
        "multinomial": np.digitize(eta + noise / 2, [-1, 1]),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "cox": np.column_stack([times, rng.random(N) < 0.8]),
    }
    return X, y[family]


@pytest.fixture
def halves(monkeypatch):
    """Return a list that takes the rows of each half that is drawn."""
    drawn, draw = [], _in_memory.make_folds

    def record(cv, X, y, groups, weights, *more):
        folds = draw(cv, X, y, groups, weights, *more)
        drawn.extend(np.flatnonzero(fold.training_weights(weights)) for fold in folds)
        return folds

    monkeypatch.setattr(_in_memory, "make_folds", record)
    return drawn


def first_to_enter(X, y, q, codes, **options):
    path, entered = pf.fit_path(X, y, standardize=True, tol=1e-10, **options), []
    for model in path:
        sizes = np.abs(np.atleast_2d(model.coef)).max(axis=0) * X.std(axis=0)
        for j in np.argsort(-sizes)[: np.count_nonzero(sizes)]:
            if codes[j] not in entered:
                entered.append(codes[j])
        if len(entered) >= q:
            break
    return np.isin(codes, entered[:q])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.5},
        {"bounds": (0, None)},
        {"feature_groups": np.arange(P) // 2},
        *({"family": name} for name in ("logistic", "multinomial", "poisson", "cox")),
    ],
    ids=lambda options: options.get("family") or "".join(options),
)
def test_matches_a_loop(options, halves):
    X, y = problem(options.get("family", "gaussian"))
    result = pf.fit_stability(X, y, pairs=3, threshold=0.8, tol=1e-10, **options)
    codes, q = options.get("feature_groups", np.arange(P)), result.max_features
    chosen = [first_to_enter(X[rows], y[rows], q, codes, **options) for rows in halves]
    assert_array_equal(result.frequency, np.mean(chosen, axis=0))
    assert result.converged
    assert result.frequency.sum() >= q - 1e-9


def test_halves_are_complementary_and_keep_groups_whole(halves):
    X, y = problem()
    groups, weights = np.arange(N) // 3, np.arange(N) >= 6
    pf.fit_stability(X, y, pairs=4, groups=groups, sample_weight=weights)
    assert len({tuple(rows) for rows in halves}) == 8
    for one, other in zip(halves[::2], halves[1::2], strict=True):
        assert_array_equal(np.sort(np.append(one, other)), np.arange(6, N))
        assert len(one) == len(other)
        assert not set(groups[one]) & set(groups[other])


def test_bound():
    assert false_selections(10, 200, 0.75, 50, "none") == pytest.approx(1)
    assert false_selections(10, 200, 0.75, 50, "unimodal") == pytest.approx(0.5 / 0.98)
    assert false_selections(10, 200, 0.9, 50, "unimodal") == pytest.approx(0.22 / 1.02)
    # So near one half, and with so many chosen, unimodality gives nothing.
    assert false_selections(80, 200, 0.6, 50, "unimodal") == pytest.approx(160)
    assert most_features(1.001, 200, 0.75, 50, "none") == 10
    assert most_features(1, 1000, 0.75, 50, "unimodal") == 31
    assert most_features(99, 10, 0.75, 50, "unimodal") == 5


def test_units_storage_and_threads_do_not_matter():
    X, y = problem()
    expected = pf.fit_stability(X, y, pairs=5, n_threads=1).frequency
    for same in X * np.logspace(-6, 6, P), sp.csr_array(X):
        found = pf.fit_stability(same, y, pairs=5, n_threads=2)
        assert_array_equal(found.frequency, expected)


def test_only_competing_features_count():
    X, y = problem()
    padded = np.hstack([X, np.ones((N, 50)), X[:, :1] ** 2, X[:, :1] ** 3])
    factor = [1] * (P + 50) + [0, np.inf]
    result = pf.fit_stability(padded, y, pairs=5, penalty_factor=factor)
    plain = pf.fit_stability(X, y, pairs=5)
    assert result.expected_false == plain.expected_false
    assert result.frequency[:P].sum() == pytest.approx(plain.max_features)
    assert result.frequency[P:].tolist() == [0] * 50 + [1, 0]


def test_a_factor_counts_as_one():
    X, y = problem()
    frame = pd.DataFrame(X).add_prefix("g").assign(site=np.tile(list("abc"), N // 3))
    y = y + 4 * (frame.site == "b")
    result = pf.fit_stability(frame, y, feature_groups="columns")
    assert result.selected == ["g2", "g9", "site[a]", "site[b]", "site[c]"]
    assert result.expected_false == pytest.approx(4**2 / 25 / 0.98)
    assert repr(result).startswith("Stability(3 of 25 groups")


def test_paths_end_early():
    X, y = problem()
    whole = pf.fit_path(X[::2], y[::2], standardize=True).work["steps"]
    assert pf.fit_stability(X, y, pairs=5).work["steps"] < 10 * whole / 3


def test_a_miss_is_reported():
    with pytest.warns(pf.ConvergenceWarning):
        result = pf.fit_stability(*problem(), pairs=1, max_iter=1, tol=1e-300)
    assert "not converged" in repr(result)


def test_separated_halves_choose_nothing():
    X, y = problem("logistic")
    X[:, 0] = y
    X[np.flatnonzero(y)[0], 0] = X[np.flatnonzero(~y)[0], 0] = 0.5
    X[np.flatnonzero(y)[0], 0] = -1
    factor = [0] + [1] * (P - 1)
    with pytest.warns(UserWarning, match="separate y in [3-6] of the 6 halves"):
        result = pf.fit_stability(
            X, y, pairs=3, family="logistic", penalty_factor=factor
        )
    assert result.frequency.max() <= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected_false": 0.001}, "out of reach with 24 features"),
        ({"threshold": 0.5}, "above 0.5"),
        ({"pairs": 0}, "pairs must be at least 1"),
        ({"assumption": "r-concave"}, "assumption must be one of"),
        ({"l1_ratio": 0}, "a ridge keeps every feature"),
        ({"groups": np.arange(N) % 3}, "at least 4 groups"),
        ({"penalty_factor": [1] + [np.inf] * (P - 1)}, "at least 2 penalised"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_stability(*problem(), **options)


@pytest.mark.parametrize("levels", [["F", "M"], ["F", "unknown", "M"]])
def test_the_two_levels_of_a_factor_pool_their_votes(levels, rng):
    frame, male = (
        pd.DataFrame(rng.standard_normal((N, P))).add_prefix("g"),
        np.arange(N) % 2,
    )
    y, sex = 3 * male + rng.standard_normal(N), np.array(["F", "M"])[male]
    factor = pf.fit_stability(frame.assign(sex=pd.Categorical(sex, levels)), y)
    number = pf.fit_stability(frame.assign(sex=male), y)
    assert factor.selected == ["sex[F]", "sex[M]"]
    assert_array_equal(factor.frequency[: P + 1], number.frequency)
    assert factor.expected_false == number.expected_false

"""A newcomer's slips get an error that says what to write instead."""

import numpy as np
import pandas as pd
import pytest

import proxfast as pf

rng = np.random.default_rng(0)
X = pd.DataFrame({"age": rng.normal(size=20), "sex": ["f", "m"] * 10})
y = np.column_stack([rng.exponential(size=20), np.ones(20)])


@pytest.mark.parametrize("option", ["groups", "strata"])
def test_a_name_in_place_of_its_column(option):
    with pytest.raises(ValueError, match=rf"{option} .* such as data\['sex'\]"):
        pf.fit_cv(X, y, family="cox", **{option: "sex"})


def test_survival_times_without_their_family():
    with pytest.raises(ValueError, match='family="cox"'):
        pf.fit(X, y, 0.1)


def test_groups_without_folds():
    with pytest.raises(TypeError, match="grouped folds fit_cv"):
        pf.fit(X, y, 0.1, family="cox", groups=X.sex)


def test_a_row_as_a_series():
    model = pf.fit(X, y, 0.01, family="cox")
    with pytest.raises(ValueError, match=r"X\.iloc\[\[0\]\]"):
        model.predict(X.iloc[0])
    assert model.predict(X.iloc[[0]]) == pytest.approx(model.predict(X)[:1])


def test_nothing_helps_beside_a_forced_column():
    noise = np.random.default_rng(1).normal(size=(60, 4))
    response = 3 * noise[:, 0] + np.repeat([1, -1], 30) * noise[:, 1]
    response += 0.5 * noise[:, 1]
    halves = np.repeat([0, 1], 30)  # the second column's effect changes sign
    with pytest.warns(pf.GridEdgeWarning, match="no penalised feature"):
        cv = pf.fit_cv(noise[:, :2], response, cv=halves, penalty_factor=[0, 1])
    assert cv.model().selected == [0]

"""The plot of survival curves."""

import numpy as np
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import proxfast as pf


def test_each_row_has_the_steps_of_its_own_stratum():
    rng = np.random.default_rng(0)
    X, strata = rng.standard_normal((40, 2)), np.arange(40) % 2
    y = np.c_[rng.exponential(np.exp(-X[:, 0])), np.ones(40)]
    model = pf.fit(X, y, 0.01, family="cox", strata=strata)
    names = ["_a", "$b$"]
    ax = model.plot_survival(X[:2], Figure().subplots(), strata=[0, 1], labels=names)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == names
    for row in range(2):
        times, hazard = model.baseline_hazard(row)
        chances = np.exp(-hazard * model.predict(X)[row])
        assert_allclose(ax.lines[row].get_data(), [np.r_[0, times], np.r_[1, chances]])

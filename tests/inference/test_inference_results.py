"""Tables, plots, reprs and files of stability selections and debiased fits."""

import dataclasses
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_equal

import proxfast as pf

FITS = [pf.fit_stability, pf.fit_debiased]
NAME = r"<b>$\odd$"


def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((60, 12))).add_prefix("g")
    frame = frame.rename(columns={"g3": NAME}).assign(site=np.tile(list("abc"), 20))
    return frame, 3 * frame[NAME].to_numpy() + rng.standard_normal(60)


def reloaded(result):
    result.save(stream := io.BytesIO())
    stream.seek(0)
    return pf.load(stream)


def drawn(result, **options):
    canvas = FigureCanvasAgg(Figure())
    ax = result.plot(canvas.figure.subplots(), **options)
    canvas.draw()
    return ax, [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("fit", FITS)
def test_round_trip(fit):
    frame, y = data()
    for X in frame, frame.iloc[:, :12], frame.iloc[:, :12].to_numpy():
        for result in fit(X, y), fit(X, y > 0, family="logistic"):
            assert_equal(vars(reloaded(result)), vars(result))


@pytest.mark.parametrize(
    ("fit", "change"),
    [
        (pf.fit_stability, {"frequency": np.full(15, 2.0)}),
        (pf.fit_stability, {"frequency": np.zeros(3)}),
        (pf.fit_debiased, {"standard_error": -np.ones(15)}),
        (pf.fit_debiased, {"level": 1.0}),
    ],
)
def test_senseless_files_are_refused(fit, change):
    with pytest.raises(ValueError, match="damaged"):
        reloaded(dataclasses.replace(fit(*data()), **change))


@pytest.mark.parametrize("fit", FITS)
def test_views(fit):
    frame, y = data()
    result = fit(pl.DataFrame(frame.to_dict("list")), y)
    table = result.table()
    assert table["level"].to_list() == [None] * 12 + list("abc")
    if fit is pf.fit_stability:
        assert table.filter("selected")["column"].to_list() == result.selected == [NAME]
    else:
        assert table.filter(pl.col("p_holm") < 0.05)["column"].to_list() == [NAME]
        assert repr(result).startswith("Debiased(gaussian, 1 of 14 features")
    assert "&lt;b&gt;" in result._repr_html_()


def test_plot_of_frequencies():
    result = pf.fit_stability(*data(), feature_groups="columns")
    ax, names = drawn(result)
    assert (names[0], len(names)) == (NAME, 13)
    assert "site" in names
    widths = [bar.get_width() for bar in ax.patches]
    assert_allclose(widths, np.sort(result.frequency[:13])[::-1])


def test_plot_of_intervals():
    result = pf.fit_debiased(*data())
    ax, names = drawn(result, top=4)
    assert (names[0], len(names)) == (NAME, 4)
    assert_allclose(ax.collections[0].get_segments()[0][:, 0], result.interval[3])


@pytest.mark.parametrize("fit", FITS)
def test_dask_is_refused(fit):
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="cannot be combined with a Dask X"):
        fit(array.ones((20, 4)), np.arange(20))

"""Users' names are drawn as they are written."""

import io
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

import proxfast as pf
from proxfast import plot

NAMES = ["$a_$", "$x^2$", "US$", r"a\$b", r"$\nosuch$", "C:\\runs\\", "_hidden", "5%"]
RUN = pf.Result(np.zeros(1), 0.0, 2, True, 0.0, np.array([2.0, 1.0]))


def drawn(ax):
    """Return the pieces of text in the picture."""
    stream = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream, format="svg")
    texts = ElementTree.fromstring(stream.getvalue()).findall(".//{*}text")
    return {(text.text or "").strip() for text in texts}


def test_runs(ax):
    plot.convergence(dict.fromkeys(NAMES, RUN), ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES
    assert drawn(ax) >= set(NAMES)


def test_runs_in_a_later_legend(ax):
    ax.axhline(1, label="target")
    plot.convergence(dict.fromkeys(NAMES, RUN), ax)
    plot.convergence({"later": RUN}, ax)
    assert drawn(ax) >= {*NAMES, "target", "later"}
    ax.legend(loc="lower left")
    assert drawn(ax) >= set(NAMES)


@pytest.mark.parametrize("labels", [len(NAMES), NAMES])
def test_features(ax, rng, labels):
    X = rng.standard_normal((40, len(NAMES)))
    plot.path(pf.fit_path(X, X.sum(axis=1)), ax, labels=labels, feature_names=NAMES)
    assert drawn(ax) >= set(NAMES)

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


@pytest.mark.filterwarnings("ignore::proxfast.GridEdgeWarning")
def test_cross_validations(ax, diabetes):
    cv = pf.fit_cv(*diabetes, 3, cv=2)
    for name in NAMES:
        cv.plot(ax, label=name)
    assert drawn(ax) >= set(NAMES)


def test_classes(ax, rng):
    X, y = rng.standard_normal((60, 2)), np.resize(NAMES[:3], 60)
    path = pf.fit_path(X, y, 3, family="multinomial")
    assert "for class $x^2$" in drawn(path.plot(ax, output="$x^2$"))
    assert "for class $a_$" in drawn(path.plot(ax, output=0))
    with pytest.raises(ValueError, match="but the classes are"):
        path.plot(ax, output="other")
    path = pf.fit_path(X, np.resize(NAMES[:2], 60), 3, family="logistic")
    assert "for $x^2$ against $a_$" in drawn(path.plot(ax))


@pytest.mark.parametrize("labels", [len(NAMES), NAMES])
def test_features(ax, rng, labels):
    X = rng.standard_normal((40, len(NAMES)))
    plot.path(pf.fit_path(X, X.sum(axis=1)), ax, labels=labels, feature_names=NAMES)
    assert drawn(ax) >= set(NAMES)

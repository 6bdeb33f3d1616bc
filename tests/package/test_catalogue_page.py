"""The catalogue is current, complete and true."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

import proxfast as pf

DOCS = Path(__file__).parents[2] / "docs"
MAKER = runpy.run_path(str(DOCS / "make_catalogue.py"))
PAGE = (DOCS / "catalogue.md").read_text("utf-8")
NAMES = [
    name
    for name in pf.__all__
    if inspect.isclass(cls := getattr(pf, name))
    and issubclass(cls, pf.Function)
    and cls is not pf.Function
]


def test_page_is_current():
    assert MAKER["render"]() == PAGE, "run python docs/make_catalogue.py"


def works(method, dtype):
    """Return whether the method takes a vector or a matrix of this dtype."""
    for point in np.ones(2, dtype), np.eye(2, dtype=dtype):
        try:
            method(point)
        except (TypeError, ValueError):
            continue
        return True
    return False


@pytest.mark.parametrize("name", NAMES)
def test_function_is_listed_with_what_it_does(name):
    rows = [line for line in PAGE.splitlines() if line.startswith(f"| `{name}(")]
    assert len(rows) == 1
    f = MAKER["sample"](getattr(pf, name))
    methods = f.value, f.gradient, f.prox
    assert [cell == "✓" for cell in rows[0].split(" | ")[2:7]] == [
        *(works(method, float) for method in methods),
        f.is_convex,
        any(works(method, complex) for method in methods),
    ]

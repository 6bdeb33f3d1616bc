"""Every example in the manual and in the docstrings runs."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import proxfast as pf

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
MODULES = {inspect.getmodule(getattr(pf, name)) for name in pf.__all__} - {None}
DOCTESTS = [
    test
    for module in sorted(MODULES, key=lambda module: module.__name__)
    for test in doctest.DocTestFinder().find(module)
    if test.examples
]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the line in the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring(test):
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0

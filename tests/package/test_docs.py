"""Every example in the manual and in the docstrings runs, and the site builds."""

import doctest
import importlib.util
import inspect
import pkgutil
import re
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import proxfast as pf
from proxfast import estimators, explore, plot
from proxfast.__main__ import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of Python, and the block of text after it that shows what it prints.
BLOCK = re.compile(
    r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)
FENCE = re.compile(r"^([ >]*(?:```+|~~~+))(.*?)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
FENCES = [(page, *m) for page in PAGES for m in FENCE.findall(page.read_text("utf-8"))]
# Compiled modules have no examples, and this processor may not run them all.
MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(pf.__path__, "proxfast.")
    if importlib.util.find_spec(module.name).origin.endswith(".py")
]
DOCTESTS = [
    test
    for module in [pf, *MODULES]
    for test in doctest.DocTestFinder().find(module)
    if test.examples
]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback gives the line in the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)
        printed, loosely = capsys.readouterr().out, doctest.NORMALIZE_WHITESPACE
        if block[2] is not None:
            check = doctest.OutputChecker().check_output
            assert check(block[2], printed, loosely | doctest.ELLIPSIS), printed


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_docstring(test):
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0


def test_no_block_escapes():
    """Python that is indented, or marked as anything else, would not be run."""
    for page, fence, language, code in FENCES:
        assert fence == "```", page.name
        outputs = [output for _, output in BLOCK.findall(page.read_text("utf-8"))]
        is_checked = language in ("python", "sh") or code in outputs
        assert is_checked or code.startswith("%matplotlib"), page.name


@pytest.fixture
def shown(monkeypatch, tmp_path):
    """Draw the explorer to a file, since there may be no display."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        explore, "show", lambda *args, **more: explore.save("shown.png", *args, **more)
    )
    return tmp_path / "shown.png"


@pytest.mark.usefixtures("shown")
@pytest.mark.parametrize(
    "arguments",
    sorted(
        {
            arguments.strip()
            for _, _, language, code in FENCES
            if language == "sh"
            for arguments in re.findall(r"python -m proxfast(?![.\w])([^&#)\n]*)", code)
        }
    ),
)
def test_command(arguments, capsys):
    main(shlex.split(arguments))
    assert capsys.readouterr().out


def test_notebook_cell(shown):
    (cell,) = (code for *_, code in FENCES if code.startswith("%matplotlib"))
    exec(cell.partition("\n")[2], {})
    assert shown.exists()


def test_site(tmp_path):
    """It builds with no warning, so no broken link, and has every public name."""
    command = [sys.executable, "-m", "sphinx", "-qW", "-c", "docs", ".", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "Quick start" in (tmp_path / "index.html").read_text("utf-8")
    inventory = (tmp_path / "objects.inv").read_bytes().split(b"\n", 4)[4]
    documented = set(zlib.decompress(inventory).decode().split())
    for module in pf, pf.families, estimators, plot, explore:
        assert {f"{module.__name__}.{name}" for name in module.__all__} <= documented
    for kind in (
        pf.Model,
        pf.Path,
        pf.CrossValidation,
        pf.Batch,
        pf.Stability,
        pf.Debiased,
    ):
        methods = [name for name, _ in inspect.getmembers(kind, inspect.isfunction)]
        public = {f"proxfast.{kind.__name__}.{m}" for m in methods if m[0] != "_"}
        assert public <= documented

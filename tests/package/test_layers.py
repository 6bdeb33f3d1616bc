"""The package's folders import each other without a circle."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src/proxfast"
# Only at the top level: a function may load an optional edge, such as the plots.
IMPORT = re.compile(
    r"^(?:from|c?import) proxfast(?:\.(\w+)| c?import (\([^)]*\)|.*))", re.MULTILINE
)


def imports(source):
    """Return the other folders that each one imports, in Python or Cython."""
    graph = defaultdict(set)
    for file in source.glob("*/**/*.p[yx]*"):
        if file.suffix != ".pyc":
            folder = file.relative_to(source).parts[0]
            for dotted, listed in IMPORT.findall(file.read_text("utf-8")):
                graph[folder] |= set(re.findall(r"\w+", dotted or listed)) - {folder}
    return graph


def test_no_circle():
    graph = imports(SOURCE)
    assert {"_matrix", "_losses"} <= graph["_engine"]
    TopologicalSorter(graph).prepare()


def test_a_circle_would_be_seen(tmp_path):
    files = {
        "a/x.pxd": "from proxfast.b.y cimport z",
        "b/y.py": "from proxfast import a",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    with pytest.raises(CycleError):
        TopologicalSorter(imports(tmp_path)).prepare()

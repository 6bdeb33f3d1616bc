"""A `noexcept` function would print a MemoryError from a call, and then carry on."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src/proxfast"
FUNCTION = re.compile(
    r"^(?P<indent> *)cdef [^\n(=]*?(?P<name>\w+)\([^:]*?\)(?P<clause>[^:\n]*):.*\n"
    r"(?P<body>(?:(?P=indent) +.*\n|\n)*)",
    re.MULTILINE,
)


def test_no_function_that_cannot_raise_calls_one_that_can():
    files = [*SOURCE.glob("**/*.pyx"), *SOURCE.glob("**/*.px[di]")]
    found = [f for file in files for f in FUNCTION.finditer(file.read_text("utf-8"))]
    silent = [f for f in found if "noexcept" in f["clause"]]
    raising = {f["name"] for f in found if " except" in f["clause"]}
    raising -= {f["name"] for f in silent}
    callers = {
        f["name"] for f in silent if raising & set(re.findall(r"(\w+)\(", f["body"]))
    }
    assert callers == {"attempt"}  # It catches what a task raises, for its team.

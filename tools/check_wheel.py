"""Check that a wheel holds every module, stub and data file, and nothing else."""

import re
import sys
from pathlib import Path
from zipfile import ZipFile

source = Path(__file__).parents[1] / "src"


def sources(*patterns):
    """Return the names in a wheel of the source files that match."""
    paths = (path for pattern in patterns for path in source.rglob(pattern))
    return {path.relative_to(source).as_posix() for path in paths}


expected = sources("*.py", "*.pyi", "*.pyx", "*.csv", "py.typed")
with ZipFile(sys.argv[1]) as wheel:
    files = [
        name
        for name in wheel.namelist()
        if not name.endswith("/") and not re.match(r"proxfast-[^/]*\.dist-info/", name)
    ]
# A compiled module stands for its .pyx file, which itself stays out of the wheel.
found = {re.sub(r"(_avx\d+|_neon)?\.[^./]+\.(so|pyd)$", ".pyx", name) for name in files}
stray = (found - expected) | {name for name in files if name.endswith(".pyx")}
faults = [f"the wheel lacks {name}" for name in sorted(expected - found)]
faults += [f"the wheel holds {name}" for name in sorted(stray)]
sys.exit("\n".join(faults) or None)

"""Check that a wheel holds every module, stub and data file, and no bytecode."""

import sys
from pathlib import Path
from zipfile import ZipFile

source = Path(__file__).parents[1] / "src"
expected = {"proxfast/py.typed"} | {
    path.relative_to(source).as_posix()
    for pattern in ("*.py", "*.pyi", "*.csv")
    for path in source.rglob(pattern)
}
with ZipFile(sys.argv[1]) as wheel:
    names = set(wheel.namelist())
faults = [f"the wheel lacks {name}" for name in sorted(expected - names)]
faults += [f"the wheel holds {name}" for name in names if "__pycache__" in name]
sys.exit("\n".join(faults) or None)

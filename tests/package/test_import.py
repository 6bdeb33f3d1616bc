"""What importing the package gives, and what it leaves alone."""

import subprocess
import sys
from importlib.metadata import version

import proxfast as pf


def test_version_is_that_of_the_build():
    assert pf.__version__ == version("proxfast")


def test_no_extra_is_imported():
    command = [sys.executable, "-c", "import sys, proxfast; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "proxfast" in loaded
    assert not loaded & {"sklearn", "matplotlib", "dask", "pandas"}


def test_no_slow_part_of_scipy_is_imported():
    code = "import sys, proxfast; print(*sys.modules)"
    loaded = set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
    assert not loaded & {"scipy.special", "scipy.optimize", "scipy.stats"}

"""Both builds of the leaf kernels."""

import os
import platform
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_features__

import proxfast as pf

# Between them these call every leaf kernel, in both precisions.
KERNEL_TESTS = [
    "tests/native/test_simd.py::test_the_best_allowed_build_is_loaded",
    "tests/families/test_glmnet.py",
    "tests/families/test_equivalence.py::test_storage",
    "tests/functions/test_norms.py",
    "tests/regression/test_glmnet.py",
    "tests/engine/test_routes.py",
    "tests/solvers/test_iterates.py",
    "tests/solvers/test_three_ways.py",
]


def test_the_best_allowed_build_is_loaded():
    machine, best = platform.machine().lower(), "portable"
    if os.environ.get("PROXFAST_SIMD") != "portable":
        if machine in ("aarch64", "arm64") and sys.platform != "win32":
            best = "neon"
        elif __cpu_features__["AVX2"] and __cpu_features__["FMA3"]:
            best = "avx2"
    assert pf.instruction_set == best
    loaded = {name for name in sys.modules if name.startswith("proxfast._core")}
    assert loaded == {f"proxfast._core_{best}".removesuffix("_portable")}


@pytest.mark.skipif(pf.instruction_set == "portable", reason="this run is portable")
def test_portable_build(pytestconfig):
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", *KERNEL_TESTS],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PROXFAST_SIMD": "portable"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr

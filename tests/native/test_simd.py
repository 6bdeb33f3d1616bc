"""Every build of the leaf kernels."""

import os
import platform
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_features__

import proxfast as pf
from proxfast._native._simd import instruction_sets

# Between them these call every leaf kernel, in both precisions.
KERNEL_TESTS = [
    "tests/native/test_simd.py::test_the_best_allowed_build_is_loaded",
    "tests/families/test_glmnet.py",
    "tests/families/test_equivalence.py::test_storage",
    "tests/functions/test_norms.py",
    "tests/matrix/test_tall.py",
    "tests/regression/test_glmnet.py",
    "tests/engine/test_routes.py",
    "tests/solvers/test_iterates.py",
    "tests/solvers/test_three_ways.py",
]


def test_the_best_allowed_build_is_loaded():
    runnable, has = ["portable"], __cpu_features__
    if platform.machine().lower() in ("aarch64", "arm64") and sys.platform != "win32":
        runnable += ["neon"]
    elif has["AVX2"] and has["FMA3"]:
        runnable += ["avx2", "avx512"] if has["AVX512VBMI2"] else ["avx2"]
    asked = os.environ.get("PROXFAST_SIMD")
    best = asked if asked in runnable else runnable[-1]
    assert pf.instruction_set == best
    loaded = {name for name in sys.modules if name.startswith("proxfast._core")}
    assert loaded == {f"proxfast._core_{best}".removesuffix("_portable")}


@pytest.mark.parametrize("build", ["avx2", "portable"])
def test_lesser_build(pytestconfig, build):
    if build not in instruction_sets[1:]:
        pytest.skip("this is the loaded build, or one that cannot run here")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", *KERNEL_TESTS],
        cwd=pytestconfig.rootpath,
        env=os.environ | {"PROXFAST_SIMD": build},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr

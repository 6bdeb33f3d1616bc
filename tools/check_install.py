"""Run the installed proxfast from an empty folder, with no compiler on PATH."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

FIT = """
import sys
from pathlib import Path

import numpy as np
import scipy

import proxfast as pf

assert Path(pf.__file__).resolve().is_relative_to(Path(sys.prefix).resolve())
rng = np.random.default_rng(0)
X = rng.normal(size=(200, 50))
y = X[:, :3] @ [3, -2, 1] + rng.normal(size=200)
model = pf.fit_cv(X, y).model("1se")
print(model)
assert model.converged
assert np.allclose(model.coef, [3, -2, 1] + 47 * [0], atol=0.5)
print(
    f"proxfast {pf.__version__} ({pf.instruction_set}) works on Python",
    f"{sys.version.split()[0]}, NumPy {np.__version__}, SciPy {scipy.__version__}",
)
"""

with TemporaryDirectory() as empty:
    for arguments in (
        ["-m", "proxfast._native._kernel_check"],
        ["-m", "proxfast"],
        ["-c", FIT],
    ):
        subprocess.run(
            [sys.executable, "-I", "-Xutf8", "-Werror", *arguments],
            cwd=empty,
            env=os.environ | {"PATH": empty},
            check=True,
        )

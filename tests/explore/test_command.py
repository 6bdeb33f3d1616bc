"""``python -m proxfast explore``."""

import os
import subprocess
import sys

import pytest
from matplotlib.image import imread

from proxfast.__main__ import main
from proxfast.explore import solve_exact


def run(*arguments, prelude="", **environment):
    hidden = {"DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND"}
    code = f"{prelude}\nfrom proxfast.__main__ import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", code, "explore", *arguments],
        env={k: v for k, v in os.environ.items() if k not in hidden} | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_save_needs_no_display(tmp_path):
    state = ["--v", "3", "-1", "--lam", "1/2", "--penalty", "l2"]
    done = run(*state, "--save", tmp_path / "out.png", MPLBACKEND="TkAgg")
    assert (done.returncode, done.stderr) == (0, "")
    assert "objective   5/3  (1.666667)" in done.stdout
    assert imread(tmp_path / "out.png").std() > 0.05


def test_negative_fractions_are_not_options(tmp_path, capsys):
    main(["explore", "--v", "-7/3", "-1e1", "--save", str(tmp_path / "out.svg")])
    assert capsys.readouterr().out == f"{solve_exact(['-7/3', -10], 1)}\n"


@pytest.mark.skipif(sys.platform != "linux", reason="others always have a display")
@pytest.mark.parametrize("environment", [{}, {"MPLBACKEND": "TkAgg"}])
def test_without_a_display(environment):
    done = run(**environment)
    assert done.returncode == 1
    assert "--save out.png" in done.stderr
    assert "Traceback" not in done.stderr


def test_without_matplotlib():
    done = run(prelude="import sys; sys.modules['matplotlib'] = None")
    assert done.returncode == 1
    assert "objective  3  (3.000000)" in done.stdout
    assert 'pip install ".[plot]"' in done.stderr
    assert "Traceback" not in done.stderr


def test_a_negative_lambda(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["explore", "--lam", "-1/2"])
    assert "lambda must not be negative" in capsys.readouterr().err


def test_a_missing_folder(tmp_path):
    with pytest.raises(SystemExit, match="absent"):
        main(["explore", "--save", str(tmp_path / "absent" / "out.png")])

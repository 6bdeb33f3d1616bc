"""Every program in examples/ recovers what it sets out to, and draws it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = sorted(ROOT.glob("examples/*.py"))


def rms(error):
    return np.sqrt(np.mean(np.abs(error) ** 2))


def check_total_variation(run):
    assert rms(run.denoised_signal - run.signal) < 0.08
    assert rms(run.denoised_image - run.image) < 0.06


def check_deblurring(run):
    assert run.result.converged
    before = rms(run.blurred - run.photograph.ravel())
    assert rms(run.result.x - run.photograph) < 0.9 * before


def check_wavelet_mri(run):
    assert run.result.converged
    assert rms(run.result.x - run.image) < 0.6 * rms(run.zero_filled - run.image)


def check_trend_filtering(run):
    assert rms(run.linear - run.ramps) < 0.03
    assert rms(run.cubic - run.chirp) < 0.06


def check_colour_denoising(run):
    assert run.denoised.dtype == np.float32
    assert rms(run.denoised - run.image) < 0.4 * rms(run.noisy - run.image)


def check_compressed_sensing(run):
    assert run.result.converged
    assert rms(run.result.x - run.signal) < 1e-6 * rms(run.signal)


def check_matrix_completion(run):
    assert run.result.converged
    assert rms(run.result.x - run.M) < 1e-6 * rms(run.M)


def check_robust_pca(run):
    assert run.result.converged
    assert rms(run.result.x - run.low_rank) < 1e-6 * rms(run.low_rank)
    assert np.array_equal(abs(run.M - run.result.x) > 1e-3, run.corrupted)


def check_graphical_lasso(run):
    assert run.result.converged
    assert np.array_equal(np.sign(run.result.x), np.sign(run.precision))
    assert np.linalg.eigvalsh(run.result.x).min() > 0


def check_own_function(run):
    assert run.result.converged
    assert np.diff(run.result.x).min() >= 0
    assert rms(run.result.x - run.truth) < 0.05
    assert rms(run.least_squares - run.truth) > 0.1


@pytest.fixture
def no_windows():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.usefixtures("no_windows")
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_example(program, tmp_path, monkeypatch, capsys):
    check = globals().get(f"check_{program.stem}")
    assert check is not None, f"write check_{program.stem} for {program.name}"
    monkeypatch.chdir(tmp_path)
    check(SimpleNamespace(**runpy.run_path(str(program), run_name="__main__")))
    assert capsys.readouterr().out
    assert plt.imread(f"{program.stem}.png").std() > 0


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_example_is_in_the_gallery(program):
    gallery, picture = ROOT / "docs" / "examples.md", program.with_suffix(".png")
    assert picture.stat().st_size < 80_000
    for path in program, picture:
        assert f"(../examples/{path.name})" in gallery.read_text("utf-8")

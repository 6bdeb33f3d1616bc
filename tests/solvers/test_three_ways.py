"""The bundled lasso, against the figures of a reference run in Julia."""

import numpy as np
import pytest

import proxfast as pf
from proxfast.__main__ import main
from proxfast._example import load_data

X, y = load_data()
f, g = pf.LeastSquaresLoss(X, y), pf.NormL1(20.0)


@pytest.fixture(scope="module")
def results():
    return {
        "ista": pf.ista(f, g, tol=0, max_iter=2000, history=True),
        "fista": pf.fista(f, g, tol=0, max_iter=500, restart=False),
        "admm": pf.admm(f, g, tol=0, max_iter=1000, rho=200),
    }


def test_lipschitz_constant():
    assert f.lipschitz() == pytest.approx(419.0142557272451, rel=1e-12)


@pytest.mark.parametrize("method", ["ista", "fista", "admm"])
def test_solution(results, method):
    x = results[method].x
    assert round(results[method].objective, 6) == 152.266543
    assert np.flatnonzero(x).tolist() == [0, 1, 2]
    assert x[:4].round(3).tolist() == [2.905, -1.903, 1.413, 0.0]
    slope = X.T @ (X @ x - y)
    violations = np.where(x != 0, abs(slope + 20 * np.sign(x)), abs(slope) - 20)
    assert violations.max() < 1e-6
    assert pf.kkt_violation(f, g, x) < 1e-6


def test_ista_never_rises(results):
    assert len(results["ista"].history) == 2000
    assert np.diff(results["ista"].history).max() <= 1e-9


@pytest.mark.parametrize("method", ["ista", "admm"])
def test_methods_agree(results, method):
    assert np.linalg.norm(results[method].x - results["fista"].x) < 1e-6


def test_gradient_mapping_vanishes(results):
    mapping = pf.gradient_mapping(f, g, results["fista"].x, 1 / f.lipschitz())
    assert np.linalg.norm(mapping) < 1e-8


def test_command_prints_the_table(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["proxfast"])
    main()
    printed = " ".join(capsys.readouterr().out.split())
    assert "L = 419.0142557272 " in printed
    for run in ("ISTA 2000", "FISTA 500", "ADMM 1000"):
        assert f" {run} 152.266543 3 2.905 -1.903 1.413 0.000 " in printed

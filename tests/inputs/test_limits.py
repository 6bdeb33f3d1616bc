"""What is too large or corrupt is refused quickly, and never crashes the process.

The probes run in a child with a small address space, so that one which is not refused
cannot harm the machine, nor end the test run.
"""

import io
import json
import os
import re
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

import proxfast as pf

ADDRESS_SPACE = 6 * 10**9
PAST, WITHIN = 2**31, 2**31 - 2
BLAS, LAPACK = "ValueError: .*BLAS's limit", "ValueError: .*LAPACK's 32-bit"
MEMORY = "MemoryError: .*would take at least"
CORRUPT = "ValueError: .*is a corrupt sparse matrix"

X = np.random.default_rng(0).standard_normal((12, 12))
y = X[:, 0]

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs a limit on the address space",
)


def ones(*shape, dtype=float):
    """Return an array that takes no memory."""
    return np.broadcast_to(np.ones((), dtype), shape)


def blank(*shape):
    """Return a contiguous array, which takes no memory until it is written."""
    return np.zeros(shape, np.float32)


def empty(*shape, dtype=float):
    return sp.coo_array(shape, dtype=dtype)


FITS = {
    "fit": lambda X, y, **options: pf.fit(X, y, 0.1, **options),
    "fit_path": pf.fit_path,
    "fit_cv": pf.fit_cv,
    "fit_batch": lambda X, y, **options: pf.fit_batch(X, y[:, None], 0.1, **options),
}
TAKERS = FITS | {
    "predict": lambda A, b: pf.fit(X, y, 0.1).predict(A),
    "path predict": lambda A, b: pf.fit_path(X, y, 3).predict(A),
    "LeastSquaresLoss": pf.LeastSquaresLoss,
    "real LeastSquaresLoss": lambda A, b: pf.LeastSquaresLoss(
        A, ones(len(b), dtype=complex), real=True
    ),
    "HuberLoss": pf.HuberLoss,
    "LogisticLoss": lambda A, b: pf.LogisticLoss(A, ones(len(b))),
    "PoissonLoss": lambda A, b: pf.PoissonLoss(A, ones(12)),
    "SquaredHingeLoss": lambda A, b: pf.SquaredHingeLoss(A, ones(len(b))),
    "IndAffine": pf.IndAffine,
    "Quadratic": lambda Q, b: pf.Quadratic(Q),
    "Precompose": lambda A, b: pf.Precompose(pf.NormL1(), A),
    "primal_dual": lambda K, b: pf.primal_dual(None, pf.NormL1(), pf.NormL1(), K),
}


def call(function, make, shape, **options):
    return function(make(*shape), ones(shape[0]), **options)


def classify(fit, n, p, classes):
    return fit(empty(n, p), np.arange(n) % classes, family="multinomial")


def size_probes():
    for make in (ones, empty):
        for name, taker in TAKERS.items():
            for shape in ((PAST, 12), (12, PAST)):
                probe = partial(call, taker, make, shape)
                yield f"{name} {make.__name__} {shape}", BLAS, probe
        for name, fit in FITS.items():
            for shape in ((WITHIN, 12), (12, WITHIN), (12, 10**8)):
                probe = partial(call, fit, make, shape)
                yield f"{name} {make.__name__} {shape}", MEMORY, probe
    for name, fit in FITS.items():
        yield f"{name} wide classes", MEMORY, partial(classify, fit, 300, 10**7, 300)
        yield f"{name} all classes", MEMORY, partial(classify, fit, 40_000, 2, 40_000)
    for fit in (pf.fit_path, pf.fit_cv):
        for power in (9, 12, 30):
            probe = partial(fit, X, y, 10**power)
            yield f"{fit.__name__} 1e{power} alphas", MEMORY, probe
    squares, nuclear = pf.LeastSquaresLoss, pf.NuclearNorm()
    for expected, probes in {
        BLAS: {
            "matrix y": lambda: squares(X, ones(12, PAST)),
            "complex y": lambda: squares(X, ones(12, 2**30, dtype=complex)),
            "complex X": lambda: squares(empty(12, 2**30, dtype=complex), y),
            "matrix b": lambda: pf.IndAffine(X, ones(12, PAST)),
            "stack": lambda: pf.fit_batch(ones(2, 12, PAST), ones(2, 12), 0.1),
        },
        LAPACK: {
            "NuclearNorm": lambda: nuclear.prox(blank(23_200, 23_200)),
            "IndAffine square": lambda: call(pf.IndAffine, ones, (30_000, 30_000)),
            "IndAffine wide": lambda: call(pf.IndAffine, ones, (3, 2**30)),
        },
        MEMORY: {
            "given alphas": lambda: pf.fit_path(X, y, ones(10**10)),
            "tasks": lambda: pf.fit(X, ones(12, 10**9), 0.1, multitask=True),
            "responses": lambda: pf.fit_batch(X, ones(12, WITHIN), 0.1),
            "sparse responses": lambda: pf.fit_batch(X, empty(12, WITHIN), 0.1),
            "long stack": lambda: pf.fit_batch(ones(10**10, 3, 2), ones(10**10, 3), 1),
            "predictions": lambda: pf.fit_path(X, y).predict(ones(10**8, 12)),
            "dense loss": lambda: call(squares, ones, (10**5, 10**5)),
            "sparse loss": lambda: squares(empty(12, WITHIN), y),
            "large y": lambda: squares(X, ones(12, 10**9)),
            "large NuclearNorm": lambda: nuclear.prox(ones(10**5, 10**5)),
            "large IndAffine": lambda: call(pf.IndAffine, ones, (20_000, 20_000)),
            "large Quadratic": lambda: pf.Quadratic(ones(30_000, 30_000)),
            "large prox": lambda: pf.NormL1().prox(ones(10**12)),
            "large x0": lambda: pf.fista(pf.Huber(), pf.NormL1(), x0=ones(10**12)),
        },
    }.items():
        for name, probe in probes.items():
            yield name, expected, probe


def put(attribute, index, value):
    return lambda A: getattr(A, attribute).__setitem__(index, value)


def cut(attribute):
    return lambda A: setattr(A, attribute, getattr(A, attribute)[:2])


def pointers_past_nothing(A):
    A.indptr[1], A.indptr[2:] = 10**8, 0


COMPRESSED = {
    "large index": put("indices", 3, 10**8),
    "index just too large": put("indices", 3, 12),
    "negative index": put("indices", 3, -(10**8)),
    "large pointer": put("indptr", 1, 10**8),
    "large last pointer": put("indptr", -1, 10**8),
    "negative last pointer": put("indptr", -1, -1),
    "pointers past nothing": pointers_past_nothing,
    "few pointers": cut("indptr"),
    "few indices": cut("indices"),
    "few data": cut("data"),
}
DAMAGE = {
    "csr": COMPRESSED,
    "csc": COMPRESSED,
    "bsr": COMPRESSED,
    "coo": {
        "large row": put("row", 3, 10**8),
        "negative column": put("col", 3, -(10**8)),
        "few data": cut("data"),
    },
    "lil": {
        "large index": lambda A: A.rows[0].__setitem__(-1, 10**8),
        "huge index": lambda A: A.rows[0].__setitem__(-1, 10**12),
        "many data": lambda A: A.data[0].extend([1.0] * 10**5),
        "few data": lambda A: A.data[0].clear(),
        "few rows": cut("rows"),
    },
    "dia": {"few offsets": cut("offsets"), "few data": cut("data")},
    "dok": {"large key": lambda A: A._dict.update({(3, 10**8): 1.0})},
}


def give_damaged(taker, layout, damage):
    A = sp.csr_array(X)
    A = A.tobsr((2, 2)) if layout == "bsr" else A.asformat(layout)
    damage(A)
    return taker(A, y)


def load_damaged(damage):
    path, saved, damaged = pf.fit_path(X, X.sum(axis=1), 12), io.BytesIO(), io.BytesIO()
    path.save(saved)
    saved.seek(0)
    arrays = dict(np.load(saved))
    damage(path.coef)
    for part in ("data", "indices", "indptr"):
        (key,) = (key for key in arrays if key.endswith(part))
        arrays[key] = getattr(path.coef, part)
    np.savez(damaged, **arrays)
    return pf.load(damaged).predict(X)


def corruption_probes():
    takers = TAKERS | {
        "Y": lambda Y, b: pf.fit_batch(X, Y, 0.1),
        "offsets": lambda offset, b: pf.fit_batch(X, X, 0.1, offset=offset),
        "weights": lambda w, b: pf.fit_batch(X, X, 0.1, sample_weight=w),
    }
    for layout, damages in DAMAGE.items():
        for kind, damage in damages.items():
            for name, taker in takers.items():
                probe = partial(give_damaged, taker, layout, damage)
                yield f"{name} {layout} {kind}", CORRUPT, probe
    for kind, damage in COMPRESSED.items():
        yield f"load {kind}", "ValueError: .*is damaged", partial(load_damaged, damage)


def endless_probes():
    """Yield calls that must not set memory aside for every iteration they may run."""

    def solve(solver, max_iter):
        f = pf.LeastSquaresLoss(X, y)
        result = solver(f, pf.NormL1(), history=True, max_iter=max_iter)
        assert len(result.history) == result.n_iter

    for power in (12, 30):
        for solver in (pf.ista, pf.fista, pf.admm, pf.douglas_rachford):
            probe = partial(solve, solver, 10**power)
            yield f"{solver.__name__} 1e{power}", "returned", probe
        probe = partial(pf.fit, X, y, 0.1, max_iter=10**power, n_threads=10**power)
        yield f"fit 1e{power}", "returned", probe


GROUPS = {"size": size_probes, "corrupt": corruption_probes, "endless": endless_probes}


def run_probes():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    for probes in GROUPS.values():
        for name, _, probe in probes():
            began, outcome = time.process_time(), "returned"
            try:
                probe()
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"
            print(json.dumps([name, outcome, time.process_time() - began]), flush=True)


@pytest.fixture(scope="module")
def outcomes():
    child = subprocess.run(
        [sys.executable, "-X", "faulthandler", __file__],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        timeout=60,
        check=False,
    )
    return {name: rest for name, *rest in map(json.loads, child.stdout.splitlines())}


@pytest.mark.parametrize("group", GROUPS)
def test_probes(outcomes, group):
    faults = []
    for name, expected, _ in GROUPS[group]():
        assert name in outcomes, f"the child died at or before {name!r}"
        outcome, seconds = outcomes[name]
        if not re.match(expected, outcome) or seconds > 1:
            faults.append(f"{name}: {outcome}, in {seconds:.1f} s")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("limit", "value", "error"),
    [("BLAS_LIMIT", 300, ValueError), ("memory_limit", lambda: 4000, MemoryError)],
)
def test_too_large_to_factor_keeps_its_gradient(monkeypatch, limit, value, error):
    loss = pf.LeastSquaresLoss(X, y)
    monkeypatch.setattr("proxfast._inputs._limits.SURELY_THERE", 0)
    monkeypatch.setattr(f"proxfast._inputs._limits.{limit}", value)
    with pytest.raises(error, match=r"shape \(12, 12\)"):
        loss.prox(y)
    np.testing.assert_allclose(loss.gradient(y), X.T @ (X @ y - y))


if __name__ == "__main__":
    run_probes()

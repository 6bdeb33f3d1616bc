"""Measure fits of Dask arrays on two single-threaded worker processes on loopback.

cv times a cross-validated path against one bare XᵀX pass, and glm races dask-glm at
equal accuracy. Peak memory and the time cap need Linux.
"""

import argparse
import importlib.util
import logging
import math
import pickle
import re
import signal
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask.callbacks import Callback
from distributed import Client, LocalCluster, get_client, wait
from scipy.special import expit

import proxfast as pf

WORKERS = 2
CHUNK_BYTES = 40_000_000
# Each worker's memory limit, for data that stream through it and that stay in it.
STREAMING_LIMIT, PERSISTED_LIMIT = 1e9, 4e9
CV_ROWS, CV_COLUMNS, CV_PERSISTED_ROWS = 20_000_000, 100, 2_000_000
GLM_ROWS, GLM_COLUMNS, GLM_CHUNKS = 1_000_000, 50, 10
PATH_ROWS = 20_000  # for the logistic paths, which are there to count passes
ALPHA_RATIO = 0.03
ACCURACY = 1e-6

# The fastest by --calibrate at 100,000 rows: the solver, the decade of its tolerance,
# and ADMM's rho for each row of a chunk. The other L1 solver is proximal_grad.
SETTINGS = {"logistic": [("admm", -3, 0.1)], "gaussian": [("admm", -3, 1.0)]}
RHOS = {"logistic": (0.03, 0.1, 0.3), "gaussian": (0.3, 1.0, 3.0)}
TIGHTEST = -12


def make_chunk(p, block_info=None):
    """Return columns of mean 0 and deviation 1, whose neighbours correlate 0.5.

    Sums of two uniform numbers are cheap, so that making them hides little.
    """
    own = block_info[None]
    rng = np.random.Generator(np.random.SFC64([0, own["chunk-location"][0]]))
    X = np.empty(own["chunk-shape"])
    for start in range(0, len(X), 500):
        tile = X[start : start + 500]
        uniform = rng.random((len(tile), p + 1))
        np.add(uniform[:, 1:], uniform[:, :-1], out=tile)
        tile -= 1
        tile *= math.sqrt(6)
    return X


def make_response(X, family, block_id=None):
    """Return the response to ten true coefficients, with a signal of deviation 3."""
    shared, own = np.random.default_rng(1), np.random.default_rng([2, block_id[0]])
    coef = np.zeros(X.shape[1])
    coef[shared.choice(len(coef), 10, replace=False)] = shared.standard_normal(10)
    eta = X @ (3 * coef / math.sqrt(coef @ coef + coef[1:] @ coef[:-1]))
    if family == "logistic":
        return (own.random(len(X)) < expit(eta)).astype(float)
    return eta + own.standard_normal(len(X))


def design(n, p, chunk_rows):
    chunks = da.core.normalize_chunks((chunk_rows, p), (n, p))
    return da.map_blocks(make_chunk, p, chunks=chunks, meta=np.empty((0, 0)))


def response(X, family):
    return X.map_blocks(make_response, family, drop_axis=1, meta=np.empty(0))


def persisted(collection):
    collection = collection.persist()
    wait(collection)
    return collection


@contextmanager
def cluster(memory_limit):
    """Yield a client whose workers have done their imports."""
    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=int(memory_limit),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env=dict.fromkeys(threads, "1"),
            silence_logs=logging.ERROR,
        ) as local,
        Client(local) as client,
    ):
        X = design(8000, 20, 1000)
        pf.fit_cv(X, response(X, "gaussian"))
        bare_pass(X)
        yield client


def timed(function, repeats=1):
    """Return the least time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def gram(X):
    return X.T @ X  # which NumPy hands to syrk


def bare_pass(X):
    level = [dask.delayed(gram)(block) for block in X.to_delayed().ravel()]
    while len(level) > 1:
        level = [dask.delayed(sum)(level[i : i + 4]) for i in range(0, len(level), 4)]
    return level[0].compute()


def reset_peak():
    Path("/proc/self/clear_refs").write_text("5")


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def returned_bytes(fit, X, y):
    """Return the largest pickled result of a chunk's task, in a fit to the first."""
    sizes = []

    def record(key, result, *_):
        if str(key).startswith("proxfast"):
            sizes.append(len(pickle.dumps(result, protocol=5)))

    X, y = dask.compute(X.blocks[0][:10_000], y.blocks[0][:10_000])
    with dask.config.set(scheduler="synchronous"), Callback(posttask=record):
        fit(da.from_array(X, chunks=-1), da.from_array(y, chunks=-1))
    return max(sizes)


def header(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run_cv(rows):
    header(
        f"A 10-fold cross-validated path of 100 alphas on {CV_COLUMNS} columns",
        *("rows", "chunks", "size / memory limit", "bare XᵀX", "fit_cv", "ratio"),
        *("rows/s/worker", "passes", "bytes per chunk", "worker peak", "caller peak"),
    )
    cv_row(rows // 4, persist=False)
    cv_row(rows, persist=False)
    cv_row(min(rows, CV_PERSISTED_ROWS), persist=True)


def cv_row(n, persist):
    limit, repeats = (PERSISTED_LIMIT, 5) if persist else (STREAMING_LIMIT, 2)
    fit = partial(pf.fit_cv, alphas=100, cv=10)
    with cluster(limit) as client:
        X = design(n, CV_COLUMNS, CHUNK_BYTES // (8 * CV_COLUMNS))
        X = persisted(X) if persist else X
        y = response(X, "gaussian")
        y = persisted(y) if persist else y
        client.run(reset_peak)
        reset_peak()
        ours, result = timed(partial(fit, X, y), repeats)
        worker, caller = max(client.run(peak_megabytes).values()), peak_megabytes()
        bare, _ = timed(partial(bare_pass, X), repeats)
        row(
            f"{n:,}, {'persisted' if persist else 'made in the pass'}",
            X.numblocks[0],
            f"{X.nbytes / (WORKERS * limit):.1f}×",
            f"{bare:.2f} s",
            f"{ours:.2f} s",
            f"{ours / bare:.2f}",
            f"{n / ours / WORKERS:,.0f}",
            result.path.n_passes,
            f"{returned_bytes(fit, X, y):,}",
            f"{worker:.0f} MB",
            f"{caller:.0f} MB",
        )


@contextmanager
def time_cap(seconds):
    def expire(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, expire)
    # It repeats, since Dask's own waiting may swallow a TimeoutError.
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def drain():
    """Wait for the tasks that an interrupted fit left running."""
    client = get_client()
    wait([client.submit(int, workers=[own], pure=False) for own in client.nthreads()])


class Race:
    """One L1 fit. It has no intercept, because dask-glm would penalise one."""

    def __init__(self, X, family):
        self.X, self.y, self.family = X, persisted(response(X, family)), family
        residual = self.y - 0.5 if family == "logistic" else self.y
        self.alpha = ALPHA_RATIO * float(abs(residual @ X).max()) / len(X)
        self.best = self.objective(self.ours(tol=1e-10).coef)

    def objective(self, coef):
        eta, y = self.X @ coef, self.y
        if self.family == "logistic":
            losses = da.logaddexp(0, eta) - y * eta
        else:
            losses = (y - eta) ** 2 / 2
        return float(losses.mean()) + self.alpha * np.abs(coef).sum()

    def error(self, coef):
        """Return the objective's relative excess over the best so far."""
        value = self.objective(coef)
        self.best = min(self.best, value)
        return value / self.best - 1

    def ours(self, **options):
        options |= {"family": self.family, "fit_intercept": False}
        return pf.fit(self.X, self.y, self.alpha, **options)

    def theirs(self, solver, decade, rho):
        from dask_glm import algorithms, families

        # Its losses are sums, and its squares lack the half.
        logistic = self.family == "logistic"
        options = {
            "family": families.Logistic if logistic else families.Normal,
            "regularizer": "l1",
            "lamduh": (1 if logistic else 2) * len(self.X) * self.alpha,
            "normalize": False,
        }
        if decade is not None:
            options |= {"max_iter": 10_000, "tol": 10.0**decade}
        if rho is not None:
            options |= {"reltol": options.pop("tol"), "abstol": 0}
            options["rho"] = rho * self.X.chunksize[0]
        with np.errstate(all="ignore"):
            return np.asarray(getattr(algorithms, solver)(self.X, self.y, **options))

    def loosest(self, solver, decade, rho, cap):
        """Tighten until a fit counts. Return its time, its error and the decade."""
        while True:
            try:
                with time_cap(cap):
                    seconds, coef = timed(partial(self.theirs, solver, decade, rho))
            except TimeoutError:
                drain()
                return math.inf, math.nan, decade
            error = self.error(coef)
            if error <= ACCURACY or decade <= TIGHTEST:
                return seconds, error, decade
            decade -= 1


def describe(solver, decade, rho):
    scaled = "" if rho is None else f", rho {rho:g} × a chunk's rows"
    return f"dask-glm {solver}, tolerance 1e{decade}{scaled}"


def run_glm(rows, cap, calibrate):
    has_peer = importlib.util.find_spec("dask_glm") is not None
    with cluster(PERSISTED_LIMIT) as client:
        if has_peer:
            client.run(import_peer)
            import_peer()
        X = persisted(design(rows, GLM_COLUMNS, -(-rows // GLM_CHUNKS)))
        header(
            f"One L1 fit on {rows:,} × {GLM_COLUMNS}, persisted in {GLM_CHUNKS} chunks",
            *("family", "solver", "time", "error", "time / ours", "passes"),
        )
        for family, settings in SETTINGS.items():
            if calibrate:
                settings = [("admm", -1, rho) for rho in RHOS[family]]
                settings.append(("proximal_grad", -4, None))
            race_rows(Race(X, family), settings if has_peer else [], cap)
        if not has_peer:
            print("\ndask-glm is not installed, and was not run.")
        if not calibrate:
            logistic_rows(min(rows, PATH_ROWS))


def import_peer():
    importlib.import_module("dask_glm.algorithms")
    warnings.filterwarnings("ignore", "overflow")  # in its line searches


def race_rows(race, settings, cap):
    ours, model = timed(race.ours, 3)
    error = race.error(model.coef)
    row(race.family, "proxfast", f"{ours:.2f} s", f"{error:.0e}", 1, model.n_passes)
    for solver, decade, rho in settings:
        seconds, error, decade = race.loosest(solver, decade, rho, cap)
        if seconds == math.inf:
            cells = f"over {cap:g} s", "", f"over {cap / ours:.1f}"
        else:
            ratio = f"{seconds / ours:.1f}" if error <= ACCURACY else "does not count"
            cells = f"{seconds:.2f} s", f"{error:.0e}", ratio
        row(race.family, describe(solver, decade, rho), *cells, "")


def logistic_rows(n):
    X = persisted(design(n, GLM_COLUMNS, -(-n // GLM_CHUNKS)))
    header(
        f"Logistic fits with an intercept on {n:,} × {GLM_COLUMNS}, persisted",
        *("call", "time", "passes", "most bytes per chunk and pass"),
    )
    y = persisted(response(X, "logistic"))
    for name, function in {
        "fit, alpha 0.01": partial(pf.fit, alpha=0.01),
        "fit_path, 100 alphas": pf.fit_path,
        "fit_cv, 100 alphas, 10 folds": pf.fit_cv,
    }.items():
        fit = partial(function, family="logistic")
        seconds, result = timed(partial(fit, X, y))
        passes = getattr(result, "path", result).n_passes
        row(name, f"{seconds:.2f} s", passes, f"{returned_bytes(fit, X, y):,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="cv|glm", help="by default, both")
    parser.add_argument(
        "--rows", type=int, help=f"by default {CV_ROWS:,} for cv, {GLM_ROWS:,} for glm"
    )
    parser.add_argument(
        "--cap", type=float, default=45, help="seconds for one fit by dask-glm"
    )
    parser.add_argument(
        "--calibrate", action="store_true", help="search for dask-glm's settings"
    )
    arguments = parser.parse_args()
    parts = arguments.parts or (["glm"] if arguments.calibrate else ["cv", "glm"])
    if set(parts) - {"cv", "glm"}:
        parser.error("the parts are cv and glm")
    if "cv" in parts:
        run_cv(arguments.rows or CV_ROWS)
    if "glm" in parts:
        run_glm(arguments.rows or GLM_ROWS, arguments.cap, arguments.calibrate)


if __name__ == "__main__":
    main()

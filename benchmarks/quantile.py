"""Race quantile regression against `rq.fit.fnb` of R's quantreg.

Each side reports its least CPU time in three runs, and one formula judges both answers.
Set OPENBLAS_NUM_THREADS=1, since idle threads would count against R.
"""

import argparse
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import proxfast as pf

N, P, Q, ALPHA = 20_000, 100, 0.8, 0.003
# The pinball losses of a row and of its negative add up to an absolute value.
R_PROGRAM = f"""
data <- matrix(readBin("data", "double", {N * (P + 1)}), {N}, byrow = TRUE)
lasso <- cbind(0, diag({N * ALPHA}, {P}))
X <- rbind(cbind(1, data[, -1]), lasso, -lasso)
y <- c(data[, 1], rep(0, {2 * P}))
solve <- quantreg::rq.fit.fnb
seconds <- Inf
for (run in 1:3) seconds <- min(seconds, sum(system.time(fit <- solve(X, y, {Q}))[1:2]))
cat(format(c(seconds, fit$coefficients), digits = 17))
"""


def problem():
    """Return columns that correlate with their neighbours, and a heavy-tailed y."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N, P))
    for j in range(1, P):
        X[:, j] = 0.6 * X[:, j - 1] + 0.8 * X[:, j]
    return X, X[:, :20] @ rng.standard_normal(20) + rng.standard_t(3, N)


def by_quantreg(X, y, rscript):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X]).tofile(Path(folder, "data"))
        Path(folder, "race.R").write_text(R_PROGRAM)
        printed = subprocess.check_output([rscript, "race.R"], cwd=folder, text=True)
    seconds, intercept, *coef = map(float, printed.split())
    return seconds, intercept, np.array(coef)


def by_proxfast(X, y):
    def fit():
        return pf.fit(X, y, ALPHA, family=pf.families.Quantile(Q), n_threads=1)

    model = fit()
    times = timeit.repeat(fit, timer=time.process_time, repeat=3, number=1)
    return min(times), model.intercept, model.coef


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="an R that has quantreg")
    rscript, (X, y) = parser.parse_args().rscript, problem()
    results = {"quantreg": by_quantreg(X, y, rscript), "proxfast": by_proxfast(X, y)}
    for name, (seconds, intercept, coef) in results.items():
        r = y - intercept - X @ coef
        objective = np.maximum(Q * r, (Q - 1) * r).mean() + ALPHA * np.abs(coef).sum()
        print(f"{name}: {seconds:.3f} s, objective {objective:.12f}")
    print(f"speed-up: {results['quantreg'][0] / results['proxfast'][0]:.1f}×")


if __name__ == "__main__":
    main()

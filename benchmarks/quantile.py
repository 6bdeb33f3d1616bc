"""Race quantile regression against `rq.fit.fnb` of R's quantreg.

Each side reports its least CPU time in three runs, and one formula judges both answers.
Set OPENBLAS_NUM_THREADS=1, since idle threads would count against R.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import proxfast as pf
from benchmarks.duel import compared, correlated_columns, report, timed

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
    X = correlated_columns(rng, N, P, 0.6)
    return X, X[:, :20] @ rng.standard_normal(20) + rng.standard_t(3, N)


def by_quantreg(X, y, rscript):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X]).tofile(Path(folder, "data"))
        Path(folder, "race.R").write_text(R_PROGRAM)
        printed = subprocess.check_output([rscript, "race.R"], cwd=folder, text=True)
    seconds, intercept, *coef = map(float, printed.split())
    return seconds, intercept, np.array(coef)


def by_proxfast(X, y):
    family = pf.families.Quantile(Q)
    seconds, model = timed(pf.fit, X, y, ALPHA, family=family, n_threads=1, repeats=3)
    return seconds, model.intercept, model.coef


def objective(X, y, intercept, coef):
    r = y - intercept - X @ coef
    return np.maximum(Q * r, (Q - 1) * r).mean() + ALPHA * np.abs(coef).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="an R that has quantreg")
    rscript, (X, y) = parser.parse_args().rscript, problem()
    theirs, *other = by_quantreg(X, y, rscript)
    ours, *own = by_proxfast(X, y)
    note = compared(objective(X, y, *other), objective(X, y, *own))
    report(f"{N} × {P}", ours, "quantreg", theirs, note)


if __name__ == "__main__":
    main()

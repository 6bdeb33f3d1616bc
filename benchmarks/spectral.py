"""Time a nuclear prox and a matrix completion at rank 10, in units of one full SVD.

Times are CPU seconds. Set OPENBLAS_NUM_THREADS=1, since idle threads would count.
"""

import argparse

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.linalg import norm

import proxfast as pf
from benchmarks.duel import report, timed

RANK, SEEN = 10, 0.3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=2000)
    n, rng = parser.parse_args().side, np.random.default_rng(0)
    truth = rng.standard_normal((n, RANK)) @ rng.standard_normal((RANK, n))
    noisy = truth + rng.standard_normal((n, n))
    lam = 3 * n**0.5  # The singular values of the noise reach 2·√n.

    unit, (U, s, Vt) = timed(lambda: scipy.linalg.svd(noisy, full_matrices=False))
    seconds, x = timed(lambda: pf.NuclearNorm(lam).prox(noisy))
    error = norm(x - (U * np.maximum(s - lam, 0)) @ Vt) / norm(x)
    report(f"prox of {n} × {n}", seconds, "a full SVD", unit, f"error {error:.0e}")

    seen = np.flatnonzero(rng.random(n * n) < SEEN)
    pick = sp.eye_array(n * n, format="csr")[seen]
    loss = pf.LeastSquaresLoss(pick, noisy.ravel()[seen], shape=(n, n))
    seconds, result = timed(lambda: pf.fista(loss, pf.NuclearNorm(lam * SEEN**0.5)))
    print(
        f"completion from {SEEN:.0%}: {seconds:.2f} s, or {seconds / unit:.1f} SVDs, "
        f"{result.n_iter} iterations, converged {result.converged}, "
        f"{norm(result.x - truth) / norm(truth):.1%} from the truth"
    )


if __name__ == "__main__":
    main()
